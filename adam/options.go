package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

// Precision is how moments are stored.
type Precision int

// The precisions.
const (
	Full     Precision = iota // float64 for float64 parameters, else float32
	BFloat16                  // stochastically rounded
	Packed                    // all of an element's moments in 16 bits, stochastically rounded; noisy with a Beta1 above 0.9; an error with AMSGrad
)

// Options are the settings of an [Optimizer] that hold for all its parameters.
// The zero Options are valid.
type Options struct {
	MaxNorm       float64     // clip the global L2 norm as clip_grad_norm_ does; 0 is off; implies SkipNonFinite
	SkipNonFinite bool        // on any Inf or NaN gradient, change no value, moment or step count
	ZeroGrad      bool        // clear gradients in the same pass, also when the step is skipped
	Moments       Precision   // all but Full are an error for float64 parameters
	NoMaster      bool        // bfloat16 values keep no float32 copy and are rounded stochastically; an error for float16
	Seed          uint64      // of stochastic rounding
	Target        simd.Target // one that the CPU lacks is an error
	Threads       int         // 0 is GOMAXPROCS
}

func (o Options) forEngine() engine.Options {
	return engine.Options{
		MaxNorm:       o.MaxNorm,
		SkipNonFinite: o.SkipNonFinite,
		ZeroGrad:      o.ZeroGrad,
		Moments:       engine.Precision(o.Moments),
		NoMaster:      o.NoMaster,
		Seed:          o.Seed,
		Target:        o.Target,
		Threads:       team.Threads{Count: o.Threads},
	}
}

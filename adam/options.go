package adam

import (
	"fmt"
	"math"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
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

func (o *Options) validate() error {
	switch {
	case !(o.MaxNorm >= 0 && o.MaxNorm <= math.MaxFloat64):
		return errorf(ErrConfig, "MaxNorm is %v; it must be finite and positive, or 0 for no clipping", o.MaxNorm)
	case o.Moments < Full || o.Moments > Packed:
		return errorf(ErrConfig, "Moments is %d; it must be Full, BFloat16 or Packed", o.Moments)
	case o.Threads < 0:
		return errorf(ErrConfig, "Threads is %d; it must be positive, or 0 for GOMAXPROCS", o.Threads)
	}
	if err := o.Target.Check(); err != nil {
		return fmt.Errorf("adam: %w", err)
	}
	return nil
}

func (o *Options) needsNorm() bool { return o.MaxNorm > 0 || o.SkipNonFinite }

// packs reports whether two of r's moments share their bits.
func (o *Options) packs(r *rule.Rule) bool { return o.Moments == Packed && r.Packs != nil }

// layout returns how a parameter is stored.
func (o *Options) layout(d *description, r *rule.Rule) (kernel.Layout, error) {
	element := d.value
	l := kernel.Layout{Value: element, Grad: d.grad}
	if d.isBuffer {
		return l, nil
	}
	l.Master, l.Moments = element.Size() == 2 && !o.NoMaster, l.Compute()
	switch {
	case o.Moments == Full:
	case element == format.Float64:
		return l, errorf(ErrConfig, "float64 values cannot have %s moments; use Full", map[Precision]string{BFloat16: "BFloat16", Packed: "Packed"}[o.Moments])
	case o.packs(r):
		l.Moments = format.Packed
	default:
		l.Moments = format.BFloat16
	}
	if element == format.Float16 && o.NoMaster {
		return l, errorf(ErrConfig, "float16 values need a master copy; turn NoMaster off, or use bfloat16")
	}
	return l, nil
}

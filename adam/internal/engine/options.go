package engine

import (
	"fmt"
	"math"
	"strconv"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

// Precision is how moments are stored.
type Precision int

// The precisions, which have the values of package adam's.
const (
	Full Precision = iota
	BFloat16
	Packed
)

var precisionNames = [...]string{Full: "Full", BFloat16: "BFloat16", Packed: "Packed"}

// Options are those that package adam describes.
type Options struct {
	MaxNorm       float64
	SkipNonFinite bool
	ZeroGrad      bool
	Moments       Precision
	NoMaster      bool
	Seed          uint64
	Target        simd.Target
	Threads       team.Threads
}

func (o *Options) validate() error {
	switch {
	case !(o.MaxNorm >= 0 && o.MaxNorm <= math.MaxFloat64):
		return fault.Errorf(fault.ErrConfig, "MaxNorm is %v; it must be finite and positive, or 0 for no clipping", o.MaxNorm)
	case o.Moments < Full || o.Moments > Packed:
		return fault.Errorf(fault.ErrConfig, "Moments is %d; it must be Full, BFloat16 or Packed", o.Moments)
	case o.Threads.Count < 0:
		return fault.Errorf(fault.ErrConfig, "Threads is %d; it must be positive, or 0 for GOMAXPROCS", o.Threads.Count)
	}
	if err := o.Target.Check(); err != nil {
		return fmt.Errorf(fault.Prefix+"%w", err)
	}
	return nil
}

// describe leaves out the target and the threads, which change no bit and may differ between ranks.
func (o *Options) describe(call shard.Call) {
	call.Number("MaxNorm", o.MaxNorm)
	call.Flag("SkipNonFinite", o.SkipNonFinite)
	call.Flag("ZeroGrad", o.ZeroGrad)
	call.Number("Moments", float64(o.Moments))
	call.Flag("NoMaster", o.NoMaster)
	call.Text("Seed", strconv.FormatUint(o.Seed, 10))
}

// NeedsNorm reports whether a step takes the gradients' norm, and so sees an overflow.
func (o *Optimizer) NeedsNorm() bool { return o.opts.MaxNorm > 0 || o.opts.SkipNonFinite }

// packs reports whether two of r's moments share their bits.
func (o *Options) packs(r *rule.Rule) bool { return o.Moments == Packed && r.Packs != nil }

// Layout returns how a parameter and its state under r are stored.
func (o *Options) Layout(p *store.Param, r *rule.Rule) (kernel.Layout, error) {
	l := kernel.Layout{Value: p.ValueFormat, Grad: p.GradFormat}
	if p.IsBuffer() {
		return l, nil
	}
	l.Master = l.Value.Size() == 2 && !o.NoMaster
	switch {
	case o.Moments == Full:
		l.Moments = l.Compute()
	case l.Value == format.Float64:
		return l, fault.Errorf(fault.ErrConfig, "float64 values cannot have %s moments; use Full", precisionNames[o.Moments])
	case o.packs(r):
		l.Moments = format.Packed
	default:
		l.Moments = format.BFloat16
	}
	if l.Value == format.Float16 && o.NoMaster {
		return l, fault.Errorf(fault.ErrConfig, "float16 values need a master copy; turn NoMaster off, or use bfloat16")
	}
	return l, nil
}

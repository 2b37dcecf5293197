package adam_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// Each digest stands for the values and state, bit for bit, of a short run in every
// storage whose moments are not packed.
func TestEachOptionKeepsItsBits(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct {
			name   string
			set    func(*adam.Config, *adam.Options)
			scale  float64
			digest string
		}{
			{"Adam", func(*adam.Config, *adam.Options) {}, 1, "04296b1b68a5fbe9"},
			{"L2", func(c *adam.Config, _ *adam.Options) { c.WeightDecay = 0.1 }, 1, "4c3d53dc4aff84d3"},
			{"Decoupled", func(c *adam.Config, _ *adam.Options) { c.WeightDecay, c.Decoupled = 0.1, true }, 1, "58ca00909822cd88"},
			{"AMSGrad", func(c *adam.Config, _ *adam.Options) { c.AMSGrad, c.Beta2 = true, 0.5 }, 1, "dfcc13f956615afc"},
			{"Maximize", func(c *adam.Config, _ *adam.Options) { c.Maximize = true }, 1, "079e75306c59fdad"},
			{"NoBiasCorrection", func(c *adam.Config, _ *adam.Options) { c.NoBiasCorrection = true }, 1, "965665cf2dd4915c"},
			{"MaxNorm", func(_ *adam.Config, o *adam.Options) { o.MaxNorm = 0.5 }, 1, "fb1e30f9885edeaa"},
			{"ZeroGrad and Seed", func(_ *adam.Config, o *adam.Options) { o.ZeroGrad, o.Seed = true, 9 }, 1, "be9236743a2cf628"},
			{"a loss scale", func(_ *adam.Config, o *adam.Options) { o.SkipNonFinite = true }, 1000, "78915705779aae6d"},
			{"a scale that cannot be folded", func(*adam.Config, *adam.Options) {}, 0x1p-40, "528bde6b6cad14ee"},
		} {
			all := sha256.New()
			for _, s := range unpackedStorages {
				m, cfg := s.model(333, 0, 7), withLR(0.01)
				s.opts.Target = target
				c.set(cfg, &s.opts)
				o := newOptimizer(t, s.opts, cfg, m.params...)
				for step := range 5 {
					m.backward(step)
					_, err := o.StepScaled(c.scale)
					must(t, err)
				}
				fmt.Fprint(all, digest(t, o))
			}
			if got := fmt.Sprintf("%.8x", all.Sum(nil)); got != c.digest {
				t.Errorf("%s: the digest is %s, want %s", c.name, got, c.digest)
			}
		}
	})
}

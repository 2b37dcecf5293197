package adam_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// Each digest stands for the checkpoints, byte for byte, of a short run in every
// storage of the first release, which recorded them.
func TestEachOptionKeepsItsBits(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct {
			name   string
			set    func(*adam.Config, *adam.Options)
			scale  float64
			digest string
		}{
			{"Adam", func(*adam.Config, *adam.Options) {}, 1, "a03c8644e902b300"},
			{"L2", func(c *adam.Config, _ *adam.Options) { c.WeightDecay = 0.1 }, 1, "3ad41e1c04d99f13"},
			{"Decoupled", func(c *adam.Config, _ *adam.Options) { c.WeightDecay, c.Decoupled = 0.1, true }, 1, "d6b341e67941b1e8"},
			{"AMSGrad", func(c *adam.Config, _ *adam.Options) { c.AMSGrad, c.Beta2 = true, 0.5 }, 1, "b4be16af58bee76c"},
			{"Maximize", func(c *adam.Config, _ *adam.Options) { c.Maximize = true }, 1, "28c84ef7b263b404"},
			{"NoBiasCorrection", func(c *adam.Config, _ *adam.Options) { c.NoBiasCorrection = true }, 1, "a22bcbb8b5b5daad"},
			{"MaxNorm", func(_ *adam.Config, o *adam.Options) { o.MaxNorm = 0.5 }, 1, "92af62333ac2f3b9"},
			{"ZeroGrad and Seed", func(_ *adam.Config, o *adam.Options) { o.ZeroGrad, o.Seed = true, 9 }, 1, "92541748e6fb42f7"},
			{"a loss scale", func(_ *adam.Config, o *adam.Options) { o.SkipNonFinite = true }, 1000, "77e16c022c5c88b9"},
			{"a scale that cannot be folded", func(*adam.Config, *adam.Options) {}, 0x1p-40, "ca7b29194c61b0fe"},
		} {
			all := sha256.New()
			for _, s := range firstStorages {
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

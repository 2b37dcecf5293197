package adam_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// Each digest stands for the checkpoints, byte for byte, of a short run in every
// storage of the first release.
func TestEachOptionKeepsItsBits(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct {
			name   string
			set    func(*adam.Config, *adam.Options)
			scale  float64
			digest string
		}{
			{"Adam", func(*adam.Config, *adam.Options) {}, 1, "ff0daaf84a79770e"},
			{"L2", func(c *adam.Config, _ *adam.Options) { c.WeightDecay = 0.1 }, 1, "60434b174f7119af"},
			{"Decoupled", func(c *adam.Config, _ *adam.Options) { c.WeightDecay, c.Decoupled = 0.1, true }, 1, "0df32a3459f433b2"},
			{"AMSGrad", func(c *adam.Config, _ *adam.Options) { c.AMSGrad, c.Beta2 = true, 0.5 }, 1, "0344d9c3accbf3c0"},
			{"Maximize", func(c *adam.Config, _ *adam.Options) { c.Maximize = true }, 1, "60b3b6e1b7f07c4f"},
			{"NoBiasCorrection", func(c *adam.Config, _ *adam.Options) { c.NoBiasCorrection = true }, 1, "3676e103a29ba253"},
			{"MaxNorm", func(_ *adam.Config, o *adam.Options) { o.MaxNorm = 0.5 }, 1, "f7c48a2595d0dfb5"},
			{"ZeroGrad and Seed", func(_ *adam.Config, o *adam.Options) { o.ZeroGrad, o.Seed = true, 9 }, 1, "ed2de70073821f58"},
			{"a loss scale", func(_ *adam.Config, o *adam.Options) { o.SkipNonFinite = true }, 1000, "ecb415e02cabb2ff"},
			{"a scale that cannot be folded", func(*adam.Config, *adam.Options) {}, 0x1p-40, "e0ee30d90c8caa11"},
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

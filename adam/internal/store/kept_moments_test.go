package store

import (
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

type switchedOptions rule.Flags

func (o *switchedOptions) Flags() rule.Flags { return rule.Flags(*o) }

func TestEveryOptionalMomentIsKeptWhileItsOptionIsOff(t *testing.T) {
	for _, r := range rule.All {
		for _, a := range r.State {
			if a.Flag == 0 {
				continue
			}
			st, s, options := New(simd.Auto, false), new(Slot), switchedOptions(a.Flag)
			plan := kernel.Plan{Rule: r, Layout: kernel.Layouts[0]}
			if err := st.Add(s, &Param{Value: SliceAt(&[]float32{0})}, plan, &options); err != nil {
				t.Fatal(err)
			}
			st.Prepare([]*Slot{s})
			format.Float32.Store(s.Arrays[a.Role], 0, 7)

			options = 0
			st.Prepare([]*Slot{s})
			if !s.Has(a) || format.Float32.Load(s.Arrays[a.Role], 0) != 7 {
				t.Errorf("%s is lost without %s", a.Suffix, a.Option)
			}
			st.PrepareToReplace([]*Slot{s}, func(*Slot, rule.Array) bool { return false })
			if s.Has(a) {
				t.Errorf("%s outlasts a state that has none", a.Suffix)
			}
		}
	}
}

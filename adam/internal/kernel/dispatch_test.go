package kernel

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// Each subset of the targets has a routine in turn. The others have only another layout's.
func TestATargetWithoutARoutineTakesTheNextOneDown(t *testing.T) {
	const reference = simd.Target(-1)
	all, l, other := simd.All(), Layouts[0], Layouts[1]
	for subset := range 1 << len(all) {
		var stepped, summed simd.Target
		table := map[simd.Target]routines{}
		for i, target := range all {
			has := other
			if subset>>i&1 == 1 {
				has = l
			}
			table[target] = routines{
				steps:   map[stepKey]routine{{rule.Adam.Name, has.String()}: {func(*Args, int, int, rule.Flags) { stepped = target }, 1}},
				squares: map[format.Format]squaresFunc{has.Value: func(unsafe.Pointer, int, int) float64 { summed = target; return 0 }},
			}
		}
		want, supported := reference, simd.Supported()
		for i := len(supported) - 1; i >= 0; i-- {
			if table[supported[i]].step(Plan{rule.Adam, l}).step != nil {
				want = supported[i]
			}
			stepped, summed = reference, reference
			k, m := choose(table, supported[i], Plan{rule.Adam, l}), randomMemory(rand.New(rand.NewPCG(7, 8)), l, NormLanes)
			k.Step(m.args(variant(k.Plan, 0)), 0, NormLanes)
			k.SumSquares(m.at(rule.Grad), 0, NormLanes)
			if stepped != want || summed != want {
				t.Errorf("subset %04b of %v: %v stepped on %v and summed on %v, want %v", subset, all, supported[i], stepped, summed, want)
			}
		}
	}
}

//go:build !purego && (amd64 || arm64)

package kernel

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// Other tests skip a target that has no assembly. In this build that is a failure.
func TestEachTargetHasItsOwnAssembly(t *testing.T) {
	for _, target := range simd.All() {
		t.Run(target.String(), func(t *testing.T) {
			if err := target.Check(); err != nil {
				t.Skip(err)
			}
			if target == simd.Scalar && runtime.GOARCH != "amd64" {
				t.Skip("scalar is Go on this architecture")
			}
			wantOwn := func(l any, routine any) {
				name := runtime.FuncForPC(reflect.ValueOf(routine).Pointer()).Name()
				if !strings.Contains(strings.ToLower(name), target.String()) {
					t.Errorf("%v runs %s", l, name)
				}
			}
			for _, m := range Moves {
				wantOwn(m, MoverFor(target, m).body)
			}
			for _, r := range rule.All {
				for _, l := range Layouts {
					if !l.Serves(r) {
						continue
					}
					k := For(target, Plan{r, l})
					if wantOwn(l, k.body); target != simd.Scalar {
						wantOwn(l, k.squares)
					}
				}
			}
		})
	}
}

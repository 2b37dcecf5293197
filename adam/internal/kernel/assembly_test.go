//go:build !purego && (amd64 || arm64)

package kernel

import (
	"reflect"
	"runtime"
	"slices"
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
					wantOwn(l, k.body)
					if target != simd.Scalar {
						wantOwn(l, k.squares)
					}
				}
			}
		})
	}
}

func TestVariantsTakeAndSkipEveryBranch(t *testing.T) {
	for _, r := range rule.All {
		if len(branches[r.Name]) == 0 {
			t.Errorf("%s has no kernels; run go generate", r.Name)
		}
		all := variants(Plan{r, Layouts[0]})
		for _, flags := range branches[r.Name] {
			takes := func(c *Coefs) bool { return uint32(c.flags)&flags == flags }
			skips := func(c *Coefs) bool { return !takes(c) }
			if !slices.ContainsFunc(all, takes) || !slices.ContainsFunc(all, skips) {
				t.Errorf("%s: the variants never take, or never skip, the branch for the flags %#x", r.Name, flags)
			}
		}
	}
}

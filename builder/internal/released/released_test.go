// Package released tests today's code against what each release has left with its
// users: generated packages and built libraries. CONTRIBUTING.md says how to add one.
package released

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	first "github.com/simdop/simdop/builder/internal/released/testdata/2aa202e/ops"
	secondAsm "github.com/simdop/simdop/builder/internal/released/testdata/509a0f8/asm"
	second "github.com/simdop/simdop/builder/internal/released/testdata/509a0f8/ops"
	secondTier "github.com/simdop/simdop/builder/internal/released/testdata/509a0f8/tier"
	"github.com/simdop/simdop/builder/jit"
	"github.com/simdop/simdop/builder/optest"
	"github.com/simdop/simdop/simd"
)

// ops is the functions of ops.c.
type ops struct {
	saxpy func(a float32, x, y []float32)
	trace func(rows, cols int, x []int16) float64
	width func() int32
}

var packages = []struct {
	name      string
	compiled  bool          // in this build; otherwise its twins run
	targets   []simd.Target // that it has a variant for
	target    func() simd.Target
	generated ops
}{
	{"2aa202e/ops", withCgo, untiered, first.Target, ops{first.Saxpy, first.Trace, first.Width}},
	{"509a0f8/ops", withCgo, untiered, second.Target, ops{second.Saxpy, second.Trace, second.Width}},
	{"509a0f8/asm", withAssembly, untiered, secondAsm.Target, ops{secondAsm.Saxpy, secondAsm.Trace, secondAsm.Width}},
	{"509a0f8/tier", withAssembly, tiered, secondTier.Target, ops{secondTier.Saxpy, secondTier.Trace, secondTier.Width}},
}

// Each list has the best first.
var (
	untiered = []simd.Target{simd.AVX512, simd.AVX2, simd.NEON, simd.Scalar}
	tiered   = append([]simd.Target{simd.AVX512ICL, simd.NEONDot}, untiered...)
)

var libraries = []struct {
	release string
	targets []simd.Target
}{
	{"2aa202e", []simd.Target{simd.AVX512, simd.AVX2, simd.Scalar}},
	{"509a0f8", []simd.Target{simd.AVX512ICL, simd.AVX512, simd.AVX2, simd.Scalar}},
}

var lanes = map[simd.Target]int32{simd.AVX512: 16, simd.AVX2: 8, simd.NEON: 4, simd.Scalar: 1}

func (o ops) check(t *testing.T, width int32) {
	if got := o.width(); got != width {
		t.Errorf("the variant that ran has %d lanes, want %d", got, width)
	}
	const n = 19 // whole vectors and a tail, on every target
	y := slices.Repeat([]float32{1}, n+1)
	o.saxpy(2, slices.Repeat([]float32{3}, n), y[:n])
	if want := append(slices.Repeat([]float32{7}, n), 1); !slices.Equal(y, want) {
		t.Errorf("saxpy gave %v, want %v", y, want)
	}
	if got := o.trace(2, 3, []int16{1, 2, 4, 8, -16, 32}); got != -15 {
		t.Errorf("trace gave %v, want -15", got)
	}
	defer func() {
		if recover() == nil {
			t.Error("trace took 5 elements for a matrix of 2 by 3")
		}
	}()
	o.trace(2, 3, make([]int16, 5))
}

func TestGeneratedPackage(t *testing.T) {
	for _, p := range packages {
		t.Run(p.name, func(t *testing.T) {
			if !p.compiled {
				p.generated.check(t, 0) // the twin's width
				return
			}
			best := slices.IndexFunc(p.targets, func(target simd.Target) bool { return target.Check() == nil })
			if got := p.target(); got != p.targets[best] {
				t.Fatalf("the package chose %v, want %v", got, p.targets[best])
			}
			optest.EachTarget(t, p.target, func(t *testing.T) {
				p.generated.check(t, lanes[p.target().Parent()])
			})
		})
	}
}

func TestLibrary(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the libraries are for linux/amd64")
	}
	for _, built := range libraries {
		for _, target := range built.targets {
			t.Run(built.release+"/"+target.String(), func(t *testing.T) {
				module, err := jit.Open(filepath.Join("testdata", built.release, "linux-amd64", target.String(), "libops.so"))
				if target.Check() != nil && errors.Is(err, simd.ErrUnsupported) {
					t.Skip(err)
				} else if err != nil {
					t.Fatal(err)
				}
				if got := module.Library().Target; got != target {
					t.Errorf("the library's target is %v, want %v", got, target)
				}
				var bound ops
				bind(t, module, "saxpy", &bound.saxpy)
				bind(t, module, "trace", &bound.trace)
				bind(t, module, "width", &bound.width)
				bound.check(t, lanes[target.Parent()])
			})
		}
	}
}

func bind[F any](t *testing.T, module *jit.Module, name string, function *F) {
	t.Helper()
	var err error
	if *function, err = jit.Bind[F](module, name); err != nil {
		t.Fatal(err)
	}
}

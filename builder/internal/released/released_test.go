// Package released tests today's code against what each release has left with its
// users: a generated package and built libraries. CONTRIBUTING.md says how to add one.
package released

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	first "github.com/simdop/simdop/builder/internal/released/testdata/2aa202e/ops"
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

var releases = []struct {
	name      string
	target    func() simd.Target
	generated ops
}{
	{"2aa202e", first.Target, ops{first.Saxpy, first.Trace, first.Width}},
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
	for _, release := range releases {
		t.Run(release.name, func(t *testing.T) {
			if !withCgo {
				release.generated.check(t, 0) // the twin's width
				return
			}
			if got := release.target(); got != simd.Best() {
				t.Fatalf("the package chose %v, want %v", got, simd.Best())
			}
			optest.EachTarget(t, release.target, func(t *testing.T) {
				release.generated.check(t, lanes[release.target()])
			})
		})
	}
}

func TestLibrary(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the libraries are for linux/amd64")
	}
	for _, release := range releases {
		for _, target := range []simd.Target{simd.AVX512, simd.AVX2, simd.Scalar} {
			t.Run(release.name+"/"+target.String(), func(t *testing.T) {
				module, err := jit.Open(filepath.Join("testdata", release.name, "linux-amd64", target.String(), "libops.so"))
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
				bound.check(t, lanes[target])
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

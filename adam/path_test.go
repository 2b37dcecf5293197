//go:build unix && !purego && (amd64 || arm64)

package adam_test

import (
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/simd"
)

// Every target gives the same bits, so results cannot tell which one ran. These
// tests hand a step gradients that cannot be read, and see which code faults.

// unreadable returns a parameter whose gradients fault.
func unreadable[T adam.Element](t *testing.T) *adam.Param[T] {
	const n = 256
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(page)) })
	return &adam.Param[T]{Value: make([]T, n), Grad: unsafe.Slice((*T)(unsafe.Pointer(&page[0])), n)}
}

// faultingCode returns the target whose assembly faults in step, or "Go".
func faultingCode(step func()) (code string) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if _, isFault := recover().(interface{ Addr() uintptr }); !isFault {
			return
		}
		code = "Go"
		callers := make([]uintptr, 16)
		frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
		for frame, more := frames.Next(); more; frame, more = frames.Next() {
			if target, ok := strings.CutSuffix(path.Base(frame.File), "_"+runtime.GOARCH+".s"); ok {
				code = target
				return
			}
		}
	}()
	step()
	return "no fault"
}

// stepCode is what should step on target.
func stepCode(target simd.Target) string {
	if target == simd.Scalar && runtime.GOARCH != "amd64" {
		return "Go"
	}
	return target.String()
}

func TestOptimizerRunsItsTarget(t *testing.T) {
	params := map[string]adam.Parameter{
		"float32": unreadable[float32](t), "float64": unreadable[float64](t),
		"bfloat16": unreadable[half.BFloat16](t), "float16": unreadable[half.Float16](t),
	}
	for _, asked := range append(slices.Concat(simd.All(), simd.Tiers()), simd.Auto) {
		t.Run(asked.String(), func(t *testing.T) {
			if err := asked.Check(); err != nil {
				t.Skip(err)
			}
			target, normCode := asked.Parent(), "Go"
			if asked == simd.Auto {
				target = simd.Best()
			}
			if target != simd.Scalar {
				normCode = target.String()
			}
			for _, s := range storages {
				element, _, _ := strings.Cut(s.name, "+")
				for norm, want := range map[bool]string{false: stepCode(target), true: normCode} {
					s.opts.Target, s.opts.SkipNonFinite = asked, norm
					o := newOptimizer(t, s.opts, withLR(0.1), params[element])
					if got := faultingCode(func() { mustStep(t, o) }); got != want {
						t.Errorf("%s, SkipNonFinite %v: %s read the gradients, want %s", s.name, norm, got, want)
					}
				}
			}
		})
	}
}

func TestStepRunsTheBestTarget(t *testing.T) {
	t.Run("float32", stepRunsTheBest[float32])
	t.Run("float64", stepRunsTheBest[float64])
}

func stepRunsTheBest[T adam.Float](t *testing.T) {
	p := unreadable[T](t)
	got := faultingCode(func() { must(t, adam.Step(p.Value, p.Grad, new(adam.State[T]), adam.DefaultConfig())) })
	if want := stepCode(simd.Best()); got != want {
		t.Errorf("%s read the gradients, want %s", got, want)
	}
}

//go:build (linux || darwin) && amd64

package examples_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
	"github.com/simdop/simdop/simd"
)

// Each pair is testdata/NAME.c, which ends with pair.h.
var pairs = []struct {
	name      string
	word      func(*rand.Rand) uint32 // gives four bytes of input
	tolerance float64                 // of the two results, relative
}{
	{"search", func(r *rand.Rand) uint32 { return r.Uint32() &^ 0x01010101 }, 0}, // no byte is 255
	{"hamming", (*rand.Rand).Uint32, 0},
	{"dotint8", (*rand.Rand).Uint32, 0},
	{"dotblocks", normalFloat, 0},
	{"softmax", normalFloat, 0},
	{"dot16", func(r *rand.Rand) uint32 { return r.Uint32() &^ 0x40004000 }, 0}, // two float16s below 2
}

func normalFloat(r *rand.Rand) uint32 { return math.Float32bits(float32(r.NormFloat64())) }

const inputBytes = 8192

// BenchmarkAgainstIntrinsics runs each pair in turn, and reports the median ratio of their times.
func BenchmarkAgainstIntrinsics(b *testing.B) {
	for _, pair := range pairs {
		random := rand.New(rand.NewPCG(1, 2))
		input := make([]byte, 0, 2*inputBytes)
		for len(input) < cap(input) {
			input = binary.LittleEndian.AppendUint32(input, pair.word(random))
		}
		for _, compiler := range []string{"gcc", "clang"} {
			for _, target := range []simd.Target{simd.AVX512ICL, simd.AVX512, simd.AVX2} {
				b.Run(pair.name+"/"+compiler+"/"+target.String(), func(b *testing.B) {
					repeat := load(b, pair.name, compiler, target)
					timed := func(hand uint8) (seconds, result float64) {
						start := time.Now()
						result = repeat(hand, 200, input[:inputBytes], input[inputBytes:])
						return time.Since(start).Seconds(), result
					}
					var ratios []float64
					for b.Loop() {
						portable, got := timed(0)
						byHand, want := timed(1)
						if !(math.Abs(got-want) <= pair.tolerance*math.Abs(want)) {
							b.Fatalf("the portable kernel gives %v, and intrinsics give %v", got, want)
						}
						ratios = append(ratios, portable/byHand)
					}
					slices.Sort(ratios)
					b.ReportMetric(ratios[len(ratios)/2], "vec/hand")
				})
			}
		}
	}
}

type repeater = func(hand uint8, repeats int, a, b []byte) float64

func load(b *testing.B, name, compiler string, target simd.Target) repeater {
	if err := target.Check(); err != nil {
		b.Skip(err)
	}
	testtool.Need(b, compiler)
	op := builder.Op{Sources: []string{"testdata/" + name + ".c"}, CFlags: []string{"-Wall", "-Wextra", "-Werror"}}
	library, err := (&builder.Builder{CC: []string{compiler}, CacheDir: b.TempDir()}).Build(b.Context(), op, target)
	if err != nil {
		b.Fatal(err)
	}
	module, err := jit.Open(library.Path)
	if err != nil {
		b.Fatal(err)
	}
	repeat, err := jit.Bind[repeater](module, "repeat")
	if err != nil {
		b.Fatal(err)
	}
	return repeat
}

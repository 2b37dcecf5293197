package gallery

import (
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

// randomText returns n bytes that are drawn from characters.
func randomText(n int, characters string) []byte {
	text := randomBytes(n)
	for i, c := range text {
		text[i] = characters[int(c)%len(characters)]
	}
	return text
}

func TestFindSeparatorsKnownValue(t *testing.T) {
	text := []byte("a,\"b,\"\"c\n\",\r\n\"d,")
	for name, find := range map[string]func([]byte, bool, []int) Separators{"op": FindSeparators, "twin": findSeparatorsGo} {
		offsets := make([]int, len(text))
		got := find(text, false, offsets)
		if !got.Quoted || !slices.Equal(offsets[:got.Count], []int{1, 10, 12}) {
			t.Errorf("the %s gives %+v and %d", name, got, offsets)
		}
	}
}

func TestFindSeparators(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		input, output := guarded[byte](t), guarded[int](t)
		for n := range longest {
			for _, characters := range []string{",", "\"", "a", ",\n\"", "abcdefghijklmnop\x00\xac\xa2\r,,,\n\""} {
				for _, quoted := range []bool{false, true} {
					text := atEnd(input, randomText(n, characters))
					offsets, expected := last(output, n), make([]int, n)
					clear(offsets)
					got, want := FindSeparators(text, quoted, offsets), findSeparatorsGo(text, quoted, expected)
					if got != want || !slices.Equal(offsets[:got.Count], expected[:want.Count]) {
						t.Fatalf("%q, quoted %v, gives %+v and %d, want %+v and %d", text, quoted, got, offsets, want, expected)
					}
				}
			}
		}
	})
}

func BenchmarkFindSeparators(b *testing.B) {
	text, offsets := randomText(benchmarkBytes, "abcdefghijklmnopqrstuvwxyz,,,,\n\""), make([]int, benchmarkBytes)
	optest.Benchmark(b, Target, func() { FindSeparators(text, false, offsets) }, func() { findSeparatorsGo(text, false, offsets) })
}

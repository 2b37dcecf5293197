package gallery

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/simdop/simdop/builder/optest"
)

// mixedText returns n bytes of good UTF-8, with sequences of every length.
func mixedText(n int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	limits := []rune{1 << 7, 1 << 11, 1 << 16, utf8.MaxRune + 1}
	var text []byte
	for len(text) < n {
		longer := utf8.AppendRune(text, random.Int32N(limits[random.IntN(len(limits))]))
		if len(longer) <= n {
			text = longer
		}
	}
	return text
}

func checkUtf8(t *testing.T, text []byte) {
	s := unsafe.String(unsafe.SliceData(text), len(text)) // a copy would leave the guarded page
	if got, want := ValidUtf8(s), utf8.Valid(text); got != want || validUtf8Go(s) != want {
		t.Fatalf("for %x the op gives %v and the twin %v, want %v", text, got, validUtf8Go(s), want)
	}
}

func TestValidUtf8AtEveryLength(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		page := guarded[byte](t)
		for n := range longest + 4*64 { // the main loop takes four vectors, and must run twice
			for _, good := range [][]byte{mixedText(n), bytes.Repeat([]byte{'a'}, n)} {
				copy(page, good)
				checkUtf8(t, page[:n]) // nothing before the text may be read
				text := atEnd(page, good)
				checkUtf8(t, text)
				for at := range text {
					for _, c := range []byte{0x80, 0xC2} {
						text[at] = c
						checkUtf8(t, text)
					}
					text[at] = good[at]
				}
			}
		}
	})
}

func TestValidUtf8OnEverySequence(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		// Each pair of bytes, and then no tail, one, two or three.
		for pair := range 1 << 16 {
			sequence := []byte{byte(pair >> 8), byte(pair), 0x80, 0xBF, 0x80}
			for n := 2; n <= len(sequence); n++ {
				checkUtf8(t, sequence[:n])
			}
		}
		// A sequence, whole or cut short, at every place in ASCII.
		for _, sequence := range []string{"é", "€", "😀"} {
			for n := range len(sequence) {
				for at := range 2 * longest {
					text := bytes.Repeat([]byte{'a'}, 2*longest)
					copy(text[at:], sequence[:n+1])
					checkUtf8(t, text)
				}
			}
		}
	})
}

func BenchmarkValidUtf8(b *testing.B) {
	s := string(mixedText(benchmarkBytes))
	optest.Benchmark(b, Target, func() { ValidUtf8(s) }, func() { validUtf8Go(s) })
}

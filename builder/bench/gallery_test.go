package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	segmentbase64 "github.com/segmentio/asm/base64"
	segmentutf8 "github.com/segmentio/asm/utf8"

	"github.com/simdop/simdop/builder/internal/gallery"
)

const inputBytes = 64 << 10

// compare reports the speed of the contender "op", and how many times as fast it is as each of the others.
func compare(b *testing.B, contenders map[string]func()) {
	const calls = 20
	batches := map[string]func(){}
	for name, call := range contenders {
		batches[name] = func() {
			for range calls {
				call()
			}
		}
	}
	medians := inTurn(b, batches)
	b.ReportMetric(0, "ns/op") // hides the time of a round
	b.ReportMetric(calls*inputBytes/float64(medians["op"].Nanoseconds()), gallery.Target().String()+"-GB/s")
	for name, median := range medians {
		if name != "op" {
			b.ReportMetric(median.Seconds()/medians["op"].Seconds(), "x-"+name)
		}
	}
}

// agree runs each contender once, and fails unless it leaves want at the start of output.
func agree[T comparable](b *testing.B, contenders map[string]func(), output, want []T) {
	for name, call := range contenders {
		clear(output)
		call()
		if !slices.Equal(output[:len(want)], want) {
			b.Fatal(name, " is wrong")
		}
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // which cannot fail
	return data
}

func BenchmarkGalleryBase64Encode(b *testing.B) {
	data := randomBytes(inputBytes)
	want := base64.StdEncoding.AppendEncode(nil, data)
	text := make([]byte, len(want))
	contenders := map[string]func(){
		"op":        func() { gallery.Base64Encode(text, data) },
		"segmentio": func() { segmentbase64.StdEncoding.Encode(text, data) },
		"std":       func() { base64.StdEncoding.Encode(text, data) },
	}
	agree(b, contenders, text, want)
	compare(b, contenders)
}

func BenchmarkGalleryBase64Decode(b *testing.B) {
	want := randomBytes(inputBytes / 4 * 3)
	text := base64.StdEncoding.AppendEncode(nil, want)
	data := make([]byte, len(want))
	contenders := map[string]func(){ // an error would leave data short of want
		"op":        func() { gallery.Base64Decode(data, text) },
		"segmentio": func() { _, _ = segmentbase64.StdEncoding.Decode(data, text) },
		"std":       func() { _, _ = base64.StdEncoding.Decode(data, text) },
	}
	agree(b, contenders, data, want)
	compare(b, contenders)
}

func BenchmarkGalleryUTF8(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"größer ", "déjà ", "слово ", "λόγος ", "言葉", "문자 ", "😀"}
	var text []byte
	for len(text) < inputBytes-16 {
		text = append(text, words[random.IntN(len(words))]...)
	}
	text = append(text, strings.Repeat(" ", inputBytes-len(text))...)
	s := string(text)
	valid := make([]bool, 1)
	contenders := map[string]func(){
		"op":        func() { valid[0] = gallery.ValidUtf8(s) },
		"segmentio": func() { valid[0] = segmentutf8.Valid(text) },
		"std":       func() { valid[0] = utf8.ValidString(s) },
	}
	agree(b, contenders, valid, []bool{true})
	compare(b, contenders)
}

func keepByAppend(x []int64, limit int64, out []int64) int {
	out = out[:0]
	for _, value := range x {
		if value > limit {
			out = append(out, value)
		}
	}
	return len(out)
}

// keepBranchless always stores, so that the compiler needs no branch for the comparison.
func keepBranchless(x []int64, limit int64, out []int64) (kept int) {
	for _, value := range x {
		out[kept] = value
		if value > limit {
			kept++
		}
	}
	return kept
}

func BenchmarkGalleryFilter(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	x, out := make([]int64, inputBytes/8), make([]int64, inputBytes/8)
	for i := range x {
		x[i] = int64(random.Uint64())
	}
	contenders := map[string]func(){
		"op":         func() { gallery.KeepAbove(x, 0, out) },
		"append":     func() { keepByAppend(x, 0, out) },
		"branchless": func() { keepBranchless(x, 0, out) },
	}
	agree(b, contenders, out, slices.DeleteFunc(slices.Clone(x), func(value int64) bool { return value <= 0 }))
	compare(b, contenders)
}

// separatorsByLoop looks at each byte outside quotes, and lets bytes.IndexByte find the end of a quote.
func separatorsByLoop(text []byte, offsets []int) (count int) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ',', '\n':
			offsets[count] = i
			count++
		case '"':
			length := bytes.IndexByte(text[i+1:], '"')
			if length < 0 {
				return count
			}
			i += length + 1
		}
	}
	return count
}

var (
	isQuote     = [256]uint8{'"': 1}
	isSeparator = [256]uint8{',': 1, '\n': 1}
)

// separatorsBranchless always stores, and counts by arithmetic on what two tables say of each byte.
func separatorsBranchless(text []byte, offsets []int) (count int) {
	var quoted uint8
	for i, c := range text {
		offsets[count] = i
		quoted ^= isQuote[c]
		count += int(isSeparator[c] &^ quoted)
	}
	return count
}

// table returns records of three numbers, a name and a quoted address, and the offsets of their separators.
func table() (text []byte, offsets []int) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := func() string { return "abcdefghijkl"[:3+random.IntN(10)] }
	for len(text) < inputBytes {
		fields := []string{
			fmt.Sprintf("%d,", random.IntN(1e6)),
			letters() + ",",
			fmt.Sprintf("\"%d %s, %s\",", random.IntN(200), letters(), letters()),
			fmt.Sprintf("%.2f,", 100*random.ExpFloat64()),
			fmt.Sprintf("%d\r\n", random.IntN(20)),
		}
		for _, field := range fields {
			text = append(text, field...)
			if len(text) <= inputBytes {
				offsets = append(offsets, len(text)-1)
			}
		}
	}
	return text[:inputBytes], offsets
}

func BenchmarkGalleryCSV(b *testing.B) {
	text, want := table()
	offsets := make([]int, len(text))
	contenders := map[string]func(){
		"op":         func() { gallery.FindSeparators(text, false, offsets) },
		"loop":       func() { separatorsByLoop(text, offsets) },
		"branchless": func() { separatorsBranchless(text, offsets) },
	}
	agree(b, contenders, offsets, want)
	compare(b, contenders)
}

func BenchmarkGallerySort(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	unsorted, x := make([]int32, 1_000_000), make([]int32, 1_000_000)
	for i := range unsorted {
		unsorted[i] = int32(random.Uint32())
	}
	afresh := func(sort func([]int32)) func() {
		return func() {
			copy(x, unsorted)
			sort(x)
		}
	}
	contenders := map[string]func(){"op": afresh(gallery.Sort), "std": afresh(slices.Sort)}
	agree(b, contenders, x, slices.Sorted(slices.Values(unsorted)))
	medians := inTurn(b, contenders)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians["op"].Seconds()*1000, gallery.Target().String()+"-ms")
	b.ReportMetric(medians["std"].Seconds()/medians["op"].Seconds(), "x-std")
}

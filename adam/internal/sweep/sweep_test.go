package sweep

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func wantExactCover(t *testing.T, lengths []int) {
	var s Sweep
	for _, n := range lengths {
		s.Add(&Span{Len: n})
	}
	next := make([]int, len(s.spans))
	for chunk := range s.chunks() {
		work := 0
		s.spansIn(chunk, func(i, lo, hi int) {
			if lo != next[i] || hi <= lo {
				t.Fatalf("chunk %d has %d to %d of span %d, which is covered up to %d", chunk, lo, hi, i, next[i])
			}
			next[i], work = hi, work+hi-lo
		})
		if work > chunkSize {
			t.Fatalf("chunk %d has %d elements", chunk, work)
		}
	}
	for i, span := range s.spans {
		if next[i] != span.Len {
			t.Fatalf("span %d is covered up to %d of %d", i, next[i], span.Len)
		}
	}
}

func TestChunksCoverEachElementOnce(t *testing.T) {
	lengths := rapid.SliceOf(rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(chunkSize-70, chunkSize+70), rapid.IntRange(0, 9*chunkSize)))
	for seed := range 300 {
		wantExactCover(t, lengths.Example(seed))
	}
}

func TestChunksCoverMoreThan32Bits(t *testing.T) {
	wantExactCover(t, []int{3, min(1<<32+5, math.MaxInt), math.MaxInt32, 70})
}

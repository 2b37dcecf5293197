package adam

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func wantExactCover(t *testing.T, lengths []int) {
	var s sweep
	for _, n := range lengths {
		s.add(&tensor{length: n})
	}
	next := make([]int, len(s.tensors))
	for chunk := range s.chunks() {
		work := 0
		s.parts(chunk, func(i, lo, hi int) {
			if lo != next[i] || hi <= lo {
				t.Fatalf("chunk %d has %d to %d of tensor %d, which is covered up to %d", chunk, lo, hi, i, next[i])
			}
			next[i], work = hi, work+hi-lo
		})
		if work > chunkSize {
			t.Fatalf("chunk %d has %d elements", chunk, work)
		}
	}
	for i, tensor := range s.tensors {
		if next[i] != tensor.length {
			t.Fatalf("tensor %d is covered up to %d of %d", i, next[i], tensor.length)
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

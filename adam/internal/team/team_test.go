package team

import (
	"sync/atomic"
	"testing"
)

type counts []atomic.Int32

func (c counts) Do(piece int) { c[piece].Add(1) }

func TestEachPieceIsDoneOnce(t *testing.T) {
	var team Team
	for threads := range 9 {
		for hi := 3; hi < 60; hi++ {
			done := make(counts, 64)
			team.Run(done, 3, hi, threads)
			for piece := range done {
				if n := done[piece].Load(); n > 1 || (n == 1) != (piece >= 3 && piece < hi) {
					t.Fatalf("of pieces 3 to %d on %d threads, %d was done %d times", hi, threads, piece, n)
				}
			}
		}
	}
}

package team

import (
	"sync/atomic"
	"testing"
	"time"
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

type taskFunc func(piece int)

func (f taskFunc) Do(piece int) { f(piece) }

// awaits reports whether count reaches want. Its deadline only keeps a failure from hanging.
func awaits(count *atomic.Int32, want int32) bool {
	for deadline := time.Now().Add(10 * time.Second); count.Load() < want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func TestMembersWorkAtTheSameTime(t *testing.T) {
	const threads = 3
	var begun atomic.Int32
	new(Team).Run(taskFunc(func(piece int) {
		if begun.Add(1); !awaits(&begun, threads) {
			t.Errorf("piece %d waited in vain for the others to begin", piece)
		}
	}), 0, threads, threads)
}

func TestOthersFinishTheShareOfAStalledMember(t *testing.T) {
	const pieces = 20
	var done atomic.Int32
	new(Team).Run(taskFunc(func(piece int) {
		if piece == 0 && !awaits(&done, pieces-1) {
			t.Errorf("only %d pieces were done while the first was stalled", done.Load())
		}
		done.Add(1)
	}), 0, pieces, 2)
}

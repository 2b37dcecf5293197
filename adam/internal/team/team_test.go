package team

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type counts []atomic.Int32

func (c counts) Do(chunk int) { c[chunk].Add(1) }

func TestEachChunkIsDoneOnce(t *testing.T) {
	doesEachOnce(t, nil)
}

func TestEachChunkIsDoneOnceOnLentThreads(t *testing.T) {
	lent := 0
	doesEachOnce(t, func(n int, member func()) {
		lent++
		var wg sync.WaitGroup
		for range n - 1 { // a lender may have fewer than it is asked for
			wg.Go(member)
		}
		wg.Wait()
	})
	if lent == 0 {
		t.Error("the lender was never asked")
	}
}

func doesEachOnce(t *testing.T, lender Lender) {
	var team Team
	for threads := range 9 {
		for hi := 3; hi < 60; hi++ {
			done := make(counts, 64)
			team.Run(done, 3, hi, Threads{threads, lender})
			for chunk := range done {
				if n := done[chunk].Load(); n > 1 || (n == 1) != (chunk >= 3 && chunk < hi) {
					t.Fatalf("of chunks 3 to %d on %d threads, %d was done %d times", hi, threads, chunk, n)
				}
			}
		}
	}
}

type taskFunc func(chunk int)

func (f taskFunc) Do(chunk int) { f(chunk) }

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
	new(Team).Run(taskFunc(func(chunk int) {
		if begun.Add(1); !awaits(&begun, threads) {
			t.Errorf("chunk %d waited in vain for the others to begin", chunk)
		}
	}), 0, threads, Threads{Count: threads})
}

func TestOthersFinishTheShareOfAStalledMember(t *testing.T) {
	const chunks = 20
	var done atomic.Int32
	new(Team).Run(taskFunc(func(chunk int) {
		if chunk == 0 && !awaits(&done, chunks-1) {
			t.Errorf("only %d chunks were done while the first was stalled", done.Load())
		}
		done.Add(1)
	}), 0, chunks, Threads{Count: 2})
}

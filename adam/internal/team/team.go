// Package team spreads numbered pieces of work over goroutines that live only
// as long as the work does, without allocating.
package team

import (
	"sync"
	"sync/atomic"
)

// A Task is work in pieces that may be done at the same time.
type Task interface{ Do(piece int) }

// A Team runs one task at a time. The zero Team is ready, and must not be copied
// once used.
type Team struct {
	task    Task
	shares  []share
	started atomic.Int32
	helping atomic.Int32 // members but the first that are at work
	done    sync.WaitGroup
	member  func() // t.work, bound once: a go statement with arguments allocates
}

// A share is the run of pieces that one member starts on. Neighbouring pieces
// keep the prefetchers going, and the padding keeps cache lines apart.
type share struct {
	next atomic.Int64
	end  int64
	_    [112]byte
}

// Run does pieces lo to hi of task, each once, on at most threads goroutines.
func (t *Team) Run(task Task, lo, hi, threads int) {
	threads = min(threads, hi-lo)
	if threads <= 1 {
		for piece := lo; piece < hi; piece++ {
			task.Do(piece)
		}
		return
	}
	if cap(t.shares) < threads {
		t.shares, t.member = make([]share, threads), t.work
	}
	t.task, t.shares = task, t.shares[:threads]
	edge := func(i int) int64 { return int64(lo) + int64(hi-lo)*int64(i)/int64(threads) }
	for i := range t.shares {
		t.shares[i].next.Store(edge(i))
		t.shares[i].end = edge(i + 1)
	}
	t.started.Store(0)
	// The caller takes no share. The last goroutine that it starts would sit where
	// other threads may steal it only after a nap of some 50 µs.
	t.done.Add(threads)
	for range threads {
		go t.member()
	}
	t.done.Wait()
}

// patience is how often the first member looks for the others to end: about as
// long as one piece takes.
const patience = 1 << 15

// work is one member. The first runs on the caller's thread, and tries to end last:
// the caller wakes on the thread of the last, and if that stays the same, each
// share finds its data in the cache of the core that had it before.
func (t *Team) work() {
	home := int(t.started.Add(1)) - 1
	if home > 0 {
		t.helping.Add(1)
		defer t.helping.Add(-1)
	}
	defer t.done.Done()
	t.finish(home)
	for i := 0; home == 0 && i < patience && t.helping.Load() > 0; i++ {
	}
}

// finish does one share and then helps with the others, so that nobody waits for
// a thread that wakes late or is descheduled.
func (t *Team) finish(home int) {
	for i := range t.shares {
		s := &t.shares[(home+i)%len(t.shares)]
		for piece := s.next.Add(1) - 1; piece < s.end; piece = s.next.Add(1) - 1 {
			t.task.Do(int(piece))
		}
	}
}

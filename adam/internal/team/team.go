// Package team spreads numbered chunks of work over threads, without allocating: over
// goroutines that live only as long as the work does, or over threads that the caller lends.
package team

import (
	"sync"
	"sync/atomic"
)

// A Task is work in chunks that may be done at the same time.
type Task interface{ Do(chunk int) }

// Threads says where work runs. The zero Threads is GOMAXPROCS goroutines.
type Threads struct {
	Count  int    // the most to use; 0 is GOMAXPROCS
	Lender Lender // nil for goroutines
}

// A Lender calls member once on each of some threads of its own, and returns when all those calls have.
// There is work for n threads, and any number from 1 up will do.
type Lender func(n int, member func())

// A Team runs one task at a time. The zero Team is ready, and must not be copied
// once used.
type Team struct {
	task    Task
	shares  []share
	started atomic.Int32
	helping atomic.Int32 // goroutines but the first that are at work
	done    sync.WaitGroup

	// Bound once, since making a method value allocates.
	goroutine, member func()
}

// A share is the consecutive chunks that one member starts on. Neighbouring chunks
// keep the prefetchers going, and the padding keeps cache lines apart.
type share struct {
	next atomic.Int64
	end  int64
	_    [112]byte
}

// Run does chunks lo to hi of task, each once, on at most threads.Count threads.
func (t *Team) Run(task Task, lo, hi int, threads Threads) {
	count := min(threads.Count, hi-lo)
	if count <= 1 {
		for chunk := lo; chunk < hi; chunk++ {
			task.Do(chunk)
		}
		return
	}
	if cap(t.shares) < count {
		t.shares = make([]share, count)
		t.goroutine = t.runGoroutine
		t.member = func() { t.finish(t.takeShare()) }
	}
	t.task = task
	t.shares = t.shares[:count]
	edge := func(i int) int64 { return int64(lo) + int64(hi-lo)*int64(i)/int64(count) }
	for i := range t.shares {
		t.shares[i].next.Store(edge(i))
		t.shares[i].end = edge(i + 1)
	}
	t.started.Store(0)
	if threads.Lender != nil {
		threads.Lender(count, t.member)
		return
	}
	// The caller takes no share. The last goroutine that it starts would sit where
	// other threads may steal it only after a nap of some 50 µs.
	t.done.Add(count)
	for range count {
		go t.goroutine()
	}
	t.done.Wait()
}

// takeShare returns the share that the next member starts on.
func (t *Team) takeShare() int { return int(t.started.Add(1)) - 1 }

// patience is how often the first member looks for the others to end: about as
// long as one chunk takes.
const patience = 1 << 15

// runGoroutine is one member. The first runs on the caller's thread, and tries to end last:
// the caller wakes on the thread of the last, and if that stays the same, each
// share finds its data in the cache of the core that had it before.
func (t *Team) runGoroutine() {
	home := t.takeShare()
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
		for chunk := s.next.Add(1) - 1; chunk < s.end; chunk = s.next.Add(1) - 1 {
			t.task.Do(int(chunk))
		}
	}
}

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
	t.done.Add(threads)
	for range threads {
		go t.member()
	}
	t.done.Wait()
}

// work finishes one share and then helps with the others, so that nobody waits
// for a thread that wakes late or is descheduled.
func (t *Team) work() {
	defer t.done.Done()
	home := int(t.started.Add(1))
	for i := range t.shares {
		s := &t.shares[(home+i)%len(t.shares)]
		for piece := s.next.Add(1) - 1; piece < s.end; piece = s.next.Add(1) - 1 {
			t.task.Do(int(piece))
		}
	}
}

//go:build cgo

package main

/*
#include <stdint.h>

extern void simdopMember(uintptr_t);
typedef void gomp_parallel(void (*)(void *), void *, unsigned threads, unsigned flags);

static void member(void *handle) { simdopMember((uintptr_t)handle); }

static void run_on_team(uintptr_t parallel, uintptr_t handle, unsigned threads) {
	((gomp_parallel *)parallel)(member, (void *)handle, threads, 0);
}
*/
import "C"

import "sync"

// lend runs a step's members on the caller's OpenMP threads. Those spin after each of its
// operations, so threads of Go's own would have to compete with them for the cores.
//
// It always asks for the whole team: libgomp ends the threads that a smaller one leaves out.
func (s *session) lend(n int, member func()) {
	s.member = member
	if s.parallel != 0 {
		C.run_on_team(C.uintptr_t(s.parallel), C.uintptr_t(s.handle), C.unsigned(s.options.threads))
		return
	}
	var helpers sync.WaitGroup
	for range n - 1 {
		helpers.Go(s.runMember)
	}
	s.runMember()
	helpers.Wait()
}

// runMember keeps a member's panic for the calling thread, since none may leave a callback or a goroutine.
func (s *session) runMember() {
	err := recovering(func() error {
		s.member()
		return nil
	})
	if err != nil {
		s.memberErr.Store(&err)
	}
}

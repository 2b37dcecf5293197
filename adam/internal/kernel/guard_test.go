//go:build unix

package kernel

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/simdop/simdop/adam/internal/rule"
)

// guardedPage returns a page between two that fault.
func guardedPage(t *testing.T) []byte {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(pages[size:2*size], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	return pages[size : 2*size]
}

func TestKernelsStayBetweenGuardPages(t *testing.T) {
	var pages memory
	for b := range pages {
		pages[b] = guardedPage(t)
	}
	onEachKernel(t, rule.All, Layouts, func(t *testing.T, k *Kernel) {
		debug.SetPanicOnFault(true)
		r, reference := rand.New(rand.NewPCG(5, 6)), Reference(k.Plan)
		for n := 1; n < longest; n++ {
			if testing.Short() && n%13 != 1 {
				continue
			}
			for _, side := range []string{"start", "end"} {
				want, got := randomMemory(r, k.Layout, n), pages
				for b := range got {
					if side == "end" {
						got[b] = got[b][len(got[b])-len(want[b]):]
					}
					got[b] = got[b][:copy(got[b], want[b])]
				}
				k.SumSquares(got.at(rule.Grad), 0, n)
				k.Step(got.args(variant(k.Plan, n)), 0, n)
				reference.Step(want.args(variant(k.Plan, n)), 0, n)
				wantSame(t, k.Layout, got, want, fmt.Sprintf("%d elements at the %s of a page", n, side))
			}
		}
	})
}

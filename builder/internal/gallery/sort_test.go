package gallery

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

// keys returns numbers of so many bits, and of both signs.
func keys(n, bits int) []int32 {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	x := make([]int32, n)
	for i := range x {
		x[i] = int32(random.Uint32()) >> (32 - bits)
	}
	return x
}

func checkSort(t *testing.T, x []int32) {
	want := slices.Clone(x)
	sortGo(want)
	Sort(x)
	if !slices.Equal(x, want) || !slices.IsSorted(x) {
		t.Errorf("%d keys end in the wrong order", len(x))
	}
}

func TestSort(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		page := guarded[int32](t)
		for n := range longest {
			checkSort(t, atEnd(page, keys(n, 32)))
		}
		// These are long calls, which race on the seed.
		var wg sync.WaitGroup
		for _, bits := range []int{1, 2, 8, 32} {
			wg.Go(func() {
				x := keys(50_000, bits)
				checkSort(t, x)
				slices.Reverse(x)
				checkSort(t, x)
			})
		}
		wg.Wait()
		if !testing.Short() {
			checkSort(t, keys(1<<20, 32)) // which recurses deeper
		}
	})
}

func BenchmarkSort(b *testing.B) {
	unsorted := keys(benchmarkBytes/4, 32)
	x := slices.Clone(unsorted)
	afresh := func(sort func([]int32)) func() {
		return func() {
			copy(x, unsorted)
			sort(x)
		}
	}
	optest.Benchmark(b, Target, afresh(Sort), afresh(sortGo))
}

package gallery

import "math/rand/v2"

// longest is the length up to which tests try every one. It is five of the widest vectors and some bytes.
const longest = 5*64 + 8

// benchmarkBytes is the size of a benchmark's input.
const benchmarkBytes = 64 << 10

// last returns the last n elements of a page.
func last[T any](page []T, n int) []T { return page[len(page)-n:] }

// atEnd returns a copy of x that ends where the page does.
func atEnd[T any](page, x []T) []T {
	end := last(page, len(x))
	copy(end, x)
	return end
}

func randomBytes(n int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	x := make([]byte, n)
	for i := range x {
		x[i] = byte(random.Uint32())
	}
	return x
}

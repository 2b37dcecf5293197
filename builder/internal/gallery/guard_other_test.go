//go:build !unix

package gallery

import "testing"

// guarded returns plain memory here, so the tests check only results.
func guarded[T any](t *testing.T) []T {
	t.Log("buffers do not end at a protected page on this system")
	return make([]T, 4096)
}

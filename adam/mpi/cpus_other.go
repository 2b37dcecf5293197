//go:build mpi && cgo && unix && !linux

package mpi

// allowedCPUs says that every process may run anywhere.
func allowedCPUs() []byte { return []byte{1} }

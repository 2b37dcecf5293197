//go:build !mpi || !cgo || !unix

package mpi

import (
	"errors"
	"fmt"
)

func start() (*World, error) {
	return nil, fmt.Errorf("mpi: this program has no MPI; install Open MPI (Debian: openmpi-bin, libopenmpi-dev and pkg-config), "+
		"and build with CGO_ENABLED=1 and -tags mpi: %w", errors.ErrUnsupported)
}

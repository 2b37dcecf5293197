//go:build !mpi || !cgo || !unix

package mpi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/mpi"
)

func TestInitSaysWhatToDo(t *testing.T) {
	if _, err := mpi.Init(); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "-tags mpi") {
		t.Errorf("got %v", err)
	}
}

func TestUnderMPIRun(t *testing.T) { t.Skip("needs Open MPI, cgo and -tags mpi") }

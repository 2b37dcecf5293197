package adam_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/simdop/simdop/adam"
)

func TestSaveOnAFullDiskKeepsThePreviousCheckpoint(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1<<18, 1, 1))
	path, before := save(t, o), digest(t, o)
	mustStep(t, o)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: limit.Max}))
	err := o.SaveFile(path, nil)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	wantError(t, err, syscall.EFBIG, path)

	_, err = o.LoadFile(path)
	must(t, err)
	if left, _ := filepath.Glob(path + "?*"); digest(t, o) != before || len(left) > 0 {
		t.Errorf("the previous checkpoint has changed, or %v is left", left)
	}
}

func TestKilledSaveKeepsThePreviousCheckpoint(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another process")
	}
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1<<21, 1, 1))
	for path := os.Getenv("SIMDOP_TEST_SAVE"); path != ""; {
		must(t, o.SaveFile(path, nil))
	}
	path, before := save(t, o), digest(t, o)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "SIMDOP_TEST_SAVE="+path)
	must(t, cmd.Start())
	for partial := []string{}; len(partial) == 0; {
		partial, _ = filepath.Glob(path + ".*.partial")
	}
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	_, err := o.LoadFile(path)
	if must(t, err); digest(t, o) != before {
		t.Error("the checkpoint has changed")
	}
}

package adam_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/internal/atomicfile"
)

func TestSaveOnAFullDiskKeepsThePreviousCheckpoint(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1<<18, 1, 1))
	path, before := save(t, o), digest(t, o)
	mustStep(t, o)
	larger := save(t, o)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: limit.Max}))
	err := o.SaveFile(path, nil)
	fromBase := newOptimizer(t, adam.Options{}, withLR(0.1)).SaveWeights(path, adam.SaveOptions{Base: larger})
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	wantError(t, err, syscall.EFBIG, path)
	wantError(t, fromBase, syscall.EFBIG, "saving "+path+": write")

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

func TestSaveFollowsALink(t *testing.T) {
	o := zoo(t)
	path, link := save(t, o), filepath.Join(t.TempDir(), "latest")
	must(t, os.Symlink(path, link))
	must(t, o.SaveFile(link, map[string]string{"epoch": "2"}))
	for _, name := range []string{path, link} {
		if meta, err := o.LoadFile(name); meta["epoch"] != "2" {
			t.Errorf("%s has the meta %v (%v)", name, meta, err)
		}
	}
}

func TestOnlyRegularFilesAreSavedAndLoaded(t *testing.T) {
	for name, mode := range map[string]uint32{"pipe": syscall.S_IFIFO, "socket": syscall.S_IFSOCK, "device": syscall.S_IFCHR, "directory": 0} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			if mode == 0 {
				must(t, os.Mkdir(path, 0o777))
			} else if err := syscall.Mknod(path, mode|0o666, 0); err != nil {
				t.Skipf("cannot make one here: %v", err)
			}
			must(t, os.Symlink(path, path+".link"))
			for _, path := range []string{path, path + ".link"} {
				_, err := zoo(t).LoadFile(path)
				wantError(t, err, atomicfile.ErrNotRegular, path)
				wantError(t, zoo(t).SaveFile(path, nil), atomicfile.ErrNotRegular, path)
			}
		})
	}
}

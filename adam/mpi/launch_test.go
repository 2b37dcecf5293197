//go:build mpi && cgo && unix

package mpi_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/mpi"
)

// The tests here start this very program under mpirun, with a directory that its ranks
// share. Each rank then runs the tests whose names start with TestRank.
var (
	shared = os.Getenv("SIMDOP_MPI_DIR")
	world  *mpi.World
)

func TestMain(m *testing.M) {
	if shared == "" {
		os.Exit(m.Run())
	}
	var err error
	if world, err = mpi.Init(); err != nil {
		log.Fatal(err)
	}
	if m.Run() != 0 {
		os.Exit(1)
	}
	o, _ := world.New(adam.Options{})
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
	if _, err := o.Step(); err == nil || !strings.Contains(err.Error(), "closed") || world.Close() != nil {
		log.Fatalf("after Close a step gives %v", err)
	}
}

func onlyInJob(t testing.TB) {
	if world == nil {
		t.Skip("runs in the jobs that other tests start")
	}
}

// launch runs the tests that match a pattern on so many ranks, over "vader", which is shared
// memory, or "tcp". With 0 ranks it does without mpirun.
func launch(t testing.TB, dir string, ranks int, transport, pattern string) (string, error) {
	args := []string{os.Args[0], "-test.run", pattern}
	if ranks > 0 {
		args = append([]string{"mpirun", "--oversubscribe", "--bind-to", "none", "--timeout", "200", "-np", strconv.Itoa(ranks)}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	if cmd.Err != nil && os.Getenv("SIMDOP_REQUIRE_TOOLS") != "1" {
		t.Skip(cmd.Err)
	}
	cmd.Env = append(os.Environ(), "SIMDOP_MPI_DIR="+dir, "GOMAXPROCS=", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,"+transport, "OMPI_MCA_btl_tcp_if_include=127.0.0.0/8", "OMPI_MCA_oob_tcp_if_include=127.0.0.0/8",
		"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_plm_rsh_agent=false")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustPass(t testing.TB, dir string, ranks int, transport, pattern string) string {
	out, err := launch(t, dir, ranks, transport, pattern)
	if err != nil || strings.Count(out, "PASS") != max(ranks, 1) || strings.Contains(out, "no tests to run") {
		t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func TestUnderMPIRun(t *testing.T) {
	t.Run("alone", func(t *testing.T) { mustPass(t, t.TempDir(), 0, "vader", "^TestRank") })
	for _, transport := range []string{"vader", "tcp"} {
		for ranks := 1; ranks <= 4; ranks++ {
			t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) { mustPass(t, t.TempDir(), ranks, transport, "^TestRank") })
		}
	}
}

func TestARunGoesOnWithFewerRanks(t *testing.T) {
	dir := t.TempDir()
	for _, ranks := range []int{4, 3} {
		mustPass(t, dir, ranks, "vader", "^TestJobContinues$")
	}
	m := newModel[float32](small...)
	plain := m.join(t, adam.New, relay, new(adam.DefaultConfig()))
	meta, err := plain.LoadFile(filepath.Join(dir, "run"))
	if must(t, err); meta["sizes"] != "4433" {
		t.Errorf("the steps were taken by %q ranks", meta["sizes"])
	}
}

var relay = adam.Options{Moments: adam.Packed, MaxNorm: 1}

// TestJobContinues takes two more steps, and compares with a plain optimizer that takes them all.
func TestJobContinues(t *testing.T) {
	onlyInJob(t)
	m, reference, path := newModel[float32](small...), newModel[float32](small...), filepath.Join(shared, "run")
	o, plain := m.join(t, world.New, relay, new(adam.DefaultConfig())), reference.join(t, adam.New, relay, new(adam.DefaultConfig()))
	meta, _ := o.LoadFile(path)
	sizes := meta["sizes"] + strings.Repeat(strconv.Itoa(world.Size()), 2)
	for step, size := range sizes {
		reference.sumGrads(step, int(size-'0'))
		_, err := plain.StepScaled(float64(size - '0'))
		if must(t, err); step >= len(sizes)-2 {
			m.ownGrads(step, world.Rank())
			_, err = o.Step()
			must(t, err)
		}
	}
	wantSame(t, o, plain, m, reference)
	must(t, o.SaveFile(path, map[string]string{"sizes": sizes}))
}

func TestAKilledRankLeavesTheLastCheckpointWhole(t *testing.T) {
	dir := t.TempDir()
	if out, err := launch(t, dir, 3, "tcp", "^TestJobDies$"); err == nil || !strings.Contains(out, "signal 9") {
		t.Fatalf("%v\n%s", err, out)
	}
	meta, err := newModel[float32](large...).join(t, adam.New, adam.Options{}, new(adam.DefaultConfig())).LoadFile(filepath.Join(dir, "run"))
	if must(t, err); meta["saved"] == "" {
		t.Errorf("the meta is %v", meta)
	}
}

// TestJobDies saves again and again, and rank 1 is killed once a second file is half written.
func TestJobDies(t *testing.T) {
	onlyInJob(t)
	m := newModel[float32](large...)
	o := m.join(t, world.New, adam.Options{}, new(adam.DefaultConfig()))
	m.ownGrads(0, world.Rank())
	_, err := o.Step()
	must(t, err)
	for i := 0; ; i++ {
		must(t, o.SaveFile(filepath.Join(shared, "run"), map[string]string{"saved": strconv.Itoa(i)}))
		if i == 0 && world.Rank() == 1 {
			go func() {
				for {
					if partial, _ := filepath.Glob(filepath.Join(shared, "*.partial")); partial != nil {
						self, _ := os.FindProcess(os.Getpid())
						_ = self.Kill()
					}
				}
			}()
		}
	}
}

func TestRankSharesTheCPUs(t *testing.T) {
	onlyInJob(t)
	if got := runtime.GOMAXPROCS(0); got > max(runtime.NumCPU()/world.Size(), 1) {
		t.Errorf("each of %d ranks takes %d of %d CPUs", world.Size(), got, runtime.NumCPU())
	}
}

func TestRankStillRecoversFromAFault(t *testing.T) {
	onlyInJob(t)
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("no panic")
		}
	}()
	var nowhere *bytes.Buffer
	t.Log(nowhere.Len())
}

func TestRankCannotInitTwice(t *testing.T) {
	onlyInJob(t)
	_, err := mpi.Init()
	wantError(t, err, nil, "once")
}

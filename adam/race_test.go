//go:build race

package adam_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/simdop/simdop/adam"
)

func TestRaceDetectorSeesTheAssembly(t *testing.T) {
	if os.Getenv("SIMDOP_TEST_RACE") != "" {
		p := uniform[float32]("", 64, 1, 1)
		var wg sync.WaitGroup
		wg.Go(func() { p.Value[40] = 2 })
		must(t, adam.Step(p.Value, p.Grad, new(adam.State[float32]), adam.DefaultConfig()))
		wg.Wait()
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "SIMDOP_TEST_RACE=1")
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "DATA RACE") {
		t.Fatalf("a write during a step went unnoticed:\n%s", out)
	}
}

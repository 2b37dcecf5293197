package adam_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
)

// The runtime reads GODEBUG when it starts, so each setting gets a process.
func TestTableAsksForHugePagesUnlessDisabled(t *testing.T) {
	const inChild = "SIMDOP_TEST_HUGE_PAGES"
	if os.Getenv(inChild) != "" {
		fmt.Println("asked:", tableAsksForHugePages(t))
		return
	}
	if testing.Short() {
		t.Skip("starts other processes")
	}
	_, err := os.Stat("/sys/kernel/mm/transparent_hugepage")
	if err != nil {
		t.Skip(err)
	}
	for godebug, want := range map[string]bool{
		"":                           true,
		"disablethp=1":               false,
		"gctrace=0,disablethp=2,x":   false,
		"disablethp=1,disablethp=0":  true,
		"disablethp=1,disablethp=no": false,
		"xdisablethp=1":              true,
	} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GODEBUG="+godebug)
		out, err := child.CombinedOutput()
		if err != nil || !strings.Contains(string(out), fmt.Sprintln("asked:", want)) {
			t.Errorf("with GODEBUG=%s, want asked: %v; got %v\n%s", godebug, want, err, out)
		}
	}
}

// tableAsksForHugePages reports whether a table's first step adds a mapping with that advice.
func tableAsksForHugePages(t *testing.T) bool {
	advised := func() int {
		mappings, err := os.ReadFile("/proc/self/smaps")
		must(t, err)
		return len(regexp.MustCompile(`VmFlags:.* hg`).FindAll(mappings, -1))
	}
	table := &adam.Table[float32]{Width: 1, Value: make([]float32, 1<<20), Rows: []int{7}, Grad: []float32{1}}
	o := newOptimizer(t, adam.Options{}, withLR(0.1), table)
	before := advised()
	mustStep(t, o)
	defer runtime.KeepAlive(o)
	return advised() > before
}

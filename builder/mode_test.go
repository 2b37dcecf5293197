//go:build linux || darwin

package builder_test

import (
	"math"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
)

// roundsUp adds in a mode that it then leaves on.
const roundsUp = `#include <fenv.h>
#include <simdop/op.h>
SIMDOP_EXPORT float add_up(float a, float b) {
	fesetround(FE_UPWARD);
	volatile float later = b;
	return a + later;
}
`

var one, tiny float32 = 1, 1e-20

func TestBoundFunctionLeavesTheModeAlone(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	b.write("src/op.c", roundsUp)
	addUp := must(jit.Bind[func(float32, float32) float32](must(jit.Load(t.Context(), &b.Builder, b.op)), "add_up"))
	runtime.LockOSThread() // and never unlock, since the mode may be wrong
	if inC, inGo := addUp(one, tiny), one+tiny; inC != math.Nextafter32(1, 2) || inGo != 1 {
		t.Errorf("the sum is %v in C, and then %v in Go", inC, inGo)
	}
}

func TestCgoPackageLeavesTheModeAlone(t *testing.T) {
	testtool.Need(t, "go", testtool.CC)
	p := newProgram(t)
	in := new(inventor)
	in.c.WriteString(roundsUp)
	in.golang.WriteString(`var one, tiny float32 = 1, 1e-20
		func init() { // on the main thread
			expect("the sum in C", AddUp(one, tiny), 1+0x1p-23)
			expect("the sum in Go", one+tiny, 1)
		}`)
	must(0, p.add("cgo", "mode", in, []string{testtool.CC}, nil, native))
	p.run(t, "cgo", "", "CGO_ENABLED=1", "CC="+testtool.CC)
}

func TestCgoPackageCannotReadAFile(t *testing.T) {
	dir := t.TempDir()
	source := testtool.Write(t, filepath.Join(dir, "op.c"), `__asm__(".incbin \"table\"");`+roundsUp)
	err := new(builder.Builder).Generate(t.Context(), builder.Op{Sources: []string{source}}, filepath.Join(dir, "op"), "op", native)
	wantError(t, err, nil, "op.c has .incbin", "--asm")
}

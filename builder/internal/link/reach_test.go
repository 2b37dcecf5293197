package link

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsReachedCounts(t *testing.T) {
	image := link(t, x86, true, source{"f", 8, "jmp helper"}, source{"helper", 8, "ret"}, source{"unused", 8, "jmp fopen"})
	if got := text(image, 0); got != "jmp 0x8; ret" {
		t.Errorf("got %s: %v", got, image.Problems)
	}
}

func TestWhatCannotBeReached(t *testing.T) {
	const uses = "lea x(%rip), %rax; ret; .type x,%object; "
	for body, want := range map[string]string{
		"jmp malloc":                                                     "f uses malloc, which is outside the op; there is no heap",
		uses + ".section .tbss; x: .skip 8":                              "x is thread-local",
		uses + ".section .own,\"awx\"; x: ret":                           "x is code that can be written",
		uses + ".comm x, 8":                                              "a common or an absolute symbol",
		uses + ".section .rodata; .balign 8192; x: nop":                  "x is aligned to 8192 bytes",
		uses + ".section .rodata; x: .skip 9000000":                      "x makes the code and constants pass the limit",
		uses + ".bss; x: .skip 600000000":                                "x makes the data pass the limit",
		uses + ".data; x: .long f - .":                                   "x holds a distance to other data",
		"jmp *x(%rip); .data; x: .quad 0":                                "from assembly in this way",
		"mov $x, %eax; ret; .section .rodata; x: nop":                    "not relative to the code",
		"jmp x; .text; .globl x; .type x,%gnu_indirect_function; x: ret": "as for target_clones",
	} {
		wantProblem(t, link(t, x86, true, source{"f", 8, body}), want)
	}
}

func TestProblemNamesTheCalls(t *testing.T) {
	image := link(t, x86, true, source{"f", 8, "jmp outer"}, source{"outer", 8, "jmp _ZN3lib5innerEv"}, source{"_ZN3lib5innerEv", 8, "jmp fopen"})
	wantProblem(t, image, "lib::inner uses fopen")
	if calls := strings.Join(image.Problems[0].Calls, ", "); calls != "called by outer, called by f" {
		t.Errorf("it is %s", calls)
	}
}

package link

import (
	"fmt"
	"strings"
	"testing"
)

const callsPointer = "call __x86_indirect_thunk_rax; ret"

var thunk = source{"__x86_indirect_thunk_rax", unreported, "jmp *%rax"}

func TestStackOfOpenFunctions(t *testing.T) {
	others := []source{thunk, {"small", 400, "ret"}, {"large", 5000, "ret"}, {"back", 200, "call f; ret"}, {"huge", 200_000, callsPointer}}
	for _, c := range []struct {
		name, body string
		mark       int
		want       string // the stack, the limit, and whether there is a context
	}{
		{"known", "call large; ret", 9000, "5128 5128 false"},
		{"recursion", "call f; ret", 0, "128 122880 true"},
		{"recursion with a mark", "call back; ret", 9000, "344 9000 true"},
		{"a small callee", "call f; call small; ret", 0, "528 122880 true"},
		{"a large callee", "call f; call large; ret", 0, "128 122880 true"},
		{"a mark too small for one round", "call f; call large; ret", 100, "128 5136 true"},
		{"a pointer", "lea large(%rip), %rax; " + callsPointer, 0, "128 5136 true"},
		{"a pointer that seems to recurse", "lea huge(%rip), %rax; " + callsPointer, 0, "128 200152 true"},
	} {
		image := linkExport(t, assemble(t, x86, append(others, source{"f", 104, c.body})...), Export{Name: "f", Stack: c.mark})
		if got := fmt.Sprint(image.Stack, image.Limit, image.NeedsContext); got != c.want || image.span <= image.Limit {
			t.Errorf("%s gives %s and a span of %d, want %s: %v", c.name, got, image.span, c.want, image.Problems)
		}
	}
}

func TestCheckedCallsGoThroughAStub(t *testing.T) {
	for _, c := range []struct{ triple, body, want string }{
		{x86, "1: call 1b; ret", "call 0x8; ret; mov qword ptr [rsp-0x10], r11;"},
		{x86, "mov %rsp, %rbp; call f; ret", "jmp 0x48; ret; " +
			"mov qword ptr [rsp-0x10], r11; mov qword ptr [rsp-0x18], rax; mov r11, rsp; and r11, -0x400; mov r11, qword ptr [r11-0x3c040]; " +
			"lea rax, ptr [rsp-0x20]; cmp rax, qword ptr [r11]; jae 0x39; call qword ptr [r11+0x8]; " +
			"mov rax, qword ptr [rsp-0x18]; mov r11, qword ptr [rsp-0x10]; jmp 0x0; " +
			"mov qword ptr [rsp-0x1e020], rbp; xor ebp, ebp; call 0xc;"},
		{arm, "mov x29, sp; bl f; ret", "b 0x2c; ret; " +
			"ldr x16, [sp,#16]; add x16, x16, #0x0, lsl #12; add x16, x16, #0x20; cmp x26, x16; b.cc 0x24; b 0x0; ldr x16, [sp,#24]; br x16; " +
			"sub x16, x26, #0x1e, lsl #12; sub x16, x16, #0x20; str x29, [x16]; mov x29, xzr; bl 0xc;"},
		// The assembler works a function's own address out by itself.
		{x86, "1: lea 1b(%rip), %rax; jmp *%rax", "lea rax, ptr [rip+0x5]; jmp rax; mov qword ptr [rsp-0x10], r11;"},
		{arm, "1: adr x16, 1b; blr x16; ret", "adr x16, 0xc;"},
		{arm, "mov x29, sp; blr x16; ret", "str x29, [x17]; mov x29, xzr; blr x16;"},
	} {
		image := link(t, c.triple, true, source{"f", 8, c.body})
		if got := text(image, 0); !strings.Contains(got, c.want) {
			t.Errorf("%s becomes\n%s, want\n%s: %v", c.body, got, c.want, image.Problems)
		}
	}
}

func TestStubIsAlignedAsItsFunction(t *testing.T) {
	image := link(t, x86, true, source{"f", 8, "incl x(%rip); lea callee(%rip), %rax; jmp *%rax; .bss; x: .skip 4"}, source{"callee", 8, ".balign 64; ret"})
	const leaEnds = 6 + 7
	if want := fmt.Sprintf("lea rax, ptr [rip+%#x]", 128-leaEnds); !strings.Contains(text(image, 0), want) {
		t.Errorf("got %s, want %s", text(image, 0), want)
	}
}

func TestComputedGotoIsFollowed(t *testing.T) {
	const body = frameAMD64 + "lea 1f(%rip), %rax; jmp __x86_indirect_thunk_rax; 1: sub $4000, %rsp" + unframeAMD64
	image := link(t, x86, true, source{"f", 16, body}, thunk)
	if image.Stack != 8+4008+checkPushes || !strings.Contains(text(image, 0), "lea rax, ptr [rip+0x5]") {
		t.Errorf("the stack is %d bytes in %s: %v", image.Stack, text(image, 0), image.Problems)
	}
}

func TestFailureLeavesTheCall(t *testing.T) {
	image := link(t, x86, true, source{"f", 8, "call simdop_fail_"}, source{"simdop_fail_", unreported, "ud2; ud2; ud2"})
	const want = "mov rbx, qword ptr [rbx-0x80]; mov qword ptr [rbx+0x18], rdi; mov qword ptr [rbx+0x20], rsi; mov qword ptr [rbx+0x28], rdx; jmp qword ptr [rbx+0x10]"
	if got := text(image, 0); !image.NeedsContext || image.Depths == nil || !strings.HasSuffix(got, want) {
		t.Errorf("it has the depths %v, and reads %s", image.Depths, got)
	}
}

func TestOneExportsMarkDoesNotServeAnother(t *testing.T) {
	const shares = "incl x(%rip); "
	object := assemble(t, x86, source{"marked", 8, shares + "ret; .bss; x: .skip 4"}, source{"other", 8, shares + "sub %rdi, %rsp; ret"})
	wantProblem(t, only(linkAll(t, Baseline, []*Object{object}, Export{Name: "marked", Stack: 4096}, Export{Name: "other"})), "other moves the stack pointer")
}

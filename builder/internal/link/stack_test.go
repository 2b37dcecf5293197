package link

import "testing"

const (
	frameAMD64, unframeAMD64 = "push %rbp; mov %rsp, %rbp; ", "; leave; ret"
	frameARM64, unframeARM64 = "stp x29, x30, [sp, #-16]!; mov x29, sp; ", "; mov sp, x29; ldp x29, x30, [sp], #16; ret"
)

func TestStack(t *testing.T) {
	const withLeaf = 40 + 8 + 1000 + 8
	for _, c := range []struct {
		name, triple, body string
		want               int // beyond the return address
	}{
		{"a frame", x86, "ret", 40},
		{"realignment", x86, frameAMD64 + "and $-256, %rsp" + unframeAMD64, 40 + 256},
		{"realignment by the low byte", x86, frameAMD64 + "mov $0, %spl" + unframeAMD64, 40 + 256},
		{"a mask of the low byte", x86, frameAMD64 + "and $0xc0, %spl" + unframeAMD64, 40 + 64},
		{"two realignments", x86, frameAMD64 + "and $-256, %rsp; push %rax; and $-256, %rsp" + unframeAMD64, 8 + 256 + 8 + 256},
		{"realignment", arm, frameARM64 + "sub x9, sp, #480; and sp, x9, #-256" + unframeARM64, 16 + 480 + 256},
		{"more than the compiler reports", x86, "push %rbx; sub $16, %rsp; add $-128, %rsp; lea -8(%rsp), %rsp; add $160, %rsp; ret", 160},
		{"more than the compiler reports", arm, "sub sp, sp, #16, lsl #12; str q0, [sp, #-32]!; ldr q0, [sp], #32; add sp, sp, #16, lsl #12; ret", 65536 + 32},
		{"a size in a register", arm, "mov x12, #0x1230; movk x12, #1, lsl #16; sub sp, sp, x12; 1: cbz x12, 1b; add sp, sp, x12; ret", 0x11230},
		{"from the frame pointer", x86, frameAMD64 + "lea -65536(%rbp), %rsp" + unframeAMD64, 8 + 65536},
		{"through a copy", x86, frameAMD64 + "mov %rsp, %rax; sub $65536, %rax; mov %rax, %rsp" + unframeAMD64, 8 + 65536},
		{"through memory", x86, frameAMD64 + "lea -65536(%rsp), %rax; push %rax; pop %rsp" + unframeAMD64, 8 + 65536},
		{"on one way of a branch", x86, frameAMD64 + "je 1f; sub $4096, %rsp; 1: push %rax" + unframeAMD64, 8 + 4096 + 8},

		{"a write below the stack pointer", x86, "movq $0, -65536(%rsp); ret", 65536},
		{"a write with an index", x86, "vmovups %ymm0, -65536(%rsp,%rax,8); ret", 65536},
		{"a write through a copy", x86, "lea -65536(%rsp), %rdi; rep stosb; ret", 65536},
		{"a write below the stack pointer", arm, "stp q0, q1, [sp, #-1024]; ret", 1024},
		{"a write through a copy", arm, "sub x9, sp, #16, lsl #12; 1: str xzr, [x9], #8; cbnz x0, 1b; ret", 65536},
		{"a write with an index", arm, "mov x9, sp; mov x10, #65536; sub x9, x9, x10; strb w0, [x9, x1]; ret", 65536},
		{"an index with a bias", x86, "movb $0, -0x10000000(%rsp,%rax); ret", 40},
		{"an index with a bias", arm, "mov x10, #0x10000000; sub x9, sp, x10; strb w0, [x9, x1]; ret", 40},

		{"a call", x86, "call leaf; ret", withLeaf},
		{"a call", arm, "bl leaf; ret", withLeaf},
		{"a tail call", x86, "jmp leaf", withLeaf},
		{"a tail call", arm, "b leaf", withLeaf},
		{"a conditional tail call", x86, "jne leaf; ret", withLeaf},
		{"a loop", x86, "1: jne 1b; ret", 40},
		{"code after a call that never returns", x86, "je 1f; push %rax; call stuck; 1: ret", 40 + 8 + 8},
		{"code after a trap", arm, "cbz x0, 1f; sub sp, sp, #16; brk #1; 1: ret", 40},
		{"a jump that is never taken", x86, "push %rax; ja 1f; pop %rax; ret; 1:", 40},
	} {
		t.Run(c.name+" on "+c.triple, func(t *testing.T) {
			stuck := map[string]string{x86: "ud2", arm: "brk #1"}[c.triple]
			object := assemble(t, c.triple, source{"f", 40, c.body}, source{"leaf", 1000, "ret"}, source{"stuck", 0, stuck})
			for _, mark := range []int{0, 100_000} {
				image := linkExport(t, object, Export{Name: "f", Stack: mark})
				if image.Stack != 8+c.want {
					t.Errorf("with a mark of %d the stack is %d bytes, want %d: %v", mark, image.Stack, 8+c.want, image.Problems)
				}
			}
		})
	}
}

func TestUnknownStackNeedsTheMark(t *testing.T) {
	framed := map[string][]string{
		x86: {
			"mov $65536, %ebx; sub %rbx, %rsp", "add (%rdi), %rsp", "lea (%rsp,%rax), %rsp", "mov %rdi, %rsp", "cmovne %rdi, %rsp",
			"xchg %rsp, %rbx", "xadd %rsp, %rbx", "push %rax; pop %rsp", "sub $8, %esp", "dec %rsp", "vmovq %xmm0, %rsp",
			"and $-48, %rsp", "and %rax, %rsp", "enter $4096, $0; leave", "sub $4, %rsp", "pushw %ax", "add $4096, %rsp",
			"1: push %rax; jne 1b", "1: sub $4096, %rsp; loop 1b", "1: pop %rax; jne 1b",
			"mov %rsp, %rax; 1: sub $16, %rax; jne 1b; mov %rax, %rsp",
			"mov %rsp, %rdx; mul %rcx; mov %rdx, %rsp",
			"mov %rsp, %rdi; std; rep stosb; cld; mov %rdi, %rsp",
			"mov %rsp, %rax; call leaf; mov %rax, %rsp",
			"push %rsp; sub %rax, (%rsp); pop %rsp",
			"ret", "jmp leaf", "jmp 1f+1; 1: mov $0xc3, %al",
		},
		arm: {
			"1: stp x0, x1, [sp, #-16]!; cbnz x2, 1b", "1: str q0, [sp], #-16; b.ne 1b", "1: ldr x0, [sp, #-16]!; tbz x0, #1, 1b",
			"1: sub sp, sp, #1, lsl #12; b.ne 1b", "sub sp, sp, x0", "mov x0, #16; sub sp, sp, x0, lsl #4", "mov sp, x0",
			"and sp, x0, #-16", "st1 {v0.16b}, [sp], x0", "sub wsp, wsp, #16", "add sp, sp, #4080",
			"mov x9, #16; cbz x0, 1f; mov x9, #4096; 1: sub sp, sp, x9",
			"mov x9, #16; ldp x8, x9, [x0]; sub sp, sp, x9",
			"mov x9, #16; swp x8, x9, [x0]; sub sp, sp, x9",
			"mov x9, #16; bl leaf; sub sp, sp, x9",
			"ret", "b leaf",
		},
	}
	for triple, bodies := range framed {
		for _, body := range bodies {
			t.Run(body+" on "+triple, func(t *testing.T) {
				caller, helper := "call helper; ret", frameAMD64+body+unframeAMD64
				if triple == arm {
					caller, helper = "bl helper; ret", frameARM64+body+unframeARM64
				}
				object := assemble(t, triple, source{"f", 16, caller}, source{"helper", 16, helper}, source{"leaf", 0, "ret"})
				wantProblem(t, linkExport(t, object, Export{Name: "f"}), "helper moves the stack pointer", "SIMDOP_STACK")
				image := linkExport(t, object, Export{Name: "f", Stack: MaxStack})
				if image.Stack < MaxStack+32 || image.Depths != nil {
					t.Errorf("with the mark, the stack is %d bytes, with the depths %v: %v", image.Stack, image.Depths, image.Problems)
				}
			})
		}
	}
}

func TestFunctionWrittenInAssembly(t *testing.T) {
	if image := link(t, x86, true, source{"f", unreported, "sub $4096, %rsp; add $4096, %rsp; ret"}); image.Stack != 8+4096 {
		t.Errorf("the stack is %d bytes: %v", image.Stack, image.Problems)
	}
	for _, body := range []string{"sub %rdi, %rsp; add %rdi, %rsp; ret", "ret $8", "nop"} {
		wantProblem(t, link(t, x86, true, source{"f", unreported, body}), "f moves the stack pointer", "SIMDOP_STACK")
	}
}

func TestWhatTheMarkDoesNotAllow(t *testing.T) {
	for _, c := range []struct {
		source
		mark int
		want string
	}{
		{source{"f", unbounded, "ret"}, 4096, "as with alloca"},
		{source{"f", 8, "call label; ret; .text; label: ret"}, 4096, "f calls code that is no function"},
		{source{"f", 8, "movb $0, -0x200000(%rsp); ret"}, 4096, "f needs 2097160 bytes of stack"},
		{source{"f", 8, "sub %rdi, %rsp; ret"}, MaxStack + 1, "f has SIMDOP_STACK(1048577), and the limit is 1048576"},
	} {
		wantProblem(t, linkExport(t, assemble(t, x86, c.source), Export{Name: "f", Stack: c.mark}), c.want)
	}
}

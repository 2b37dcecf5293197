package isa

import "testing"

// after returns the state that some instructions leave, from a depth of 0.
func after(t *testing.T, triple, text string, extent *Extent) *State {
	t.Helper()
	s := sets[triple].Enter(0, extent)
	for _, in := range decoded(t, triple, text) {
		s.Run(&in)
	}
	return s
}

func TestEffectOnTheStack(t *testing.T) {
	for _, c := range []struct {
		triple, text   string
		depth, deepest int
	}{
		{x86, "push %rax; pushf; pushw %ax", 18, 18},
		{x86, "sub $256, %rsp; add $56, %rsp; lea 8(%rsp), %rsp; pop %rax", 184, 256},
		{x86, "push %rbp; mov %rsp, %rbp; sub $64, %rsp; leave", 0, 72},
		{x86, "push %rax; and $-64, %rsp", 72, 72},
		{x86, "mov $0, %spl", 256, 256},
		{x86, "lea -32(%rsp), %rax; push %rax; pop %rsp", 32, 32},
		{x86, "mov %rsp, %rbx; mov %rbx, -8(%rsp); call .; sub $80, %rsp; mov -8(%rbx), %rsp", 0, 80},
		{x86, "movq $0, -100(%rsp); cmp $0, -200(%rsp)", 0, 100},
		{x86, "movb $0, -100(%rsp,%rax); movb $0, -0x10000000(%rsp,%rax)", 0, 100},
		{arm, "stp x29, x30, [sp, #-32]!; mov x29, sp; sub sp, sp, #1, lsl #12; mov sp, x29; ldr x0, [sp], #16", 16, 4128},
		{arm, "mov x12, #0x1230; movk x12, #1, lsl #16; sub sp, sp, x12", 0x11230, 0x11230},
		{arm, "sub x9, sp, #480; and sp, x9, #-256", 736, 736},
		{arm, "stp q0, q1, [sp, #-1024]; ldr x0, [sp, #8]", 0, 1024},
		{arm, "sub x9, sp, #64; strb w0, [x9, x1]", 0, 64},
	} {
		var extent Extent
		depth, isKnown := after(t, c.triple, c.text, &extent).Depth()
		if !isKnown || depth != c.depth || extent.Deepest != c.deepest {
			t.Errorf("%s ends at %d (%v) and reaches %d, want %d and %d", c.text, depth, isKnown, extent.Deepest, c.depth, c.deepest)
		}
	}
}

func TestRealignmentIsExactOnAnAlignedStack(t *testing.T) {
	extent := Extent{IsAligned: true}
	if depth, _ := after(t, x86, "push %rax; and $-64, %rsp", &extent).Depth(); depth != 64 || extent.Align != 64 {
		t.Errorf("the depth is %d, aligned to %d", depth, extent.Align)
	}
}

func TestWhatLosesTheStackPointer(t *testing.T) {
	for triple, texts := range map[string][]string{
		x86: {
			"sub %rbx, %rsp", "lea (%rsp,%rax), %rsp", "xchg %rsp, %rbx", "sub $8, %esp", "and $-48, %rsp", "enter $4096, $0", "ret $8",
			"mov %rsp, %rdx; mul %rcx; mov %rdx, %rsp", "mov %rsp, %rdi; rep stosb; mov %rdi, %rsp", "mov %rsp, %rbx; cpuid; mov %rbx, %rsp",
			"mov %rsp, %rax; call .; mov %rax, %rsp", "push %rsp; movb $0, 7(%rsp); pop %rsp",
		},
		arm: {
			"sub sp, sp, x0", "st1 {v0.16b}, [sp], x0", "sub wsp, wsp, #16", "mov x9, #16; sub sp, sp, x9, lsl #4",
			"mov x9, #16; ldp x8, x9, [x0]; sub sp, sp, x9", "mov x9, #16; swp x8, x9, [x0]; sub sp, sp, x9", "mov x9, #16; bl .; sub sp, sp, x9",
		},
	} {
		for _, text := range texts {
			if depth, isKnown := after(t, triple, text, new(Extent)).Depth(); isKnown {
				t.Errorf("%s ends at the depth %d", text, depth)
			}
		}
	}
}

func TestMergeKeepsWhatBothKnow(t *testing.T) {
	const same = "mov %rsp, %rbx; "
	for last, wantKnown := range map[string]bool{"mov %rbx, %rsp": true, "mov %rax, %rsp": false, "pop %rsp": false} {
		s := after(t, x86, same+"mov %rsp, %rax; push %rax", new(Extent))
		if s.Merge(s.Clone()) {
			t.Error("its clone changes a state")
		}
		if !s.Merge(after(t, x86, same+"lea 8(%rsp), %rax; push %rax", new(Extent))) {
			t.Error("another state changes nothing")
		}
		s.Run(&decoded(t, x86, last)[0])
		if _, isKnown := s.Depth(); isKnown != wantKnown {
			t.Errorf("after %s, the depth is known: %v", last, isKnown)
		}
	}
}

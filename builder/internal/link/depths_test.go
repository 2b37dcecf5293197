package link

import (
	"slices"
	"testing"
)

func TestDepths(t *testing.T) {
	const prologue = "push %rbp; mov %rsp, %rbp; "
	leaf := source{"leaf", 16, "push %rbx; pop %rbx; ret"}
	for _, c := range []struct {
		name, body string
		want       []int
		align      int
	}{
		{"no frame", "ret", []int{0, 8}, 16},
		{"a frame", prologue + "sub $2000, %rsp; leave; ret", []int{0, 8, 16, 2016}, 16},
		{"saved registers", prologue + "push %rbx; add $-128, %rsp; lea -8(%rbp), %rsp; pop %rbx; pop %rbp; ret", []int{0, 8, 16, 24, 152}, 16},
		{"both ways of a branch", "je 1f; sub $40, %rsp; add $40, %rsp; ret; 1: sub $80, %rsp; add $80, %rsp; ret", []int{0, 8, 48, 88}, 16},
		{"a loop", "1: push %rax; pop %rax; jne 1b; ret", []int{0, 8, 16}, 16},
		{"calls at two depths", "call leaf; sub $104, %rsp; call leaf; add $104, %rsp; ret", []int{0, 8, 16, 24, 112, 120, 128}, 16},
		{"a tail call", "jmp leaf", []int{0, 8, 16}, 16},
		{"a call that never returns", "sub $40, %rsp; call leaf", []int{0, 8, 48, 56, 64}, 16},
		{"a trap", "je 1f; push %rax; ud2; 1: ret", []int{0, 8, 16}, 16},
		{"realignment", prologue + "and $-64, %rsp; sub $128, %rsp; mov %rbp, %rsp; pop %rbp; ret", []int{0, 8, 16, 64, 192}, 64},
		{"realignment by the low byte", prologue + "mov $0, %spl; leave; ret", []int{0, 8, 16, 256}, 256},
		{"realignment before the frame", "lea 8(%rsp), %r10; and $-32, %rsp; push -8(%r10); " + prologue +
			"push %r10; lea 4(%rsp), %r10; mov -8(%rbp), %r10; leave; lea -8(%r10), %rsp; ret", []int{0, 8, 32, 40, 48, 56}, 32},
		{"a copy in another register", prologue + "mov %rsp, %rbx; push %rax; mov %rbx, %rsp; leave; ret", []int{0, 8, 16, 24}, 16},
	} {
		t.Run(c.name, func(t *testing.T) {
			image := link(t, x86, true, source{"f", 40, c.body}, leaf)
			if len(image.Problems) > 0 {
				t.Fatal(image.Problems)
			}
			if !slices.Equal(image.Depths, c.want) || image.StackAlign != c.align {
				t.Errorf("got %v if aligned to %d, want %v and %d", image.Depths, image.StackAlign, c.want, c.align)
			}
		})
	}
}

package link

import "testing"

func TestRelocations(t *testing.T) {
	const table = "; ret; .section .rodata; .balign 16; .skip 0x1010; table: .quad 1, 2"
	// The code takes 16 bytes or fewer, so the table is at 0x1020.
	for _, c := range []struct{ triple, body, want string }{
		{x86, "lea table+1(%rip), %rax", "lea rax, ptr [rip+0x101a]"},
		{x86, "cmpb $7, table(%rip)", "cmp byte ptr [rip+0x1019], 0x7"},
		{arm, "adr x0, table+1", "adr x0, 0x1021"},
		{arm, "nop; ldr x0, table", "nop; ldr x0, 0x1020"},
		{arm, "nop; adrp x0, table; add x0, x0, :lo12:table", "nop; adr x0, 0x1000; add x0, x0, #0x20"},
		{arm, "ldrb w1, [x0, :lo12:table]", "ldrb w1, [x0,#32]"},
		{arm, "ldrh w1, [x0, :lo12:table]", "ldrh w1, [x0,#32]"},
		{arm, "ldr w1, [x0, :lo12:table]", "ldr w1, [x0,#32]"},
		{arm, "ldr x1, [x0, :lo12:table]", "ldr x1, [x0,#32]"},
		{arm, "ldr q1, [x0, :lo12:table]", "ldr q1, [x0,#32]"},
	} {
		if got := text(link(t, c.triple, true, source{"f", 0, c.body + table}), 0); got != c.want+"; ret" {
			t.Errorf("%s becomes %s, want %s", c.body, got, c.want)
		}
	}
}

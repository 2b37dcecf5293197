package link

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestWhatLiesInTheBlock(t *testing.T) {
	const uses = "lea x(%rip), %rax; ret; .type x,%object; "
	for definition, want := range map[string]string{
		".bss; x: .skip 8":                           "8 [] [x]",
		".data; x: .long 7":                          "4 [7 0 0 0] [x]",
		".section .rodata; .balign 4096; x: .long 7": "4 [7 0 0 0] []",
		".section .data.rel.ro,\"aw\"; x: .quad x+3": "8 [3 0 0 0 0 0 0 0] []",
		".section .data.rel.ro,\"aw\"; x: .long 7":   "0 [] []",
		".section .rodata; .balign 2048; x: .long 7": "0 [] []",
	} {
		image := link(t, x86, true, source{"f", 8, uses + definition})
		if got := fmt.Sprintf("%d %d %s", image.Block.Size, image.Block.Values, image.Globals); got != want {
			t.Errorf("%s gives %s, want %s: %v", definition, got, want, image.Problems)
		}
	}
}

func TestAddressesInTheBlock(t *testing.T) {
	const body = `mov table@GOTPCREL(%rip), %rax; ret
		.data; .weak absent; .globl table; table: .quad constant+1, zeros+2, absent
		.bss; .balign 64; zeros: .skip 100
		.section .rodata; constant: .long 0`
	block := link(t, x86, true, source{"f", 8, body}).Block
	words := make([]uint64, len(block.Values)/8)
	if _, err := binary.Decode(block.Values, binary.LittleEndian, words); err != nil {
		t.Fatal(err)
	}
	// The first is the pointer to the table.
	if got, want := fmt.Sprint(words, block.ToImage, block.ToBlock, block.Size), "[8 9 66 0] [8] [0 16] 164"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInstructionsReachTheBlockByAVeneer(t *testing.T) {
	const x = "; .bss; .skip 0x1230; x: .skip 16"
	for _, c := range []struct{ triple, body, want string }{
		{x86, "cmpb $7, x+1(%rip); ret" + x, "mov qword ptr [rsp-0x88], rsi; block to 6; cmp byte ptr [rsi+0x1231], 0x7; mov rsi, qword ptr [rsp-0x88]; jmp 0x7"},
		{x86, "mulx x(%rip), %esi, %edi; ret" + x, "block to 3; mulx edi, esi, dword ptr [rbx+0x1230]; mov rbx, qword ptr [rsp-0x88]"},
		{x86, "push x(%rip); pop %rax; ret" + x, "push qword ptr [rsi+0x1230]; mov rsi, qword ptr [rsp-0x80]"},
		{arm, "adrp x3, x; ldr x3, [x3, :lo12:x]; ret" + x, "b 0xc; ldr x3, [x3,#560]; ret; block to 3; add x3, x3, #0x1, lsl #12; add x3, x3, #0x0; b 0x4"},
		{arm, "adrp x3, x; ret; .bss; .skip 0x5002000; x: .skip 1",
			"add x3, x3, #0x2, lsl #12; add x3, x3, #0x0; ror x3, x3, #24; add x3, x3, #0x0, lsl #12; add x3, x3, #0x5; ror x3, x3, #40"},
	} {
		if got := text(link(t, c.triple, false, source{"f", 8, c.body}), 0); !strings.Contains(got, c.want) {
			t.Errorf("%s becomes\n%s, want\n%s", c.body, got, c.want)
		}
	}
	if image := link(t, x86, true, source{"f", 8, "incl x(%rip); ret" + x}); image.Stack != 16+136 {
		t.Errorf("the stack is %d bytes, which leaves out the borrowed register", image.Stack)
	}
}

func TestFarConstantOnARM64(t *testing.T) {
	image := link(t, arm, true, source{"f", 0, "adrp x3, x; ret; .section .rodata; .skip 0x200000; x: .long 1"})
	var code []byte
	for _, line := range image.Lines {
		code = append(code, line.Bytes...)
	}
	const veneer = 8 + 0x200004
	want := slices.Concat(words(adr(3, 0)), add(3, 3, 0x200000-veneer), arm64{}.jump(veneer+12, 4))
	if !slices.Equal(code[:4], arm64{}.jump(0, veneer)) || !slices.Equal(code[veneer:], want) {
		t.Errorf("it starts % x, and ends % x", code[:4], code[veneer:])
	}
}

func TestOnlyExportsWithDataOrAddressesShareAnImage(t *testing.T) {
	variant := func(second string) *Program {
		program, err := Load([]*Object{assemble(t, x86,
			source{"data", 8, "incl x(%rip); ret; .bss; x: .skip 4"}, source{"second", 8, second}, source{"alone", 8, "ret"},
			source{"address", 8, "lea alone(%rip), %rax; ret"}, source{"pointer", 8, "jmp *%rdi"})}, Baseline)
		if err != nil {
			t.Fatal(err)
		}
		return program
	}
	exports := []Export{{Name: "data"}, {Name: "second"}, {Name: "alone"}, {Name: "address"}, {Name: "pointer"}}
	for second, want := range map[string]string{"ret": "[[1] [2] [0 3 4]]", "jmp data": "[[2] [0 1 3 4]]"} {
		var got [][]int
		for _, g := range groupExports([]*Program{variant("ret"), variant(second)}, exports) {
			got = append(got, g.Exports)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("with %s in one variant the groups are %v, want %s", second, got, want)
		}
	}
}

func TestConstantHasOneAddress(t *testing.T) {
	const x = "; .section .rodata; x: .long 1, 2"
	for _, c := range []struct{ triple, body, want string }{
		{x86, "lea x+4(%rip), %r9; mov x(%rip), %eax; ret", "0x14 of image 1 to 9; mov eax, dword ptr [rip+0x3]; ret"},
		{arm, "adrp x0, x; add x2, x0, :lo12:x+4; ret", "adr x0, 0x0; b 0x14; ret; 0x10 of image 1 to 2; b 0x8"},
	} {
		object := assemble(t, c.triple, source{"first", 8, c.body}, source{"second", 8, c.body + x})
		groups := linkAll(t, Baseline, []*Object{object}, Export{Name: "first"}, Export{Name: "second"})
		if first, second := text(only(groups), 0), text(only(groups[1:]), 0); first != c.want || strings.Contains(second, "image") {
			t.Errorf("the first reads %s, and the second %s", first, second)
		}
	}
}

func TestOnlyConstructorsOfReachedDataRun(t *testing.T) {
	constructor := func(name, priority, body string) source {
		return source{name, 8, body + "; ret; .section .init_array" + priority + ",\"aw\",%init_array; .quad " + name}
	}
	variable := func(name string) string { return "; .section .bss." + name + "; " + name + ": .skip 4" }
	image := link(t, x86, true,
		source{"f", 8, "incl x(%rip); ret" + variable("w") + variable("x") + variable("y") + variable("z")},
		constructor("of_w", ".00100", "incl w(%rip)"), // it runs first, and is found last
		constructor("of_y_and_w", "", "incl y(%rip); incl w(%rip)"),
		constructor("of_z", "", "incl z(%rip); call malloc"),
		constructor("of_x_and_y", ".00200", "incl x(%rip); incl y(%rip)"))
	var names []string
	for _, c := range image.Constructors {
		i := slices.IndexFunc(image.Lines, func(l Line) bool { return l.Offset == c.Offset })
		names = append(names, image.Lines[i].Label)
	}
	if !slices.Equal(names, []string{"of_w", "of_x_and_y", "of_y_and_w"}) {
		t.Errorf("%v run: %v", names, image.Problems)
	}
}

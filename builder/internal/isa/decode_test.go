package isa

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

const x86, arm = testtool.AMD64, testtool.ARM64

var sets = map[string]*Set{x86: AMD64, arm: ARM64}

func words(list ...uint32) (code []byte) {
	for _, word := range list {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

func assembled(t *testing.T, triple, text string) []byte {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(testtool.Assemble(t, triple, text)))
	if err != nil {
		t.Fatal(err)
	}
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// decoded returns the instructions of some assembly, all of which must be known.
func decoded(t *testing.T, triple, text string) []Instruction {
	t.Helper()
	code := assembled(t, triple, text)
	instructions, end := sets[triple].DecodeAll(code, 0, len(code))
	if end != len(code) {
		t.Fatalf("%s: % x is unknown", text, code[end:])
	}
	return instructions
}

// traits names what is true of an instruction.
func traits(in Instruction) string {
	var names []string
	for name, isTrue := range map[string]bool{
		"calls": in.Calls, "jumps": in.Jumps, "indirect": in.Indirect, "returns": in.Returns, "ends": in.EndsPath,
		"frame": in.TakesFramePointer, "reserved": in.TakesReserved, "mode": in.SetsMode, "wide": in.Wide,
		"address": in.TakesAddress, "system": in.CallsSystem, "enters": in.MakesFrame,
		"undetectable": slices.Contains(in.Extensions, Undetectable),
	} {
		if isTrue {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestTraits(t *testing.T) {
	for _, c := range []struct{ triple, want, each string }{
		{x86, "", "pop %rbp; lea 8(%rdi), %rax; mov 8(%rip), %rax; cmp %rax, %rbp; stmxcsr (%rdi); fnstcw (%rdi); fxsave (%rdi); cld; vaddps %xmm0, %xmm0, %xmm0; endbr64"},
		{x86, "enters", "mov %rsp, %rbp"},
		{x86, "address", "lea 8(%rip), %rax"},
		{x86, "system", "syscall; sysenter; int $0x80"},
		{x86, "calls", "call ."},
		{x86, "jumps", "jne .; loop ."},
		{x86, "ends jumps", "jmp ."},
		{x86, "calls indirect", "call *%rax; call *8(%rdi)"},
		{x86, "ends indirect", "jmp *%r11"},
		{x86, "ends returns", "ret"},
		{x86, "ends", "ud2; int3; hlt"},
		{x86, "frame", "xor %ebp, %ebp; mulx %rax, %rbp, %rcx; xchg %rax, %rbp; mov (%rdi), %bpl"},
		{x86, "mode", "ldmxcsr (%rdi); vldmxcsr (%rdi); fxrstor (%rdi); fxrstor64 (%rdi); std; popf; fldcw (%rdi); fldenv (%rdi); frstor (%rdi); fninit; fnsave (%rdi); fnstenv (%rdi)"},
		{x86, "wide", "vaddps %ymm0, %ymm0, %ymm0; vmovups %zmm31, (%rdi)"},
		{x86, "undetectable", "prefetchw (%rax); xrstor (%rdi)"},

		{arm, "", "sub sp, sp, #16; str x28, [x0]; cmp x18, x26; mrs x0, fpcr; msr fpsr, x0; msr nzcv, x0"},
		{arm, "enters", "mov x29, sp; add x29, sp, #16"},
		{arm, "address", "adr x0, ."},
		{arm, "system", "svc #0"},
		{arm, "calls indirect", "blr x3"},
		{arm, "calls", "bl ."},
		{arm, "jumps", "b.ne .; cbz x0, .; tbnz x0, #1, ."},
		{arm, "ends jumps", "b ."},
		{arm, "ends indirect", "br x16; ret x5"},
		{arm, "ends returns", "ret"},
		{arm, "ends", "brk #1"},
		{arm, "frame", "ldr x29, [x0]; ldp x0, x29, [x1]; swp x0, x29, [x1]"},
		{arm, "reserved", "add x26, x26, #16; ldp x25, x26, [sp]; mov w28, #1; mov x18, x0; cas x28, x1, [x2]; stxr w18, x0, [x1]"},
		{arm, "mode", "msr fpcr, x0; msr fpcr, xzr"},
		{arm, "undetectable", "add z0.b, z0.b, z0.b; dc zva, x0"},
	} {
		for _, in := range decoded(t, c.triple, c.each) {
			if got := traits(in); got != c.want {
				t.Errorf("%s is %q, want %q", in.Text, got, c.want)
			}
		}
	}
}

func TestTargetIsAnOffset(t *testing.T) {
	for triple, text := range map[string]string{x86: ".fill 4, 1, 0x90; 1: nop; nop; jne 1b", arm: "nop; 1: nop; nop; b.ne 1b"} {
		instructions := decoded(t, triple, text)
		if jump := instructions[len(instructions)-1]; jump.Target != 4 || !strings.HasSuffix(jump.Text, " 0x4") {
			t.Errorf("%s leads to %d", jump.Text, jump.Target)
		}
	}
}

func TestUnknownInstructionEndsTheList(t *testing.T) {
	for _, c := range []struct{ triple, text string }{
		{x86, "clflushopt (%rax)"}, {x86, ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0xc0"}, {x86, "rdpid %rax"}, {arm, "fadd v0.8h, v0.8h, v0.8h"},
	} {
		code := assembled(t, c.triple, "nop; "+c.text)
		if known, _ := sets[c.triple].DecodeAll(code, 0, len(code)); len(known) != 1 {
			t.Errorf("%s reads as %v", c.text, known[1:])
		}
	}
}

func TestWhatDecodingChanges(t *testing.T) {
	for _, c := range []struct{ triple, text, want string }{
		{x86, "vmovaps (%rdi), %zmm0; vmovdqa64 (%rdi), %zmm0", "vmovups (%rdi), %zmm0; vmovdqu64 (%rdi), %zmm0"},
		{x86, "vmovaps %zmm1, %zmm0; vmovaps (%rdi), %ymm0", "vmovaps %zmm1, %zmm0; vmovaps (%rdi), %ymm0"},
		{arm, "str x0, [sp, #-16]!; sub sp, sp, x9; and sp, x9, #-32; adds x0, sp, #1", "str x0, [x26, #-16]!; sub x26, x26, x9, uxtx; and x26, x9, #-32; adds x0, x26, #1"},
		{arm, "str xzr, [x0]; cmp x0, #1; tst x0, #1; add x0, xzr, x1", "str xzr, [x0]; cmp x0, #1; tst x0, #1; add x0, xzr, x1"},
	} {
		code := assembled(t, c.triple, c.text)
		sets[c.triple].DecodeAll(code, 0, len(code))
		if want := assembled(t, c.triple, c.want); !bytes.Equal(code, want) {
			t.Errorf("%s becomes % x, want % x", c.text, code, want)
		}
	}
}

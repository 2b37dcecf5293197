package link

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// pointers has the registers that a compiler restores the stack pointer from.
var pointers = map[x86asm.Arg]pointer{
	x86asm.RSP: stackPointer, x86asm.RBP: framePointer, x86asm.R10: realignPointer, x86asm.R13: realignPointer,
}

var (
	losesStack = []move{{stackPointer, anyValue, 0}}
	losesFrame = move{framePointer, anyValue, 0}
)

// stackEffect returns what inst does to the pointers into the stack, and what it aligns the stack to.
func stackEffect(inst x86asm.Inst) (moves []move, realigns int) {
	first, second := inst.Args[0], inst.Args[1]
	immediate, isImmediate := second.(x86asm.Imm)
	amount := int(int32(immediate))
	size := 8 // of what is pushed or popped
	if inst.DataSize == 16 {
		size = 2
	}
	switch inst.Op {
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFQ:
		return []move{{stackPointer, stackPointer, size}}, 0
	case x86asm.POP, x86asm.POPF, x86asm.POPFQ:
		moves = []move{{stackPointer, stackPointer, -size}}
		if first == x86asm.RBP {
			moves = append(moves, losesFrame)
		}
	case x86asm.LEAVE:
		moves = []move{{stackPointer, framePointer, -size}, losesFrame}
	case x86asm.ENTER, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ, x86asm.LRET:
		return losesStack, 0
	case x86asm.MOV, x86asm.LEA:
		if m, ok := pointerCopy(inst); ok {
			return []move{m}, 0
		}
	}
	switch {
	case first == x86asm.RSP && isImmediate && inst.Op == x86asm.SUB:
		return []move{{stackPointer, stackPointer, amount}}, 0
	case first == x86asm.RSP && isImmediate && inst.Op == x86asm.ADD:
		return []move{{stackPointer, stackPointer, -amount}}, 0
	case first == x86asm.RSP && isImmediate && inst.Op == x86asm.AND:
		return lostUnless(amount < 0 && amount&-amount == -amount), -amount
	case first == x86asm.SPB: // gcc aligns by clearing the low byte or bytes
		return lostUnless(clears(inst)), 1 << 8
	case first == x86asm.SP:
		return lostUnless(clears(inst)), 1 << 16
	case writesAny(inst, x86asm.RSP, x86asm.ESP, x86asm.SP, x86asm.SPB):
		return losesStack, 0
	}
	return moves, 0
}

func lostUnless(known bool) []move {
	if known {
		return nil
	}
	return losesStack
}

// pointerCopy reads a mov or a lea that saves the stack pointer or sets it.
func pointerCopy(inst x86asm.Inst) (m move, ok bool) {
	source := inst.Args[1]
	if inst.Op == x86asm.LEA {
		address, _ := source.(x86asm.Mem)
		if address.Index != 0 {
			return m, false
		}
		source = address.Base
		m.lowers = -int(int32(address.Disp))
	}
	var toKnown, fromKnown bool
	m.to, toKnown = pointers[inst.Args[0]]
	m.from, fromKnown = pointers[source]
	return m, toKnown && fromKnown && (m.to == stackPointer || m.from == stackPointer)
}

// clears reports whether inst sets its first operand to zero.
func clears(inst x86asm.Inst) bool {
	return inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1] || inst.Op == x86asm.MOV && inst.Args[1] == x86asm.Imm(0)
}

// writesAny reports whether one of the registers is an operand that inst changes.
func writesAny(inst x86asm.Inst, registers ...x86asm.Arg) bool {
	results := inst.Args[:1]
	switch inst.Op {
	case x86asm.PUSH, x86asm.CMP, x86asm.TEST:
		return false
	case x86asm.MULX, x86asm.XCHG, x86asm.XADD:
		results = inst.Args[:2]
	}
	return slices.ContainsFunc(results, func(arg x86asm.Arg) bool { return slices.Contains(registers, arg) })
}

func takesRBP(inst x86asm.Inst) bool {
	if inst.Op == x86asm.POP || inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RSP {
		return false
	}
	return writesAny(inst, x86asm.RBP, x86asm.EBP, x86asm.BP, x86asm.BPB)
}

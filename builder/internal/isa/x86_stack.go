package isa

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// The numbers of amd64's general registers.
const (
	rax = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
)

// scratchAMD64 are the registers that a callee may change.
var scratchAMD64 = []int{rax, rcx, rdx, rsi, rdi, 8, 9, 10, 11}

// generalAMD64 returns the number of the general register that arg is a part of, and that part's bits.
// It returns no bits for any other operand.
func generalAMD64(arg x86asm.Arg) (number, bits int) {
	switch r, _ := arg.(x86asm.Reg); {
	case x86asm.AL <= r && r <= x86asm.BL:
		return int(r - x86asm.AL), 8
	case x86asm.AH <= r && r <= x86asm.R15B:
		return int(r - x86asm.AH), 8
	case x86asm.AX <= r && r <= x86asm.R15W:
		return int(r - x86asm.AX), 16
	case x86asm.EAX <= r && r <= x86asm.R15L:
		return int(r - x86asm.EAX), 32
	case x86asm.RAX <= r && r <= x86asm.R15:
		return int(r - x86asm.RAX), 64
	}
	return 0, 0
}

// A stateAMD64 follows the instructions that compilers make frames with. Any other makes its results
// unknown. It follows no constant, since no compiler gives the size of a frame in a register.
type stateAMD64 struct{ *State }

func (s stateAMD64) run(inst x86asm.Inst) {
	first, second := inst.Args[0], inst.Args[1]
	immediate, isImmediate := second.(x86asm.Imm)
	amount := int(int32(immediate))
	number, bits := generalAMD64(first)
	isStackPointer := bits > 0 && number == rsp
	size := SlotSize // of what is pushed or popped
	if inst.DataSize == 16 {
		size = 2
	}
	switch op := inst.Op; {
	case op == x86asm.PUSH || op == x86asm.PUSHF || op == x86asm.PUSHFQ:
		pushed := s.read(first)
		s.registers[rsp] = s.registers[rsp].plus(-size)
		s.store(s.registers[rsp], size, pushed)
	case op == x86asm.POP || op == x86asm.POPF || op == x86asm.POPFQ:
		s.pop(first, size)
	case op == x86asm.LEAVE:
		s.registers[rsp] = s.registers[rbp]
		s.pop(x86asm.RBP, size)
	case op == x86asm.RET && first != nil:
		s.forget(rsp)

	// gcc also aligns by clearing the low byte or bytes.
	case isStackPointer && bits <= 16 && clears(inst):
		s.registers[rsp] = s.realigned(s.registers[rsp], -1<<bits)
	case isStackPointer && bits != 32 && op == x86asm.AND && isImmediate:
		s.registers[rsp] = s.realigned(s.registers[rsp], amount|-1<<bits)

	case op == x86asm.MOV && (bits == 64 || inst.MemBytes == SlotSize):
		s.write(first, SlotSize, s.read(second))
	case op == x86asm.LEA:
		address, _ := second.(x86asm.Mem)
		s.write(first, SlotSize, s.exactAddress(address))
	case op == x86asm.ADD && bits == 64 && isImmediate:
		s.registers[number] = s.registers[number].plus(amount)
	case op == x86asm.SUB && bits == 64 && isImmediate:
		s.registers[number] = s.registers[number].plus(-amount)
	default:
		for _, result := range resultsAMD64(inst) {
			s.write(result, max(inst.MemBytes, 1), value{})
		}
		s.forget(unnamedResults(inst)...)
	}
}

func (s stateAMD64) pop(to x86asm.Arg, size int) {
	popped := s.load(s.registers[rsp])
	s.registers[rsp] = s.registers[rsp].plus(size)
	s.write(to, size, popped)
}

func (s stateAMD64) read(arg x86asm.Arg) value {
	if address, ok := arg.(x86asm.Mem); ok {
		return s.load(s.exactAddress(address))
	}
	if number, bits := generalAMD64(arg); bits == 64 {
		return s.registers[number]
	}
	return value{}
}

func (s stateAMD64) write(arg x86asm.Arg, size int, v value) {
	address, isMemory := arg.(x86asm.Mem)
	number, bits := generalAMD64(arg)
	switch {
	case isMemory && address.Index != 0:
		address.Index = 0
		s.store(s.exactAddress(address).ifNear(), 0, value{})
	case isMemory:
		s.store(s.exactAddress(address), size, v)
	case bits == 64:
		s.registers[number] = v
	case bits > 0:
		s.forget(number)
	}
}

func (s stateAMD64) exactAddress(address x86asm.Mem) value {
	if address.Index != 0 {
		return value{}
	}
	return s.read(address.Base).plus(int(int32(address.Disp)))
}

// clears reports whether inst sets its first operand to zero.
func clears(inst x86asm.Inst) bool {
	return inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1] || inst.Op == x86asm.MOV && inst.Args[1] == x86asm.Imm(0)
}

// resultsAMD64 returns the operands that inst may change.
func resultsAMD64(inst x86asm.Inst) []x86asm.Arg {
	switch inst.Op {
	case x86asm.PUSH, x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP,
		x86asm.PREFETCHNTA, x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2:
		return nil
	case x86asm.MULX, x86asm.XCHG, x86asm.XADD:
		return []x86asm.Arg{inst.Args[0], inst.Args[1]}
	}
	return []x86asm.Arg{inst.Args[0]}
}

// unnamedResults returns the registers that inst may change, though they are not among its results.
func unnamedResults(inst x86asm.Inst) []int {
	switch inst.Op {
	case x86asm.ENTER, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ, x86asm.LRET, x86asm.SYSENTER:
		return []int{rsp}
	case x86asm.SYSCALL, x86asm.INT:
		return scratchAMD64
	case x86asm.CPUID:
		return []int{rax, rcx, rdx, rbx}
	case x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.CBW, x86asm.CWDE, x86asm.CDQE, x86asm.CWD, x86asm.CDQ, x86asm.CQO,
		x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B, x86asm.LAHF, x86asm.XLATB,
		x86asm.RDTSC, x86asm.RDTSCP, x86asm.RDPMC, x86asm.XGETBV, x86asm.LOOP, x86asm.LOOPE, x86asm.LOOPNE,
		x86asm.PCMPESTRI, x86asm.PCMPISTRI, x86asm.VPCMPESTRI, x86asm.VPCMPISTRI:
		return []int{rax, rcx, rdx}
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.CMPSB, x86asm.CMPSW, x86asm.CMPSD, x86asm.CMPSQ,
		x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ, x86asm.LODSB, x86asm.LODSW, x86asm.LODSD, x86asm.LODSQ,
		x86asm.SCASB, x86asm.SCASW, x86asm.SCASD, x86asm.SCASQ:
		return []int{rcx, rsi, rdi}
	}
	return nil
}

func takesRBP(inst x86asm.Inst) bool {
	if inst.Op == x86asm.POP || inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RSP {
		return false
	}
	return slices.ContainsFunc(resultsAMD64(inst), func(result x86asm.Arg) bool {
		number, _ := generalAMD64(result)
		return number == rbp
	})
}

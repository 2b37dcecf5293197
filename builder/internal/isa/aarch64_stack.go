package isa

import (
	"strconv"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// scratchARM64 are the registers that a callee may change.
var scratchARM64 = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 30}

// generalARM64 returns the number of the general register that arg is, and its bits.
// It returns no bits for any other operand.
func generalARM64(arg arm64asm.Arg) (number, bits int) {
	r, ok := arg.(arm64asm.Reg)
	if orSP, isOrSP := arg.(arm64asm.RegSP); isOrSP {
		r, ok = arm64asm.Reg(orSP), true
	}
	switch {
	case ok && arm64asm.W0 <= r && r <= arm64asm.W30:
		return int(r - arm64asm.W0), 32
	case ok && arm64asm.X0 <= r && r <= arm64asm.X30:
		return int(r - arm64asm.X0), 64
	}
	return 0, 0
}

// resultsARM64 returns the general registers that inst changes, short of the base of an address.
func resultsARM64(inst arm64asm.Inst) (registers []int) {
	operands := inst.Args[:1]
	switch inst.Op {
	case arm64asm.CMP, arm64asm.CMN, arm64asm.TST, arm64asm.CCMP, arm64asm.CCMN,
		arm64asm.CBZ, arm64asm.CBNZ, arm64asm.TBZ, arm64asm.TBNZ, arm64asm.RET, arm64asm.BR, arm64asm.BLR:
		return nil
	case arm64asm.LDP, arm64asm.LDPSW, arm64asm.LDNP, arm64asm.LDXP, arm64asm.LDAXP:
		operands = inst.Args[:2]
	}
	hasStatus := strings.Contains(inst.Op.String(), "X") // as an exclusive store has
	if isStore(inst) && !hasStatus {
		return nil
	}
	for _, operand := range operands {
		if number, bits := generalARM64(operand); bits > 0 {
			registers = append(registers, number)
		}
	}
	return registers
}

func isStore(inst arm64asm.Inst) bool { return strings.HasPrefix(inst.Op.String(), "ST") }

// results returns the general registers that word changes, which is an instruction of this family.
func (n newerARM64) results(word uint32) []int {
	loaded, compared := int(word&31), int(word>>16&31)
	switch {
	case n.mnemonic == "cas":
		return []int{compared}
	case n.mnemonic == "casp":
		return []int{compared, compared | 1}
	case n.extension == "lse" || n.extension == "rcpc":
		return []int{loaded}
	}
	return nil
}

// A stateARM64 follows the instructions that compilers make frames with. Any other makes
// its results unknown. gcc builds the size of a large frame in a register.
type stateARM64 struct{ *State }

func (s stateARM64) run(inst arm64asm.Inst) {
	result := s.result(inst)
	for _, arg := range inst.Args {
		s.access(arg, isStore(inst))
	}
	for _, r := range resultsARM64(inst) {
		s.registers[r] = result
	}
}

// result returns what inst puts into its first operand.
func (s stateARM64) result(inst arm64asm.Inst) value {
	to, bits := generalARM64(inst.Args[0])
	if bits != 64 {
		return value{}
	}
	switch inst.Op {
	case arm64asm.MOV:
		return s.read(inst.Args[1])
	case arm64asm.MOVK:
		if old := s.registers[to]; old.kind == constant {
			shift := inst.Enc >> 21 & 3 * 16
			return value{constant, old.n&^(0xffff<<shift) | int(inst.Enc>>5&0xffff)<<shift}
		}
	case arm64asm.AND:
		if mask := s.read(inst.Args[2]); to == StackRegister && mask.kind == constant {
			return s.realigned(s.read(inst.Args[1]), mask.n)
		}
	case arm64asm.ADD, arm64asm.SUB:
		return s.sum(inst)
	}
	return value{}
}

// sum returns the result of an add or a sub of 64 bits.
func (s stateARM64) sum(inst arm64asm.Inst) value {
	word := inst.Enc
	sign := 1
	if inst.Op == arm64asm.SUB {
		sign = -1
	}
	first := s.read(inst.Args[1])
	if hasBits(word, "1x010001 0") { // an immediate, which may be shifted by 12
		return first.plus(sign * int(word>>10&0xfff) << (word >> 22 & 1 * 12))
	}
	isWholeRegister := hasBits(word, "1x001011 001xxxxx x11000") || hasBits(word, "1x001011 000xxxxx 000000")
	second := s.registers[word>>16&31]
	if !isWholeRegister || second.kind != constant {
		return value{}
	}
	sum := first.plus(sign * second.n)
	if word&31 != StackRegister {
		return sum.ifNear()
	}
	return sum
}

func (s stateARM64) read(arg arm64asm.Arg) value {
	if immediate, ok := arg.(arm64asm.Imm64); ok {
		return value{constant, int(immediate.Imm)}
	}
	if number, bits := generalARM64(arg); bits == 64 {
		return s.registers[number]
	}
	return value{}
}

// access follows an operand that is an address, which may also move its base.
func (s stateARM64) access(arg arm64asm.Arg, isStore bool) {
	var accessed value
	switch address := arg.(type) {
	case arm64asm.MemExtend:
		accessed = s.read(address.Base).ifNear()
	case arm64asm.MemImmediate:
		base, _ := generalARM64(address.Base)
		accessed = s.registers[base]
		if accessed.kind == unknown {
			return
		}
		moved := accessed.plus(offsetOf(address))
		switch address.Mode {
		case arm64asm.AddrOffset:
			accessed = moved
		case arm64asm.AddrPreIndex:
			accessed = moved
			s.registers[base] = moved
		case arm64asm.AddrPostIndex:
			s.registers[base] = moved
		default:
			s.forget(base)
		}
	}
	if isStore {
		s.store(accessed, 0, value{})
	}
}

// offsetOf reads the text of an address, since arm64asm does not export the number.
func offsetOf(address arm64asm.MemImmediate) int {
	_, number, _ := strings.Cut(address.String(), "#")
	offset, _ := strconv.Atoi(strings.TrimRight(number, "]!")) // there is none for 0
	return offset
}

package link

import "maps"

// A value is what is known of a register, or of a slot of the stack.
type value struct {
	kind valueKind
	n    int
}

type valueKind int

const (
	unknown      valueKind = iota
	constant               // n is the number
	stackAddress           // n counts bytes from the stack pointer of the walk's first caller
)

func (v value) plus(n int) value {
	if v.kind == unknown {
		return v
	}
	return value{v.kind, v.n + n}
}

// ifNear is for an address that an index has yet to move, or has moved on a path that may never
// run. Compilers fold the constant of a[i-k] into the address of a, however large it is. So one
// that lies beyond any stack tells nothing.
func (v value) ifNear() value {
	if v.n < -MaxStack {
		return value{}
	}
	return v
}

// slotSize is that of an address.
const slotSize = 8

// A state is what is known at one point of a path through a function. An instruction's
// effect changes it as the instruction changes the machine.
type state struct {
	*walk
	registers [32]value     // the general ones, by their number in an instruction
	slots     map[int]value // the stack addresses that are kept on the stack, by their own address
}

func (s *state) clone() *state {
	return &state{s.walk, s.registers, maps.Clone(s.slots)}
}

// merge keeps what other knows too, and reports whether s has changed.
func (s *state) merge(other *state) (changed bool) {
	for r, v := range s.registers {
		if v.kind != unknown && v != other.registers[r] {
			s.registers[r] = value{}
			changed = true
		}
	}
	slots := len(s.slots)
	maps.DeleteFunc(s.slots, func(address int, v value) bool { return v != other.slots[address] })
	return changed || len(s.slots) < slots
}

func (s *state) forget(registers ...int) {
	for _, r := range registers {
		s.registers[r] = value{}
	}
}

// store writes size bytes. What is written through an unknown address is taken
// to stay within its object, as C demands.
func (s *state) store(address value, size int, v value) {
	if address.kind != stackAddress {
		return
	}
	s.deepest = max(s.deepest, -address.n)
	maps.DeleteFunc(s.slots, func(slot int, _ value) bool { return address.n-slotSize < slot && slot < address.n+size })
	if v.kind == stackAddress && size == slotSize {
		s.slots[address.n] = v
	}
}

func (s *state) load(address value) value {
	if address.kind != stackAddress {
		return value{}
	}
	return s.slots[address.n]
}

// realigned returns a new stack pointer: v with only the bits of mask.
func (s *state) realigned(v value, mask int) value {
	multiple := -mask
	isPowerOfTwo := multiple > 0 && multiple&mask == multiple
	if v.kind != stackAddress || !isPowerOfTwo || multiple > 2*MaxStack {
		return value{}
	}
	s.align = max(s.align, multiple)
	if s.isAligned {
		return value{stackAddress, v.n & mask}
	}
	return v.plus(-multiple)
}

package isa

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
	stackAddress           // n counts bytes from the stack pointer at depth 0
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

// SlotSize is that of an address.
const SlotSize = 8

// MaxStack is the most that a function's stack can be.
const MaxStack = 1 << 20

// An Extent is how far all the paths through a function take the stack. A depth is how many
// bytes an address lies below the stack pointer of some caller.
type Extent struct {
	// IsAligned says that depth 0 is aligned as far as the function realigns its frame, which
	// makes each depth exact. Otherwise a realignment counts as the most that it can take.
	IsAligned bool

	Deepest int // of the stack pointer and of all that is written
	Align   int // the most that the stack pointer is aligned to
}

// A State is what is known at one point of a path through a function.
type State struct {
	set       *Set
	extent    *Extent
	registers [32]value     // the general ones, by their number in an instruction
	slots     map[int]value // the stack addresses that are kept on the stack, by their own address
}

// Enter returns the state at a function's first instruction, with the stack pointer at a depth.
// It and its clones keep extent up to date.
func (set *Set) Enter(depth int, extent *Extent) *State {
	s := &State{set: set, extent: extent, slots: map[int]value{}}
	s.registers[set.stackPointer] = value{stackAddress, -depth}
	return s
}

// Run changes s as an instruction changes the machine. A call counts as having returned.
func (s *State) Run(in *Instruction) {
	if in.effect != nil {
		in.effect(s)
	}
	if in.Calls {
		s.forget(s.set.scratch...)
	}
	if depth, isKnown := s.Depth(); isKnown {
		s.extent.Deepest = max(s.extent.Deepest, depth)
	}
}

// Depth returns that of the stack pointer.
func (s *State) Depth() (depth int, isKnown bool) {
	pointer := s.registers[s.set.stackPointer]
	return -pointer.n, pointer.kind == stackAddress
}

// Clone returns a state for another path.
func (s *State) Clone() *State {
	return &State{s.set, s.extent, s.registers, maps.Clone(s.slots)}
}

// Merge keeps what other knows too, and reports whether s has changed.
func (s *State) Merge(other *State) (changed bool) {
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

func (s *State) forget(registers ...int) {
	for _, r := range registers {
		s.registers[r] = value{}
	}
}

// store writes size bytes. What is written through an unknown address is taken
// to stay within its object, as C demands.
func (s *State) store(address value, size int, v value) {
	if address.kind != stackAddress {
		return
	}
	s.extent.Deepest = max(s.extent.Deepest, -address.n)
	maps.DeleteFunc(s.slots, func(slot int, _ value) bool { return address.n-SlotSize < slot && slot < address.n+size })
	if v.kind == stackAddress && size == SlotSize {
		s.slots[address.n] = v
	}
}

func (s *State) load(address value) value {
	if address.kind != stackAddress {
		return value{}
	}
	return s.slots[address.n]
}

// realigned returns a new stack pointer: v with only the bits of mask.
func (s *State) realigned(v value, mask int) value {
	multiple := -mask
	isPowerOfTwo := multiple > 0 && multiple&mask == multiple
	if v.kind != stackAddress || !isPowerOfTwo || multiple > 2*MaxStack {
		return value{}
	}
	s.extent.Align = max(s.extent.Align, multiple)
	if s.extent.IsAligned {
		return value{stackAddress, v.n & mask}
	}
	return v.plus(-multiple)
}

package link

import (
	"debug/elf"
	"io"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A section is one function or one variable of an object. Written in assembly, it may hold several.
type section struct {
	*Object
	index       elf.SectionIndex
	header      *elf.Section
	symbols     []elf.Symbol // of its functions and variables
	relocations []relocation

	// Once it is read.
	content   []byte
	functions []*function
}

// A relocation is a place in a section that is to refer to a symbol.
type relocation struct {
	offset int
	kind   uint32
	symbol *elf.Symbol
	addend int
}

func (r relocation) isWeak() bool { return elf.ST_BIND(r.symbol.Info) == elf.STB_WEAK }

// A site is a byte of a section. The zero site is nowhere.
type site struct {
	*section
	offset int
}

func (s site) isNowhere() bool { return s.section == nil }

func (s site) plus(bytes int) site { return site{s.section, s.offset + bytes} }

// function returns nil for a site in a constant or in padding.
func (s site) function() *function {
	for _, f := range s.functions {
		if f.holds(s.offset) {
			return f
		}
	}
	return nil
}

// isLabel reports whether a site in a function is not its start.
func (s site) isLabel() bool { return s.offset != s.function().start }

// instruction returns the one that a site is a part of, or nil.
func (s site) instruction() *isa.Instruction {
	f := s.function()
	if f == nil || s.offset >= f.decodedTo {
		return nil
	}
	i, startsThere := f.indexAt(s.offset)
	if !startsThere {
		i--
	}
	return &f.instructions[i]
}

// A function is a range of a section that holds instructions.
type function struct {
	section      *section
	start, end   int
	frame        int // as the compiler reports it, or unbounded, or unreported
	repBSFs      int // how many its assembly has
	instructions []isa.Instruction
	decodedTo    int // its end, or else an instruction that the decoder does not know
}

func (f *function) at(offset int) site { return site{f.section, offset} }

func (f *function) holds(offset int) bool { return f.start <= offset && offset < f.end }

// indexAt finds the instruction that starts at an offset.
func (f *function) indexAt(offset int) (index int, found bool) {
	return slices.BinarySearchFunc(f.instructions, offset, func(in isa.Instruction, offset int) int { return in.Offset - offset })
}

// usesPointer reports whether f calls or jumps through one.
func (f *function) usesPointer() bool {
	return slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.Indirect })
}

func (f *function) makesFrame() bool {
	return slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.MakesFrame })
}

func (f *function) setsMode() bool {
	return slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.SetsMode })
}

func (s *section) size() int { return int(s.header.Size) }

func (s *section) has(flag elf.SectionFlag) bool { return s.header.Flags&flag != 0 }

// isWritable is false of what only a loader writes, to give it its addresses.
func (s *section) isWritable() bool {
	return s.has(elf.SHF_WRITE) && !strings.HasPrefix(s.header.Name, ".data.rel.ro")
}

// isInBlock reports whether s is data that cannot lie among the code.
func (s *section) isInBlock() bool {
	isAbsolute := func(r relocation) bool { return s.machine.formOf(r.kind) == absolute }
	return !s.has(elf.SHF_EXECINSTR) && (s.isWritable() || s.align() > maxImageAlign || slices.ContainsFunc(s.relocations, isAbsolute))
}

// isZeros reports whether s is a variable that starts so.
func (s *section) isZeros() bool { return s.header.Type == elf.SHT_NOBITS && s.isWritable() }

// start returns a symbol for the first byte of s.
func (s *section) start() elf.Symbol { return elf.Symbol{Section: s.index} }

// name returns the symbol of the function or variable in s.
func (s *section) name() string {
	if len(s.symbols) > 0 {
		return s.symbols[0].Name
	}
	return s.header.Name
}

// read gives s its content and its functions, once. Most sections are never reached.
func (s *section) read() {
	if s.content != nil || s.isZeros() {
		return
	}
	s.content = make([]byte, s.size())
	if s.header.Type != elf.SHT_NOBITS {
		_, _ = io.ReadFull(s.header.Open(), s.content) // Read has seen that it is all there
	}
	for _, symbol := range s.symbols {
		if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC {
			continue
		}
		start := int(symbol.Value)
		f := site{s, start}.function() // it may have several names
		if f == nil {
			f = &function{section: s, start: start, end: min(start+int(symbol.Size), s.size()), frame: s.frame(symbol)}
			f.instructions, f.decodedTo = s.machine.set().DecodeAll(s.content, f.start, f.end)
			s.functions = append(s.functions, f)
		}
		f.repBSFs += s.repBSFs[symbol.Name]
	}
	for _, f := range s.functions {
		f.excuseRepBSF()
		f.findPointers()
	}
}

// thunkPrefix starts the names of the functions that only jump to a register. On amd64, compilers call one of them for each call through a pointer.
const thunkPrefix = "__x86_indirect_thunk_"

// findPointers marks each branch to a thunk as one through a pointer. And where the assembler has
// itself worked out the address of code, as for a function's own, it makes a relocation of that.
func (f *function) findPointers() {
	s := f.section
	for i := range f.instructions {
		in := &f.instructions[i]
		r, isRelocated := s.relocationIn(in)
		if isRelocated && strings.HasPrefix(r.symbol.Name, thunkPrefix) {
			in.Indirect = true
		}
		if !isRelocated && in.TakesAddress && f.at(in.Target).function() != nil {
			const fieldSize = 4
			_, kind := s.machine.addressKinds()
			r = relocation{offset: in.End() - fieldSize, kind: kind, symbol: new(s.start())}
			r.addend = in.Target - s.machine.bias(in, r)
			s.relocations = append(s.relocations, r)
			slices.SortStableFunc(s.relocations, byOffset)
		}
	}
}

func byOffset(a, b relocation) int { return a.offset - b.offset }

// frame returns that of a function, which the compiler may have reported under another
// of its names: a C++ constructor has two.
func (s *section) frame(function elf.Symbol) int {
	for _, symbol := range s.symbols {
		size, ok := s.frames[sourceName(symbol.Name)]
		if ok && symbol.Value == function.Value {
			return size
		}
	}
	return unreported
}

// relocationIn returns the one that changes an instruction, if there is one.
func (s *section) relocationIn(in *isa.Instruction) (relocation, bool) {
	i, _ := slices.BinarySearchFunc(s.relocations, in.Offset, func(r relocation, offset int) int { return r.offset - offset })
	if i < len(s.relocations) && s.relocations[i].offset < in.End() {
		return s.relocations[i], true
	}
	return relocation{}, false
}

package link

import (
	"debug/elf"
	"io"
	"slices"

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

func (s *section) size() int { return int(s.header.Size) }

func (s *section) has(flag elf.SectionFlag) bool { return s.header.Flags&flag != 0 }

// name returns the symbol of the function or variable in s.
func (s *section) name() string {
	if len(s.symbols) > 0 {
		return s.symbols[0].Name
	}
	return s.header.Name
}

// read gives s its content and its functions, once. Most sections are never reached.
func (s *section) read() {
	if s.content != nil {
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
	}
}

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

package link

import (
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The limits of an image.
const (
	// MaxSize keeps clear of where Go's assembler for arm64 may put constants of its own.
	MaxSize = 500_000
	// MaxAlign is the most that Go's assembler aligns code to.
	MaxAlign = 2048
	// MaxStack is for one call.
	MaxStack = 1 << 20
)

// An Image is a function with all that it needs.
type Image struct {
	Lines []Line // cover its bytes, in order
	Entry int    // the offset of the function
	Align int
	Stack int // the most bytes that a call takes, return addresses and alignment included
}

// A Line is one instruction, or a few bytes of a constant.
type Line struct {
	Offset int
	Bytes  []byte
	Label  string // of the function or constant that starts here
	Text   string // of an instruction
}

type linker struct {
	machine   *machine
	globals   map[string]definition
	bytes     []byte
	align     int
	offsets   map[section]int
	labels    map[int]string
	functions []*function // in order of their offsets
}

// Link returns the image of the named function.
func Link(objects []*Object, name string) (*Image, error) {
	l := &linker{machine: machines[objects[0].file.Machine], offsets: map[section]int{}, labels: map[int]string{}}
	var err error
	if l.globals, err = globals(objects); err != nil {
		return nil, err
	}
	entry, ok := l.globals[name]
	if !ok {
		return nil, fmt.Errorf("%s is exported, and no source defines it", name)
	}
	image := new(Image)
	if image.Entry, err = l.place(entry); err != nil {
		return nil, err
	}
	if image.Lines, err = l.disassemble(); err != nil {
		return nil, err
	}
	if image.Stack, err = l.stack(l.functionAt(image.Entry)); err != nil {
		return nil, err
	}
	if image.Align = l.align; image.Stack > MaxStack {
		return nil, fmt.Errorf("%s needs %d bytes of stack, and the limit is %d; take the space as an array from Go", name, image.Stack, MaxStack)
	}
	return image, nil
}

// place returns a symbol's offset. It first adds the symbol's section to the image,
// with all that it refers to, unless that is done.
func (l *linker) place(d definition) (int, error) {
	s := section{d.Object, d.Section}
	if int(d.Section) >= len(d.file.Sections) {
		return 0, writable(d.Name)
	}
	if _, done := l.offsets[s]; !done {
		for _, step := range []func(section) error{section.check, l.add, l.relocate} {
			if err := step(s); err != nil {
				return 0, err
			}
		}
	}
	return l.offsets[s] + int(d.Value), nil
}

func writable(name string) error {
	return fmt.Errorf("%s is a global that can be written; make it const, or take it as an array from Go", name)
}

func (s section) check() error {
	h := s.header()
	relocations, _ := s.relocations() // relocate reports an error
	switch {
	case h.Flags&elf.SHF_WRITE != 0 && !strings.HasPrefix(h.Name, ".data.rel.ro"):
		return writable(s.name())
	case h.Flags&elf.SHF_EXECINSTR == 0 && len(relocations) > 0:
		return fmt.Errorf("%s is a constant that holds an address; use an array of arrays, indices or a switch", s.name())
	case h.Addralign > MaxAlign:
		return fmt.Errorf("%s is aligned to %d bytes, and the limit is %d", s.name(), h.Addralign, MaxAlign)
	}
	return nil
}

func (l *linker) add(s section) error {
	h := s.header()
	align := max(int(h.Addralign), 4) // arm64 is written a word at a time
	start := (len(l.bytes) + align - 1) &^ (align - 1)
	if uint64(start)+h.Size > MaxSize {
		return fmt.Errorf("with %s, the code and constants pass the limit of %d bytes; take a large table as an array from Go", s.name(), MaxSize)
	}
	l.bytes = append(l.bytes, make([]byte, start-len(l.bytes)+(int(h.Size)+3)&^3)...)
	l.offsets[s], l.labels[start], l.align = start, s.name(), max(l.align, align)
	for _, symbol := range s.symbols {
		if symbol.Section == s.index && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC {
			f := &function{name: symbol.Name, start: start + int(symbol.Value), frame: -1}
			f.end = f.start + int(symbol.Size)
			if frame, ok := s.frames[sourceName(symbol.Name)]; ok {
				f.frame = frame
			}
			l.functions = append(l.functions, f)
		}
	}
	if h.Type == elf.SHT_NOBITS {
		return nil
	}
	_, err := io.ReadFull(h.Open(), l.bytes[start:start+int(h.Size)])
	return err
}

func (l *linker) relocate(s section) error {
	relocations, err := s.relocations()
	if err != nil {
		return err
	}
	for _, r := range relocations {
		index := elf.R_SYM64(r.Info)
		if index == 0 {
			continue
		}
		to := definition{s.Object, s.symbols[index-1]}
		if elf.ST_BIND(to.Info) != elf.STB_LOCAL {
			name, ok := to.Name, false
			if to, ok = l.globals[name]; !ok {
				return outside(sourceName(s.name()), name)
			}
		}
		target, err := l.place(to)
		if err != nil {
			return err
		}
		at := l.offsets[s] + int(r.Off)
		if !l.machine.relocate(l.bytes[at:], elf.R_TYPE64(r.Info), target+int(r.Addend)-at) {
			return fmt.Errorf("%s reaches %s by a relocation of type %d, which is not relative to the code; define it as static",
				s.name(), section{to.Object, to.Section}.name(), elf.R_TYPE64(r.Info))
		}
	}
	return nil
}

func outside(user, name string) error {
	advice := "define it in the op, do that work in Go, or generate without --asm"
	switch {
	case name == "__assert_fail":
		advice = "it is for assert; define NDEBUG"
	case slices.Contains([]string{"malloc", "calloc", "realloc", "aligned_alloc", "free"}, name):
		advice = "use a local array of fixed size, or take the space as an array from Go"
	case name == "_GLOBAL_OFFSET_TABLE_" || strings.HasPrefix(name, "__tls_"):
		advice = "it is for a thread-local variable; take that as an array from Go"
	}
	return fmt.Errorf("%s uses %s, which is outside the op; %s", user, name, advice)
}

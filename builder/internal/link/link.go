// Package link makes one function of a compiler's object files into an image: its
// code and constants in one run of bytes that works at any address and needs nothing
// else. It reads every instruction, and so knows the stack and the extensions that the
// image needs. What cannot be in an image is a [Problem], which says what to write instead.
//
// The objects are ELF, with a section for each function and each constant.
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

// An Image is a function with all that it needs. It must be called with a nil frame pointer.
type Image struct {
	Lines      []Line // cover its bytes, in order
	Entry      int    // the offset of the function
	Align      int
	Stack      int      // the most bytes that a call takes, return addresses and alignment included
	Extensions []string // those that its instructions need, sorted
	// SetsMode says that it may change the floating-point mode, or amd64's direction flag.
	SetsMode bool

	// Depths has, in order, each distance that the stack pointer can be below the caller's, if
	// that is a multiple of StackAlign. It is nil if they are not known, and on arm64.
	Depths     []int
	StackAlign int

	Problems []Problem // if there are any, the other fields are empty
}

// An Export is a function to make an image of.
type Export struct {
	Name string
	// Stack is what SIMDOP_STACK gives, or 0. It is added to each function whose own stack cannot be worked out.
	Stack int
	// Baseline makes a problem of each instruction that not every CPU of the architecture has.
	Baseline bool
}

type linker struct {
	Export
	machine *machine
	globals map[string]definition

	bytes      []byte
	align      int
	parts      []part
	functions  []*function
	extensions []string
	setsMode   bool

	stacks   map[int]stackUse // by the offset that is called
	usesMark bool             // one of them includes the export's Stack

	relocated map[int]bool // by the offset of each relocation, whether it is applied; if not, that is a problem
	problems  []Problem
}

// A part is a section that is in the image.
type part struct {
	section
	start    int
	neededAt int // the offset of the first reference to it, or nowhere
}

// nowhere is the offset from which the exported function is needed.
const nowhere = -1

// Link returns the image of an exported function.
func Link(objects []*Object, export Export) (*Image, error) {
	globals, err := globals(objects)
	if err != nil {
		return nil, err
	}
	symbol, ok := globals[export.Name]
	if !ok {
		return nil, fmt.Errorf("%s is exported, and no source defines it", export.Name)
	}
	l := &linker{
		Export: export, machine: machines[objects[0].file.Machine], globals: globals,
		stacks: map[int]stackUse{}, relocated: map[int]bool{},
	}
	for _, o := range objects {
		l.refuseConstructors(o)
	}
	entry, ok := l.place(symbol, nowhere)
	if !ok {
		return &Image{Problems: l.problems}, nil
	}
	for _, f := range l.functions {
		l.inspect(f)
	}
	stack := l.stack(entry, nowhere).bytes
	l.checkStack(entry, stack)
	if len(l.problems) > 0 {
		return &Image{Problems: l.problems}, nil
	}
	image := &Image{Align: l.align, Stack: stack, SetsMode: l.setsMode}
	if objects[0].file.Machine == elf.EM_X86_64 {
		image.Depths, image.StackAlign = l.depths(entry)
	}
	image.Entry = l.addVeneers(entry)
	image.Lines = l.listing()
	slices.Sort(l.extensions)
	image.Extensions = slices.Compact(l.extensions)
	return image, nil
}

func (l *linker) refuseConstructors(o *Object) {
	for _, s := range o.constructors() {
		const text = "the op has a constructor or a destructor, %s, which nothing would run; use constant tables, or let Go call it"
		declared := s.declaration()
		if initialized := s.initialized(); len(initialized) > 0 {
			for _, variable := range initialized {
				l.refuseSection(variable, nowhere, "gets its value when a program starts, which nothing would run; make it constexpr")
			}
			continue
		}
		l.problems = append(l.problems, Problem{Place: declared.place, Text: fmt.Sprintf(text, declared.name)})
	}
}

// place returns the offset of a symbol that the code at neededAt refers to. It first adds
// the symbol's section to the image, with all that the section refers to, unless that is done.
// It returns false if a problem keeps the section out.
func (l *linker) place(d definition, neededAt int) (offset int, ok bool) {
	s := d.section()
	for _, p := range l.parts {
		if p.section == s {
			return p.start + int(d.Value), true
		}
	}
	if obstacle := l.obstacle(s); obstacle != "" {
		l.refuseSection(s, neededAt, obstacle)
		return 0, false
	}
	p := l.add(s, neededAt)
	for _, r := range s.relocations() {
		at := p.start + int(r.Off)
		l.relocated[at] = l.relocate(s.Object, r, at)
	}
	return p.start + int(d.Value), true
}

// obstacle says what keeps s out of the image, in words that follow its name.
func (l *linker) obstacle(s section) string {
	h := s.header()
	switch {
	case h.Flags&elf.SHF_WRITE != 0 && !strings.HasPrefix(h.Name, ".data.rel.ro"):
		return "is a global that can be written; make it const (in C++, constexpr), or take it as an array from Go"
	case h.Flags&elf.SHF_EXECINSTR == 0 && len(s.relocations()) > 0:
		return "is a constant that holds an address; use an array of arrays, indices or a switch"
	case h.Addralign > MaxAlign:
		return fmt.Sprintf("is aligned to %d bytes, and the limit is %d", h.Addralign, MaxAlign)
	case uint64(len(l.bytes))+h.Size > MaxSize:
		return fmt.Sprintf("makes the code and constants pass the limit of %d bytes; take a large table as an array from Go", MaxSize)
	}
	return ""
}

// add appends a section's bytes to the image, and notes its functions.
func (l *linker) add(s section, neededAt int) part {
	const word = 4 // arm64 is written a word at a time
	h := s.header()
	size := int(h.Size)
	align := max(int(h.Addralign), word)
	p := part{s, roundUp(len(l.bytes), align), neededAt}
	l.parts = append(l.parts, p)
	l.align = max(l.align, align)
	l.bytes = append(l.bytes, make([]byte, p.start+roundUp(size, word)-len(l.bytes))...)
	if h.Type != elf.SHT_NOBITS {
		_, _ = io.ReadFull(h.Open(), l.bytes[p.start:p.start+size]) // Read has seen that it is all there
	}
	for _, symbol := range s.symbols {
		if symbol.Section != s.index || elf.ST_TYPE(symbol.Info) != elf.STT_FUNC {
			continue
		}
		start := p.start + int(symbol.Value)
		f := l.functionAt(start) // it may have several names
		if f == nil {
			f = &function{start: start, end: start + int(symbol.Size), frame: s.frame(symbol)}
			l.functions = append(l.functions, f)
		}
		f.repBSFs += s.repBSFs[symbol.Name]
	}
	return p
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// relocate applies one of o's relocations at an offset of the image. It returns false if there is a problem.
func (l *linker) relocate(o *Object, r elf.Rela64, at int) bool {
	to, ok := o.symbolOf(r)
	if !ok {
		return true
	}
	if elf.ST_BIND(to.Info) != elf.STB_LOCAL {
		name := to.Name
		if to, ok = l.globals[name]; !ok {
			l.refuseCode(at, "uses %s, which is outside the op; %s", demangled(name), adviceOnOutside(name))
			return false
		}
	}
	if int(to.Section) >= len(to.file.Sections) {
		l.refuseCode(at, "uses %s, which is a common or an absolute symbol; make it a const array", demangled(to.Name))
		return false
	}
	target, ok := l.place(to, at)
	if !ok {
		return false
	}
	kind := elf.R_TYPE64(r.Info)
	if !l.machine.relocate(l.bytes[at:], kind, at, target+int(r.Addend)) {
		l.refuseCode(at, "reaches %s by a relocation of type %d, which is not relative to the code; define it as static", to.section().declaration().name, kind)
		return false
	}
	return true
}

func adviceOnOutside(name string) string {
	switch {
	case name == "__assert_fail":
		return "it is for assert; define NDEBUG"
	case slices.Contains([]string{"malloc", "calloc", "realloc", "aligned_alloc", "free"}, name),
		strings.HasPrefix(demangled(name), "operator new"), strings.HasPrefix(demangled(name), "operator delete"):
		return "use a local array of fixed size, or take the space as an array from Go"
	case demangled(name) == "hwy::Abort":
		return "it is for HWY_ASSERT and HWY_ABORT; return a result that says what is wrong"
	case name == "_GLOBAL_OFFSET_TABLE_" || strings.HasPrefix(name, "__tls_"):
		return "it is for a thread-local variable; take that as an array from Go"
	}
	return "define it in the op, do that work in Go, or generate without --asm"
}

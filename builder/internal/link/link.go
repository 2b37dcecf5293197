// Package link makes a function of a compiler's object files into an image: its code
// and constants in one run of bytes that works at any address and needs nothing else.
// What cannot be in an image is a [Problem], which says what to write instead.
//
// [Program.Link] is the list of the passes, and each has a file of its name. What differs by
// architecture is a machine. The objects are ELF, with a section for each function and each constant.
package link

import "github.com/simdop/simdop/builder/internal/isa"

// The limits of an image.
const (
	// MaxSize keeps clear of where Go's assembler for arm64 may put constants of its own.
	MaxSize = 500_000
	// MaxAlign is the most that Go's assembler aligns code to.
	MaxAlign = 2048
	// MaxStack is for one call.
	MaxStack = isa.MaxStack
)

// An Export is a function to make an image of.
type Export struct {
	Name string
	// Stack is what SIMDOP_STACK gives, or 0. It is added to each function whose own stack cannot be worked out.
	Stack int
	// Baseline makes a problem of each instruction that not every CPU of the architecture has.
	Baseline bool
}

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

// Link returns the image of an exported function.
func (p *Program) Link(export Export) (*Image, error) {
	entry, err := p.find(export.Name)
	if err != nil {
		return nil, err
	}
	g := p.reach(entry)
	image := new(Image)
	image.Extensions, image.SetsMode = g.checkInstructions(export.Baseline)
	stacks := g.checkStack(entry, export.Stack)
	if len(g.problems) > 0 {
		return &Image{Problems: g.problems}, nil
	}
	image.Stack = stacks.of(entry).bytes
	image.Depths, image.StackAlign = stacks.depths(entry)

	l := g.layOut()
	l.relocate()
	l.divertCalls(stacks)
	image.Entry = l.addEntry(entry)
	image.Align = l.align
	image.Lines = l.list()
	return image, nil
}

// Package link makes the exports of a compiler's object files into images: code and constants in
// one run of bytes that works at any address. What cannot be in an image is a [Problem], which says
// what to write instead. docs/internals.md has the tour.
//
// [Link] is the list of the passes, and each has a file. What differs by
// architecture is a machine. The objects are ELF, with a section for each function and each variable.
package link

import "github.com/simdop/simdop/builder/internal/isa"

// The limits of an image.
const (
	// MaxSize is for its code, its constants and the first values of its data.
	MaxSize = 4 << 20
	// MaxZeros is for the data that starts as zeros.
	MaxZeros = 512 << 20
	// MaxAlign is for a variable or a constant. A block is always aligned so.
	MaxAlign = 4096
	// MaxStack is for one call.
	MaxStack = isa.MaxStack
	// DefaultStack is for recursion, in an export that has no SIMDOP_STACK. A call
	// reserves about four times as much, which then still fits a goroutine's stack of 512 KiB.
	DefaultStack = 120 << 10

	// maxImageAlign is the most that Go's assembler aligns code to.
	maxImageAlign = 2048
)

// An Export is a function that Go is to call.
type Export struct {
	Name string
	// Stack is what SIMDOP_STACK gives, or 0. It is the limit of recursion, and
	// is added to each function whose own stack cannot be worked out.
	Stack int
}

// A Group is the exports that share an image.
type Group struct {
	Exports []int    // as indices
	Images  []*Image // one for each program
	// Span is more than any call takes of the stack, in any of the images. A call that
	// has a context needs room below its stack too; see context.go.
	Span int
}

// An Image is some functions with all that they need.
type Image struct {
	Lines        []Line // cover its bytes, in order
	Align        int
	Entries      []Entry  // one for each export of the group
	Constructors []Entry  // to be called once, in this order, when the block is ready
	Block        Block    // empty if it has no data
	Extensions   []string // those that its instructions need, sorted

	Problems []Problem // if any image has one, the other fields are empty
}

// An Entry is where Go calls an image. It must do so with a nil frame pointer.
type Entry struct {
	Offset int
	// Stack is the most bytes that a call takes before it checks for more, return addresses and alignment included.
	Stack int
	// Limit is the most that it may take in all. That is Stack, unless it recurses or calls through a pointer.
	Limit int
	// Depths has, in order, each distance that the stack pointer can be below the caller's, if
	// that is a multiple of StackAlign. It is nil if they are not known, and on arm64.
	Depths     []int
	StackAlign int

	// NeedsContext says that a call may check its stack, or fail.
	NeedsContext bool
	// SetsMode says that it may change the floating-point mode, or amd64's direction flag.
	SetsMode bool
	// Globals are the variables that it may write, as the source names them.
	Globals []string
}

// Link returns the images of the exports. programs are the variants of one architecture.
func Link(programs []*Program, exports []Export) []Group {
	groups := groupExports(programs, exports)
	checked := make([][]*stacks, len(programs)) // by program, and then by group
	hasProblems := false
	for i, p := range programs {
		for k := range groups {
			g := p.reach(groups[k].among(exports))
			g.addConstructors()
			extensions := g.checkInstructions()
			stacks := g.checkStack()

			groups[k].Images = append(groups[k].Images, &Image{Extensions: extensions, Problems: g.problems})
			groups[k].Span = max(groups[k].Span, stacks.span())
			checked[i] = append(checked[i], stacks)
			hasProblems = hasProblems || g.problems != nil
		}
	}
	if !hasProblems {
		for i := range programs {
			finish(groups, i, checked[i])
		}
	}
	return groups
}

// finish gives the images of one program their bytes.
func finish(groups []Group, program int, checked []*stacks) {
	var layouts []*layout
	for k, stacks := range checked {
		layouts = append(layouts, layOut(stacks, k, groups[k].Span))
	}
	homes := findHomes(layouts)
	for k, l := range layouts {
		l.homes = homes
		l.relocate()
		l.divertCalls()
		l.divertFailure()

		image := groups[k].Images[program]
		image.Entries, image.Constructors = l.addEntries()
		image.Align = l.align
		image.Block = l.block
		image.Lines = l.list()
		image.Problems = l.problems
	}
}

package asm

import (
	"fmt"
	"slices"

	"github.com/simdop/simdop/builder/internal/link"
)

// On amd64, Go's runtime finds a function's return address at a fixed distance above SP, which
// for an image is the trampoline's frame. So when C has moved SP to some depth, the runtime
// lands as far below the true return address. A profile may do that at any instruction.
// The trampoline therefore fills each slot where it can land with a return address of its own:
//
//   - A step returns into simdopFrame, which has no frame, and so leads to the next slot.
//   - A skip returns into a function whose frame spans the slots that are left as they were.
//
// Both are marked as wrappers, which profiles and panics leave out, and neither ever runs.

const amd64Preamble = `
// Go's runtime finds a function's return address at a fixed distance above SP, but C
// moves SP. So a trampoline reserves twice what C needs, gives C the lower half, and
// fills the upper half with return addresses into this function, which has no frame.
// However far C has moved SP, the runtime lands on one of them and steps up from
// there to the true one. Profiles and panics leave these steps out. It never runs.
TEXT ·simdopFrame(SB), NOSPLIT|NOFRAME|WRAPPER, $0-0
	INT $3
	RET
`

const (
	slotSize  = 8
	storeSize = 16  // one store fills two slots
	fillBlock = 128 // what one turn of a loop fills
)

// A stackUse is what a function's entries do with the stack, taken together.
type stackUse struct {
	bytes  int   // those that are ready when C starts
	limit  int   // those that it may take
	depths []int // as in [link.Entry], or nil if the slots of all those bytes are to be filled
	align  int   // of C's stack

	setsMode, hasContext bool
}

// firstFill is made ready for a call that checks its stack, so that a shallow one need not ask for more.
const firstFill = 512

func stackUseOf(entries []link.Entry) stackUse {
	whole := stackUse{align: 16}
	for _, e := range entries {
		whole.bytes = max(whole.bytes, roundUp(e.Stack, slotSize))
		whole.limit = max(whole.limit, roundUp(e.Limit, slotSize))
		whole.setsMode = whole.setsMode || e.SetsMode
		whole.hasContext = whole.hasContext || e.NeedsContext
	}
	whole.bytes = max(whole.bytes, min(whole.limit, firstFill))
	isUnknown := func(e link.Entry) bool { return e.Depths == nil }
	if whole.bytes <= fillBlock || slices.ContainsFunc(entries, isUnknown) {
		return whole
	}
	use := whole
	for _, e := range entries {
		use.depths = append(use.depths, e.Depths...)
		use.align = max(use.align, e.StackAlign)
	}
	slices.Sort(use.depths)
	return use
}

// A run is the slots at the depths above from and up to to, both multiples of storeSize.
type run struct{ from, to int }

// runs covers the depths with few stores. The first run starts at 0.
func runs(depths []int) []run {
	const skipCost = 2 * storeSize // it is as cheap to fill a gap of this size
	list := []run{{0, 0}}
	for _, depth := range depths {
		to := roundUp(depth, storeSize)
		from := to - storeSize
		if last := &list[len(list)-1]; from <= last.to+skipCost {
			last.to = to
		} else {
			list = append(list, run{from, to})
		}
	}
	return list
}

// fillFrame needs the trampoline's SP in BX and C's in R10, with above bytes and the
// padding of the alignment between them. The runtime lands at frame-depth(R10).
func (w *assembler) fillFrame(frame, above int, use stackUse) {
	w.line("LEAQ ·simdopFrame+1(SB), AX")
	w.line("MOVQ AX, X0")
	w.line("PUNPCKLQDQ X0, X0")
	if use.depths == nil {
		size := roundUp(use.bytes+above+use.align-slotSize, storeSize)
		w.fill("BX", frame-size, size)
		return
	}
	// The first run goes on up to the true return address. It comes first, since
	// with little padding it reaches further down than it must, over other runs.
	list := runs(use.depths)
	size := min(list[0].to+above+use.align, frame)
	w.fill("BX", frame-size, size)
	for _, r := range list[1:] {
		w.fill("R10", frame-r.to, r.to-r.from)
		// The run's last slot leads to that of depth 0.
		w.line("LEAQ simdopSkip%d<>+%d(SB), AX", r.from, prologueLimit)
		w.line("MOVQ AX, %d(R10)", frame-r.from-slotSize)
		w.skips = append(w.skips, r.from)
	}
}

// fill stores X0 all over size bytes.
func (w *assembler) fill(base string, offset, size int) {
	if size > 2*fillBlock {
		looped := size / fillBlock * fillBlock
		w.line("LEAQ %d(%s), DX", offset, base)
		w.line("LEAQ %d(DX), CX", looped)
		label := fmt.Sprint("fill", base, "_", offset)
		w.WriteString(label + ":\n")
		w.fill("DX", 0, fillBlock)
		w.line("ADDQ $%d, DX", fillBlock)
		w.line("CMPQ DX, CX")
		w.line("JB %s", label)
		offset += looped
		size -= looped
	}
	for done := 0; done < size; done += storeSize {
		w.line("MOVUPS X0, %d(%s)", offset+done, base)
	}
}

// declareSkips writes a function for each size of skip that the trampolines use.
func (w *assembler) declareSkips() {
	if len(w.skips) > 0 {
		w.WriteString("\n// Where it is known how far C can move SP, only those slots are filled. A return address\n" +
			"// into one of these functions takes the runtime past the others. They never run.")
	}
	slices.Sort(w.skips)
	for _, size := range slices.Compact(w.skips) {
		fmt.Fprintf(w, "\nTEXT simdopSkip%d<>(SB), NOFRAME|WRAPPER, $%[1]d-0\n", size)
		w.line("NO_LOCAL_POINTERS")
		w.line("PCALIGN $%d", prologueLimit)
		w.line("INT $3")
		w.line("RET")
	}
}

package asm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/link"
)

// filledSlots runs the stores of a fill that has no loop. It returns, by each
// slot's address, the size of the frame that its return address leads into.
func filledSlots(text string, registers map[string]int) map[int]int {
	frames := map[int]int{}
	skip := 0
	for line := range strings.Lines(strings.NewReplacer("(", " ", ")", "").Replace(text)) {
		var offset int
		var base string
		scans := func(format string, values ...any) bool {
			_, err := fmt.Sscanf(strings.TrimSpace(line), format, values...)
			return err == nil
		}
		switch {
		case scans("LEAQ simdopSkip%d", &skip):
		case scans("MOVQ AX, %d %s", &offset, &base):
			frames[registers[base]+offset] = skip
		case scans("MOVUPS X0, %d %s", &offset, &base):
			frames[registers[base]+offset] = 0
			frames[registers[base]+offset+slotSize] = 0
		}
	}
	return frames
}

func TestRuntimeReachesTheReturnAddressFromEveryDepth(t *testing.T) {
	use := stackUseOf([]link.Entry{
		{Stack: 2100, Limit: 2100, StackAlign: 16, Depths: []int{0, 8, 16, 32, 104, 1000, 2016, 2024}},
		{Stack: 3000, Limit: 3000, StackAlign: 64, Depths: []int{0, 8, 192, 1008, 1056, 3000}},
	})
	for _, stackArgs := range []int{0, 48} {
		frame := amd64.frame(function{use: use}, 0) + stackArgs
		w := new(assembler)
		w.fillFrame(frame, stackArgs, use)
		for padding := 0; padding < 64; padding += slotSize {
			top := -stackArgs - padding // of C's stack, with the trampoline's SP at 0
			frames := filledSlots(w.String(), map[string]int{"BX": 0, "R10": top})
			if len(frames) > 50 {
				t.Errorf("%d slots are filled", len(frames))
			}
			for _, depth := range use.depths {
				for slot := top - depth + frame; slot != frame; slot += slotSize + frames[slot] {
					if _, filled := frames[slot]; !filled {
						t.Fatalf("from depth %d with %d bytes of padding, the runtime reads %d(BX) after\n%s", depth, padding, slot, w)
					}
				}
			}
		}
	}
}

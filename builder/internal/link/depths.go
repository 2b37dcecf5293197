package link

import (
	"maps"
	"slices"
)

// maxDepthSteps bounds the work, which grows with the number of depths at which a function is called.
const maxDepthSteps = 1 << 20

// depths returns each depth that the stack pointer can have in a call of entry, in order, and the
// alignment of the caller's for which that holds. It returns none if it cannot tell. Veneers add no depth.
func (l *linker) depths(entry int) (depths []int, align int) {
	found := map[int]bool{0: true}
	walked := map[call]bool{}
	align = 16
	steps := 0
	for pending := []call{{entry, l.machine.callPushes}}; len(pending) > 0; pending = pending[1:] {
		if walked[pending[0]] {
			continue
		}
		walked[pending[0]] = true
		w := l.walk(pending[0], true)
		steps += len(w.function.instructions)
		if w.lostAt != nowhere || steps > maxDepthSteps {
			return nil, 0
		}
		maps.Copy(found, w.depths)
		align = max(align, w.align)
		pending = append(pending, w.calls...)
	}
	return slices.Sorted(maps.Keys(found)), align
}

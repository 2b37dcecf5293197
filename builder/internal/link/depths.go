package link

import (
	"maps"
	"slices"
)

// maxDepthSteps bounds the work, which grows with the number of depths at which a function is called.
const maxDepthSteps = 1 << 20

// depths returns each depth that the stack pointer can have in a call of entry, in order, and the
// alignment of the caller's for which that holds. It returns none if it cannot tell. Veneers add no depth.
func (s *stacks) depths(entry site) (depths []int, align int) {
	pushes := s.machine.set().CallPushes
	if pushes == 0 { // calls leave the true stack pointer alone, and so does all else
		return nil, 0
	}
	found := map[int]bool{0: true}
	walked := map[call]bool{}
	align = 16
	steps := 0
	for pending := []call{{entry, pushes}}; len(pending) > 0; pending = pending[1:] {
		if walked[pending[0]] {
			continue
		}
		walked[pending[0]] = true
		w := s.walk(pending[0], true)
		steps += len(w.function.instructions)
		if !w.lostAt.isNowhere() || steps > maxDepthSteps {
			return nil, 0
		}
		maps.Copy(found, w.depths)
		align = max(align, w.Align)
		pending = append(pending, w.calls...)
	}
	return slices.Sorted(maps.Keys(found)), align
}

package link

// A layout is the bytes of an image in the making.
type layout struct {
	*graph
	bytes   []byte
	align   int
	starts  map[*section]int
	veneers []span
}

// A span is the offsets from start up to end.
type span struct{ start, end int }

// layOut puts the sections end to end.
func (g *graph) layOut() *layout {
	l := &layout{graph: g, bytes: make([]byte, g.size), starts: map[*section]int{}}
	end := 0
	for _, s := range g.sections {
		l.starts[s], end = s.placeAfter(end)
		l.align = max(l.align, s.align())
		copy(l.bytes[l.starts[s]:], s.content)
	}
	return l
}

func (l *layout) offsetOf(s site) int { return l.starts[s.section] + s.offset }

// word is what arm64 is written in.
const word = 4

func (s *section) align() int { return max(int(s.header.Addralign), word) }

// placeAfter returns where s starts and ends, if what lies before it ends at an offset.
func (s *section) placeAfter(offset int) (start, end int) {
	start = roundUp(offset, s.align())
	return start, start + roundUp(s.size(), word)
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

package link

// A Block is an image's data: its variables, and the constants that hold an address or are aligned beyond
// what an image can be. It is set up when the program starts, at an address that is a multiple of [MaxAlign].
type Block struct {
	Size   int
	Values []byte // of its first bytes; the rest are zeros
	// The offsets of the 64-bit words to which the address of the image is to be added, and that of the block.
	ToImage, ToBlock []int
}

// A layout is an image and its block in the making.
type layout struct {
	*stacks
	group  int // its index
	span   int // as in [Group]
	bytes  []byte
	align  int
	block  Block
	starts map[*section]int // in whichever of the two it lies

	veneers []interval
	stubs   map[site]int         // by their functions
	loads   map[int]*AddressLoad // by their offsets
	homes   map[*section]*layout
}

// An interval is the offsets from start up to end.
type interval struct{ start, end int }

// layOut puts the sections end to end.
func layOut(s *stacks, group, span int) *layout {
	l := &layout{stacks: s, group: group, span: span, starts: map[*section]int{}, stubs: map[site]int{}, loads: map[int]*AddressLoad{}}
	for _, s := range l.sections {
		switch {
		case s.isZeros():
		case s.isInBlock():
			l.block.Values = l.appendSection(l.block.Values, s)
		default:
			l.bytes = l.appendSection(l.bytes, s)
			l.align = max(l.align, s.align())
		}
	}
	l.block.Size = len(l.block.Values)
	for _, s := range l.sections {
		if s.isZeros() {
			l.starts[s], l.block.Size = s.placeAfter(l.block.Size)
		}
	}
	return l
}

func (l *layout) appendSection(bytes []byte, s *section) []byte {
	start, end := s.placeAfter(len(bytes))
	bytes = append(bytes, make([]byte, end-len(bytes))...)
	copy(bytes[start:], s.content)
	l.starts[s] = start
	return bytes
}

func (l *layout) offsetOf(s site) int { return l.starts[s.section] + s.offset }

// word is what arm64 is written in.
const word = 4

func (s *section) align() int { return max(int(s.header.Addralign), word) }

// placeAfter returns where s starts and ends, if what lies before it ends at an offset.
// An empty variable takes room too, since it needs an address of its own.
func (s *section) placeAfter(offset int) (start, end int) {
	start = roundUp(offset, s.align())
	return start, start + roundUp(max(s.size(), 1), word)
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

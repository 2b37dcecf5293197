package link

import (
	"fmt"
	"slices"
)

// A function is a range of the image that holds instructions.
type function struct {
	name       string
	start, end int
	frame      int   // as the compiler reports it; negative if there is no bound
	realigns   int   // what it may lose to align its frame
	branches   []int // where it calls, or jumps to outside itself

	visiting bool
	stack    int // with its callees', once that is known
}

func (l *linker) functionAt(offset int) *function {
	i := slices.IndexFunc(l.functions, func(f *function) bool { return f.start <= offset && offset < f.end })
	if i < 0 {
		return &function{name: "code that is no C function", frame: -1}
	}
	return l.functions[i]
}

// disassemble cuts the image into lines, and notes what each function does to the stack.
func (l *linker) disassemble() (lines []Line, err error) {
	for at := 0; at < len(l.bytes); at += len(lines[len(lines)-1].Bytes) {
		line, f := Line{Offset: at, Label: l.labels[at]}, l.functionAt(at)
		if f.end == 0 { // a constant, or padding
			end := at + 1
			for end < len(l.bytes) && end%8 != 0 && l.labels[end] == "" && l.functionAt(end).end == 0 {
				end++
			}
			line.Bytes = l.bytes[at:end]
			lines = append(lines, line)
			continue
		}
		in, ok := l.machine.decode(l.bytes[at:f.end], at)
		switch {
		case !ok:
			return nil, fmt.Errorf("%s has an instruction that simdop cannot check, starting % x", f.name, l.bytes[at:min(at+8, f.end)])
		case in.indirect:
			return nil, fmt.Errorf("%s calls or jumps through a pointer, so its stack has no known bound; call functions by name, with a switch", sourceName(f.name))
		case in.calls || in.jumps && (in.target < f.start || in.target >= f.end):
			f.branches = append(f.branches, in.target)
		}
		f.realigns = max(f.realigns, in.realigns)
		line.Bytes, line.Text = l.bytes[at:at+in.size], in.text
		lines = append(lines, line)
	}
	return lines, nil
}

// stack returns the most that a call of f takes, over the whole call graph.
func (l *linker) stack(f *function) (int, error) {
	switch {
	case f.stack > 0:
		return f.stack, nil
	case f.visiting:
		return 0, fmt.Errorf("%s is recursive, so its stack has no known bound; write it as a loop", sourceName(f.name))
	case f.frame < 0:
		return 0, fmt.Errorf("%s has a stack with no known bound, as with alloca or a variable-length array; "+
			"give the array a fixed size, or take the space as an array from Go", sourceName(f.name))
	}
	f.visiting = true
	deepest := 0
	for _, target := range f.branches {
		n, err := l.stack(l.functionAt(target))
		if err != nil {
			return 0, err
		}
		deepest = max(deepest, n)
	}
	const returnAddress = 8 // which gcc counts, and clang does not
	f.stack = returnAddress + f.frame + f.realigns + deepest
	return f.stack, nil
}

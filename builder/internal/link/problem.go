package link

import (
	"cmp"
	"fmt"
	"slices"
)

// A Problem is one thing that keeps a function from becoming an image.
type Problem struct {
	Place string   // the file and line; empty if the compiler has not said
	Text  string   // what is wrong, and what to write instead
	Calls []string // how the exported function gets there, from the inside out
}

// refuseCode notes a problem with the code at an offset. The words follow its function's name.
func (l *linker) refuseCode(offset int, format string, args ...any) {
	path := l.pathTo(offset)
	l.refuse(path[0], fmt.Sprintf(format, args...), "called", path[1:])
}

// refuseFunction notes a problem with the whole function at an offset. The words follow its name.
func (l *linker) refuseFunction(offset int, format string, args ...any) {
	p := l.partAt(offset)
	l.refuse(p.declaration(), fmt.Sprintf(format, args...), "called", l.pathTo(p.neededAt))
}

// refuseSection notes a problem with what the code at neededAt refers to. The words follow its name.
func (l *linker) refuseSection(s section, neededAt int, words string) {
	l.refuse(s.declaration(), words, "used", l.pathTo(neededAt))
}

// refuse notes a problem. verb is what the first function of path does to the subject.
func (l *linker) refuse(subject mention, words, verb string, path []mention) {
	p := Problem{Place: subject.place, Text: subject.name + " " + words}
	for _, caller := range path {
		call := verb + " by " + caller.name
		if caller.place != "" {
			call += " at " + caller.place
		}
		p.Calls = append(p.Calls, call)
		p.Place = cmp.Or(p.Place, caller.place)
		verb = "called"
	}
	l.problems = append(l.problems, p)
}

// pathTo returns the function whose code is at an offset, and its callers up to the exported one.
func (l *linker) pathTo(offset int) (path []mention) {
	for offset != nowhere {
		p := l.partAt(offset)
		path = append(path, p.functionsAt(offset-p.start)...)
		offset = p.neededAt
	}
	return path
}

func (l *linker) partAt(offset int) part {
	for _, p := range slices.Backward(l.parts) {
		if p.start <= offset {
			return p
		}
	}
	return l.parts[0]
}

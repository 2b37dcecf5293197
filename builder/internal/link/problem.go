package link

import (
	"cmp"
	"fmt"
)

// A Problem is one thing that keeps a function from becoming an image.
type Problem struct {
	Place string   // the file and line; empty if the compiler has not said
	Text  string   // what is wrong, and what to write instead
	Calls []string // how the exported function gets there, from the inside out
}

// refuseCode notes a problem with the code at a site. The words follow its function's name.
func (g *graph) refuseCode(at site, format string, args ...any) {
	path := g.pathTo(at)
	g.refuse(path[0], fmt.Sprintf(format, args...), "called", path[1:])
}

// refuseFunction notes a problem with the whole function at a site. The words follow its name.
func (g *graph) refuseFunction(at site, format string, args ...any) {
	g.refuse(at.declaration(), fmt.Sprintf(format, args...), "called", g.pathTo(g.neededAt[at.section]))
}

// refuseSection notes a problem with what the code at neededAt refers to. The words follow its name.
func (g *graph) refuseSection(s *section, neededAt site, words string) {
	g.refuse(s.declaration(), words, "used", g.pathTo(neededAt))
}

// refuse notes a problem. verb is what the first function of path does to the subject.
func (g *graph) refuse(subject mention, words, verb string, path []mention) {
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
	g.problems = append(g.problems, p)
}

// pathTo returns the function whose code is at a site, and its callers up to the exported one.
func (g *graph) pathTo(at site) (path []mention) {
	for !at.isNowhere() {
		path = append(path, at.functionsAt(at.offset)...)
		at = g.neededAt[at.section]
	}
	return path
}

package link

import (
	"cmp"
	"debug/elf"
	"slices"
	"strconv"
	"strings"
)

// A constructor is a function that a loader would run before main. Nothing runs a destructor.
type constructor struct {
	site
	priority int
	reaches  *graph // nil until it is needed
}

// findConstructors returns them in the order in which they run.
func (p *Program) findConstructors() (found []*constructor) {
	const defaultPriority = 65535
	for _, o := range p.objects {
		for _, s := range o.sections {
			if s.header.Type != elf.SHT_INIT_ARRAY {
				continue
			}
			priority, err := strconv.Atoi(strings.TrimPrefix(s.header.Name, ".init_array."))
			if err != nil {
				priority = defaultPriority
			}
			for _, r := range s.relocations {
				if d, ok := p.resolve(o, r); ok && d.isInSection() {
					found = append(found, &constructor{site: d.site().plus(r.addend), priority: priority})
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *constructor) int { return cmp.Compare(a.priority, b.priority) })
	return found
}

// addConstructors takes in those that reach one of g's variables. No other could change a result, so
// it costs nothing. Each that is taken in may bring more variables: in C++, one gives all of a source's their values.
func (g *graph) addConstructors() {
	runs := map[*constructor]bool{}
	for hasGrown := slices.ContainsFunc(g.sections, (*section).isWritable); hasGrown; {
		hasGrown = false
		for _, c := range g.constructors {
			if !runs[c] && g.sharesVariableWith(c) {
				runs[c] = true
				hasGrown = g.add(c.section, site{}) || hasGrown
			}
		}
	}
	mark := g.largestMark()
	for _, c := range g.constructors {
		if runs[c] {
			g.addRoot(root{site: c.site, mark: mark, isConstructor: true})
		}
	}
}

func (g *graph) sharesVariableWith(c *constructor) bool {
	if c.reaches == nil {
		c.reaches = g.newGraph()
		c.reaches.add(c.section, site{})
	}
	return slices.ContainsFunc(c.reaches.sections, func(s *section) bool { return s.isWritable() && g.has(s) })
}

package link

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A graph is the sections that an export reaches, and the problems that the passes find in them.
type graph struct {
	*Program
	sections []*section        // each before those that only it reaches
	neededAt map[*section]site // the first reference to each; nowhere for the export's own
	targets  map[site]site     // what each relocation refers to, without its addend, unless it is a problem
	size     int               // of the sections, end to end
	problems []Problem
}

// reach follows every reference from the entry on.
func (p *Program) reach(entry site) *graph {
	g := &graph{Program: p, neededAt: map[*section]site{}, targets: map[site]site{}}
	for _, o := range p.objects {
		g.refuseConstructors(o)
	}
	g.add(entry.section, site{})
	return g
}

func (g *graph) has(s *section) bool {
	_, ok := g.neededAt[s]
	return ok
}

// functions returns all that the sections hold.
func (g *graph) functions() (all []*function) {
	for _, s := range g.sections {
		all = append(all, s.functions...)
	}
	return all
}

// add takes in a section with all that it refers to. It returns false if a problem keeps the section out.
func (g *graph) add(s *section, neededAt site) bool {
	if g.has(s) {
		return true
	}
	if obstacle := g.obstacle(s); obstacle != "" {
		g.refuseSection(s, neededAt, obstacle)
		return false
	}
	s.read()
	g.sections = append(g.sections, s)
	g.neededAt[s] = neededAt
	_, g.size = s.placeAfter(g.size)
	for _, r := range s.relocations {
		g.follow(site{s, r.offset}, r)
	}
	return true
}

// obstacle says what keeps s out of the image, in words that follow its name.
func (g *graph) obstacle(s *section) string {
	switch {
	case s.has(elf.SHF_WRITE) && !strings.HasPrefix(s.header.Name, ".data.rel.ro"):
		return "is a global that can be written; make it const (in C++, constexpr), or take it as an array from Go"
	case !s.has(elf.SHF_EXECINSTR) && len(s.relocations) > 0:
		return "is a constant that holds an address; use an array of arrays, indices or a switch"
	case s.header.Addralign > MaxAlign:
		return fmt.Sprintf("is aligned to %d bytes, and the limit is %d", s.header.Addralign, MaxAlign)
	case uint64(g.size)+s.header.Size > MaxSize:
		return fmt.Sprintf("makes the code and constants pass the limit of %d bytes; take a large table as an array from Go", MaxSize)
	}
	return ""
}

func (g *graph) follow(from site, r relocation) {
	d, isDefined := g.resolve(from.Object, r)
	switch {
	case !isDefined:
		g.refuseCode(from, "uses %s, which is outside the op; %s", demangled(r.symbol.Name), adviceOnOutside(r.symbol.Name))
	case !d.isInSection():
		g.refuseCode(from, "uses %s, which is a common or an absolute symbol; make it a const array", demangled(d.Name))
	case !g.add(d.site().section, from):
	case !g.machine.isRelative(r.kind):
		g.refuseCode(from, "reaches %s by a relocation of type %d, which is not relative to the code; define it as static", d.site().declaration().name, r.kind)
	default:
		g.targets[from] = d.site()
	}
}

// branchTarget returns where a call or a jump of f leads, and false if that is not known.
func (g *graph) branchTarget(f *function, in *isa.Instruction) (site, bool) {
	r, isRelocated := f.section.relocationIn(in)
	if !isRelocated {
		return f.at(in.Target), !in.Indirect
	}
	target, ok := g.targets[f.at(r.offset)]
	return target.plus(r.addend + g.machine.bias(in, r)), ok && !in.Indirect
}

func (g *graph) refuseConstructors(o *Object) {
	for _, s := range o.constructors() {
		variables := s.initialized()
		for _, variable := range variables {
			g.refuseSection(variable, site{}, "gets its value when a program starts, which nothing would run; make it constexpr")
		}
		if len(variables) == 0 {
			const text = "the op has a constructor or a destructor, %s, which nothing would run; use constant tables, or let Go call it"
			declared := s.declaration()
			g.problems = append(g.problems, Problem{Place: declared.place, Text: fmt.Sprintf(text, declared.name)})
		}
	}
}

func adviceOnOutside(name string) string {
	switch {
	case name == "__assert_fail":
		return "it is for assert; define NDEBUG"
	case slices.Contains([]string{"malloc", "calloc", "realloc", "aligned_alloc", "free"}, name),
		strings.HasPrefix(demangled(name), "operator new"), strings.HasPrefix(demangled(name), "operator delete"):
		return "use a local array of fixed size, or take the space as an array from Go"
	case demangled(name) == "hwy::Abort":
		return "it is for HWY_ASSERT and HWY_ABORT; return a result that says what is wrong"
	case name == "_GLOBAL_OFFSET_TABLE_" || strings.HasPrefix(name, "__tls_"):
		return "it is for a thread-local variable; take that as an array from Go"
	}
	return "define it in the op, do that work in Go, or generate without --asm"
}

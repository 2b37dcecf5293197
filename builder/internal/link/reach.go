package link

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A graph is the sections that some exports reach, and the problems that the passes find in them.
type graph struct {
	*Program
	roots      []root            // the exports, and then the constructors
	sections   []*section        // each before those that only it reaches
	neededAt   map[*section]site // the first reference to each; nowhere for a root's own
	references map[site]reference
	addressed  []site // the functions and labels whose address is taken

	size, zeros int // what counts towards MaxSize and MaxZeros
	problems    []Problem
}

// A root is a function that Go calls.
type root struct {
	site
	mark          int // what SIMDOP_STACK gives, or 0
	isConstructor bool
}

// A reference is a relocation that has been followed. One that is a problem has none, nor has a null address.
type reference struct {
	target site
	in     *isa.Instruction // the one that it changes; nil in a variable or a constant
}

func (r reference) isBranch() bool { return r.in != nil && (r.in.Calls || r.in.Jumps) }

func (p *Program) newGraph() *graph {
	return &graph{Program: p, neededAt: map[*section]site{}, references: map[site]reference{}}
}

// reach follows every reference from the exports on.
func (p *Program) reach(exports []Export) *graph {
	g := p.newGraph()
	for _, export := range exports {
		if d, ok := p.globals[export.Name]; ok && d.isInSection() {
			g.addRoot(root{site: d.site(), mark: export.Stack})
		} else {
			g.problems = append(g.problems, Problem{Text: export.Name + " is exported, and no source defines it"})
		}
	}
	return g
}

func (g *graph) addRoot(r root) {
	if g.add(r.section, site{}) {
		g.roots = append(g.roots, r)
	}
}

func (g *graph) largestMark() (mark int) {
	for _, r := range g.roots {
		mark = max(mark, r.mark)
	}
	return mark
}

func (g *graph) has(s *section) bool {
	_, ok := g.neededAt[s]
	return ok
}

// functions returns all that the sections hold.
func (g *graph) functions() []*function { return functionsIn(g.sections) }

func functionsIn(sections []*section) (all []*function) {
	for _, s := range sections {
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
	if s.isZeros() {
		_, g.zeros = s.placeAfter(g.zeros)
	} else {
		_, g.size = s.placeAfter(g.size)
	}
	for _, r := range s.relocations {
		g.follow(site{s, r.offset}, r)
	}
	return true
}

// obstacle says what keeps s out of the image, in words that follow its name.
func (g *graph) obstacle(s *section) string {
	maxAlign := MaxAlign
	if s.has(elf.SHF_EXECINSTR) {
		maxAlign = maxImageAlign
	}
	switch {
	case s.has(elf.SHF_TLS):
		return "is thread-local, and a goroutine has no thread of its own; take it as an array from Go"
	case s.has(elf.SHF_WRITE) && s.has(elf.SHF_EXECINSTR):
		return "is code that can be written; move its variables to a section of their own"
	case s.align() > maxAlign:
		return fmt.Sprintf("is aligned to %d bytes, and the limit is %d", s.align(), maxAlign)
	case s.isZeros() && g.zeros+s.size() > MaxZeros:
		return fmt.Sprintf("makes the data pass the limit of %d bytes; take the space as an array from Go", MaxZeros)
	case !s.isZeros() && g.size+s.size() > MaxSize:
		return fmt.Sprintf("makes the code and constants pass the limit of %d bytes; take a large table as an array from Go", MaxSize)
	}
	return ""
}

func (g *graph) follow(from site, r relocation) {
	ref := reference{in: from.instruction()}
	form := g.machine.formOf(r.kind)
	d, isDefined := g.resolve(from.Object, r)
	if form == throughSlot {
		d, isDefined = g.slotOf(from.Object, r), true
	}
	if !isDefined && r.isWeak() { // its address is null, and the code tests that before a call
		if form == absolute {
			return
		}
		if ref.isBranch() {
			d, isDefined = g.globals["abort"]
		}
	}
	switch {
	case !isDefined:
		g.refuseCode(from, "uses %s, which is outside the op; %s", demangled(r.symbol.Name), adviceOnOutside(r.symbol.Name))
	case !d.isInSection():
		g.refuseCode(from, "uses %s, which is a common or an absolute symbol; give it a definition", demangled(d.Name))
	case elf.ST_TYPE(d.Info) == elf.STT_GNU_IFUNC:
		g.refuseCode(from, "uses %s, which a loader would pick, as for target_clones; leave the dispatch to the package", demangled(d.Name))
	case !g.add(d.site().section, from):
	case form == unknownForm || form == absolute && !from.isInBlock():
		g.refuseCode(from, "reaches %s by a relocation of type %d, which is not relative to the code; define it as static", d.site().declaration().name, r.kind)
	default:
		ref.target = d.site().plus(r.addend + g.machine.bias(ref.in, r))
		g.references[from] = ref
		if !ref.isBranch() && ref.target.function() != nil && !slices.Contains(g.addressed, ref.target) {
			g.addressed = append(g.addressed, ref.target)
		}
	}
}

// branchTarget returns where a call or a jump of f leads, and false if that is not known. For one through a thunk it is the thunk.
func (g *graph) branchTarget(f *function, in *isa.Instruction) (site, bool) {
	r, isRelocated := f.section.relocationIn(in)
	if !isRelocated {
		return f.at(in.Target), !in.Indirect
	}
	ref, ok := g.references[f.at(r.offset)]
	return ref.target, ok
}

// reachedFrom returns the sections that one root may use, of all that g has.
func (g *graph) reachedFrom(r root) (sections []*section) {
	seen := map[*section]bool{}
	var visit func(s *section)
	visit = func(s *section) {
		if seen[s] {
			return
		}
		seen[s] = true
		sections = append(sections, s)
		for _, r := range s.relocations {
			if ref, ok := g.references[site{s, r.offset}]; ok {
				visit(ref.target.section)
			}
		}
		if slices.ContainsFunc(s.functions, (*function).usesPointer) {
			for _, code := range g.addressed {
				visit(code.section)
			}
		}
	}
	visit(r.section)
	return sections
}

package link

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"
)

// A Program is the objects of one variant, with the symbols that they offer each other.
type Program struct {
	objects []*Object
	machine machine
	policy  Policy

	globals      map[string]definition
	constructors []*constructor
	slots        map[definition]definition // by what they hold the address of
}

// A definition is a symbol in the object that defines it.
type definition struct {
	*Object
	elf.Symbol
}

// isInSection is false of a common or an absolute symbol.
func (d definition) isInSection() bool { return int(d.Section) < len(d.sections) }

func (d definition) site() site { return site{d.sections[d.Section], int(d.Value)} }

// Load joins objects of one architecture. A weak symbol yields to another.
func Load(objects []*Object, policy Policy) (*Program, error) {
	p := &Program{objects: objects, machine: objects[0].machine, policy: policy, globals: map[string]definition{}, slots: map[definition]definition{}}
	for _, o := range objects {
		for _, s := range o.symbols {
			earlier, again := p.globals[s.Name]
			switch bind := elf.ST_BIND(s.Info); {
			case bind == elf.STB_LOCAL || s.Section == elf.SHN_UNDEF || again && bind == elf.STB_WEAK:
			case again && elf.ST_BIND(earlier.Info) != elf.STB_WEAK:
				return nil, fmt.Errorf("%s is defined in two sources; make it static", demangled(s.Name))
			default:
				p.globals[s.Name] = definition{o, s}
			}
		}
	}
	p.constructors = p.findConstructors()
	return p, nil
}

// IsWhole reports whether the objects define every symbol that they use.
func IsWhole(objects []*Object) bool {
	isDefined := map[string]bool{}
	for _, o := range objects {
		for _, s := range o.symbols {
			if elf.ST_BIND(s.Info) != elf.STB_LOCAL {
				isDefined[s.Name] = isDefined[s.Name] || s.Section != elf.SHN_UNDEF
			}
		}
	}
	return !slices.Contains(slices.Collect(maps.Values(isDefined)), false)
}

// resolve returns the symbol that one of o's relocations means, and false if no object defines it.
func (p *Program) resolve(o *Object, r relocation) (definition, bool) {
	if elf.ST_BIND(r.symbol.Info) == elf.STB_LOCAL {
		return definition{o, *r.symbol}, true
	}
	d, ok := p.globals[r.symbol.Name]
	return d, ok
}

// slotOf returns a word that holds the address of a relocation's symbol, as a global offset table would.
func (p *Program) slotOf(o *Object, r relocation) definition {
	held := definition{o, *r.symbol}
	if _, isThere := p.slots[held]; !isThere {
		header := elf.SectionHeader{Name: "a pointer to " + demangled(r.symbol.Name), Size: 8, Addralign: 8}
		kind, _ := p.machine.addressKinds()
		s := &section{Object: o, index: elf.SectionIndex(len(o.sections)), header: &elf.Section{SectionHeader: header}, content: make([]byte, 8)}
		s.relocations = []relocation{{kind: kind, symbol: r.symbol}}
		o.sections = append(o.sections, s)
		p.slots[held] = definition{o, s.start()}
	}
	return p.slots[held]
}

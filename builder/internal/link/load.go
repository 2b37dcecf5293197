package link

import (
	"debug/elf"
	"fmt"
)

// A Program is the objects of one variant, with the symbols that they offer each other.
type Program struct {
	objects []*Object
	machine machine
	globals map[string]definition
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
func Load(objects []*Object) (*Program, error) {
	p := &Program{objects: objects, machine: objects[0].machine, globals: map[string]definition{}}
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
	return p, nil
}

func (p *Program) find(export string) (site, error) {
	d, ok := p.globals[export]
	if !ok || !d.isInSection() {
		return site{}, fmt.Errorf("%s is exported, and no source defines it", export)
	}
	return d.site(), nil
}

// resolve returns the symbol that one of o's relocations means, and false if no object defines it.
func (p *Program) resolve(o *Object, r relocation) (definition, bool) {
	if elf.ST_BIND(r.symbol.Info) == elf.STB_LOCAL {
		return definition{o, *r.symbol}, true
	}
	d, ok := p.globals[r.symbol.Name]
	return d, ok
}

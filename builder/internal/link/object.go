package link

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// An Object is one compiled source.
type Object struct {
	file        *elf.File
	symbols     []elf.Symbol
	relocations map[elf.SectionIndex][]elf.Rela64 // by the section that they change
	frames      map[string]int                    // bytes of stack by function, or unbounded
	repBSFs     map[string]int                    // by function, how many its assembly has
	source      func() *sourceMap                 // read only when there is a problem to place
}

// The frames that have no size.
const (
	unbounded  = -1 // the compiler knows no bound
	unreported = -2 // the function is written in assembly
)

// Read reads an object file, and what -fstack-usage or -fcallgraph-info=su has written for it.
func Read(object, stackUsage []byte) (*Object, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, fmt.Errorf("the compiler's output is no ELF object: %w", err)
	}
	if file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB || machines[file.Machine] == nil {
		return nil, fmt.Errorf("the compiler's output is for %v, and not for amd64 or arm64", file.Machine)
	}
	o := &Object{file: file, relocations: map[elf.SectionIndex][]elf.Rela64{}, frames: readFrames(stackUsage)}
	o.symbols, _ = file.Symbols() // an empty source has none
	o.source = sync.OnceValue(func() *sourceMap { return readSourceMap(o, object) })
	for _, s := range file.Sections {
		if s.Type != elf.SHT_NOBITS && s.Offset+s.FileSize > uint64(len(object)) {
			return nil, fmt.Errorf("the compiler's output ends inside its section %s", s.Name)
		}
		if s.Type == elf.SHT_RELA {
			list := make([]elf.Rela64, s.Size/uint64(binary.Size(elf.Rela64{})))
			if err := binary.Read(s.Open(), binary.LittleEndian, list); err != nil {
				return nil, err
			}
			o.relocations[elf.SectionIndex(s.Info)] = list
		}
	}
	return o, nil
}

// graphNode has the three fields of a line of -fstack-usage, as -fcallgraph-info gives them.
var graphNode = regexp.MustCompile(`(?m)^node: \{ title: "(.*)" label: ".*\\n(\d+) bytes \(([a-z,]+)\).*$`)

// readFrames reads lines of three fields: file:line:function, the bytes,
// and static, dynamic or "dynamic,bounded".
func readFrames(stackUsage []byte) map[string]int {
	frames := map[string]int{}
	for line := range strings.Lines(graphNode.ReplaceAllString(string(stackUsage), "$1\t$2\t$3")) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) < 3 {
			continue
		}
		fields = fields[len(fields)-3:]
		name := sourceName(fields[0][strings.LastIndex(fields[0], ":")+1:])
		size, err := strconv.Atoi(fields[1])
		if err != nil || fields[2] == "dynamic" || frames[name] == unbounded {
			frames[name] = unbounded
		} else {
			frames[name] = max(frames[name], size)
		}
	}
	return frames
}

// frame returns that of a function, which the compiler may have reported under another
// of its names: a C++ constructor has two.
func (o *Object) frame(function elf.Symbol) int {
	for _, s := range o.symbols {
		size, ok := o.frames[sourceName(s.Name)]
		if ok && s.Section == function.Section && s.Value == function.Value {
			return size
		}
	}
	return unreported
}

// demangled returns a C++ symbol as the source names it, and any other as it is.
func demangled(symbol string) string { return demangle.Filter(symbol, demangle.NoParams) }

// sourceName drops what a compiler adds to the name of a function's clone, as in f.constprop.0.
func sourceName(symbol string) string {
	name, _, _ := strings.Cut(symbol, ".")
	return name
}

// symbolOf returns the symbol that a relocation names, if it names one.
func (o *Object) symbolOf(r elf.Rela64) (definition, bool) {
	index := elf.R_SYM64(r.Info)
	if index == 0 {
		return definition{}, false
	}
	return definition{o, o.symbols[index-1]}, true
}

// constructors returns the sections of the functions that a loader would run.
func (o *Object) constructors() (found []section) {
	for i, s := range o.file.Sections {
		if s.Type != elf.SHT_INIT_ARRAY && s.Type != elf.SHT_FINI_ARRAY {
			continue
		}
		for _, r := range o.relocations[elf.SectionIndex(i)] {
			if d, ok := o.symbolOf(r); ok {
				found = append(found, d.section())
			}
		}
	}
	return found
}

// A section is one of an object's.
type section struct {
	*Object
	index elf.SectionIndex
}

func (s section) header() *elf.Section      { return s.file.Sections[s.index] }
func (s section) relocations() []elf.Rela64 { return s.Object.relocations[s.index] }

// name returns the symbol of the function or variable in s.
func (s section) name() string {
	for _, symbol := range s.symbols {
		kind := elf.ST_TYPE(symbol.Info)
		if symbol.Section == s.index && (kind == elf.STT_FUNC || kind == elf.STT_OBJECT || kind == elf.STT_TLS) {
			return symbol.Name
		}
	}
	return s.header().Name
}

// initialized returns the variables that s gives their values, if s is what a C++ compiler writes for that.
func (s section) initialized() (variables []section) {
	if !strings.HasPrefix(s.name(), "_GLOBAL__sub_I") {
		return nil
	}
	for _, r := range s.relocations() {
		d, ok := s.symbolOf(r)
		if ok && int(d.Section) < len(s.file.Sections) && d.section().header().Flags&elf.SHF_WRITE != 0 {
			variables = append(variables, d.section())
		}
	}
	return variables
}

// A definition is a symbol in the object that defines it.
type definition struct {
	*Object
	elf.Symbol
}

func (d definition) section() section { return section{d.Object, d.Section} }

// globals returns the symbols that the objects offer each other. A weak one yields.
func globals(objects []*Object) (map[string]definition, error) {
	found := map[string]definition{}
	for _, o := range objects {
		for _, s := range o.symbols {
			earlier, again := found[s.Name]
			switch bind := elf.ST_BIND(s.Info); {
			case bind == elf.STB_LOCAL || s.Section == elf.SHN_UNDEF || again && bind == elf.STB_WEAK:
			case again && elf.ST_BIND(earlier.Info) != elf.STB_WEAK:
				return nil, fmt.Errorf("%s is defined in two sources; make it static", demangled(s.Name))
			default:
				found[s.Name] = definition{o, s}
			}
		}
	}
	return found, nil
}

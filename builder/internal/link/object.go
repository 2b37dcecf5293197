// Package link makes one function of a compiler's object files into an image: its
// code and constants in one run of bytes that works at any address and needs nothing
// else. It refuses what cannot be such an image, and says what to write instead.
//
// The objects are ELF, with a section for each function and each constant.
package link

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// An Object is one compiled source.
type Object struct {
	file    *elf.File
	symbols []elf.Symbol
	frames  map[string]int // bytes of stack by function; negative if there is no bound
}

// Read reads an object file, and what -fstack-usage has written for it.
func Read(object, stackUsage []byte) (*Object, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, fmt.Errorf("the compiler's output is no ELF object: %w", err)
	}
	if file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB || machines[file.Machine] == nil {
		return nil, fmt.Errorf("the compiler's output is for %v, and not for amd64 or arm64", file.Machine)
	}
	o := &Object{file: file, frames: map[string]int{}}
	o.symbols, _ = file.Symbols() // an empty source has none
	for _, s := range file.Sections {
		if s.Type == elf.SHT_INIT_ARRAY || s.Type == elf.SHT_FINI_ARRAY {
			return nil, fmt.Errorf("the op has a constructor or a destructor, which nothing would run; use constant tables, or let Go call it")
		}
	}
	// A line is file:line:function, the bytes, and static, dynamic or "dynamic,bounded".
	for line := range strings.Lines(string(stackUsage)) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) >= 3 {
			f = f[len(f)-3:]
			name := sourceName(f[0][strings.LastIndex(f[0], ":")+1:])
			if size, err := strconv.Atoi(f[1]); err != nil || f[2] == "dynamic" || o.frames[name] < 0 {
				o.frames[name] = -1
			} else {
				o.frames[name] = max(o.frames[name], size)
			}
		}
	}
	return o, nil
}

// sourceName drops what a compiler adds to the name of a function's clone, as in f.constprop.0.
func sourceName(symbol string) string {
	name, _, _ := strings.Cut(symbol, ".")
	return name
}

// A section is one of an object's.
type section struct {
	*Object
	index elf.SectionIndex
}

func (s section) header() *elf.Section { return s.file.Sections[s.index] }

// name returns that of the function or variable in s.
func (s section) name() string {
	for _, symbol := range s.symbols {
		if t := elf.ST_TYPE(symbol.Info); symbol.Section == s.index && (t == elf.STT_FUNC || t == elf.STT_OBJECT || t == elf.STT_TLS) {
			return symbol.Name
		}
	}
	return s.header().Name
}

func (s section) relocations() (list []elf.Rela64, err error) {
	for _, r := range s.file.Sections {
		if r.Type == elf.SHT_RELA && r.Info == uint32(s.index) {
			more := make([]elf.Rela64, r.Size/uint64(binary.Size(elf.Rela64{})))
			if err := binary.Read(r.Open(), binary.LittleEndian, more); err != nil {
				return nil, err
			}
			list = append(list, more...)
		}
	}
	return list, nil
}

// A definition is a symbol in the object that defines it.
type definition struct {
	*Object
	elf.Symbol
}

// globals returns the symbols that the objects offer each other. A weak one yields.
func globals(objects []*Object) (map[string]definition, error) {
	found := map[string]definition{}
	for _, o := range objects {
		for _, s := range o.symbols {
			earlier, again := found[s.Name]
			switch bind := elf.ST_BIND(s.Info); {
			case bind == elf.STB_LOCAL || s.Section == elf.SHN_UNDEF || again && bind == elf.STB_WEAK:
			case again && elf.ST_BIND(earlier.Info) != elf.STB_WEAK:
				return nil, fmt.Errorf("%s is defined in two sources; make it static", s.Name)
			default:
				found[s.Name] = definition{o, s}
			}
		}
	}
	return found, nil
}

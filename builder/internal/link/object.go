package link

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// An Object is one compiled source.
type Object struct {
	file     *elf.File
	machine  machine
	symbols  []elf.Symbol
	sections []*section        // by index
	frames   map[string]int    // bytes of stack by function, or unbounded
	repBSFs  map[string]int    // by function, how many its assembly has
	source   func() *sourceMap // read only when there is a problem to place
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
	o := &Object{file: file, machine: machines[file.Machine], frames: readFrames(stackUsage)}
	o.symbols, _ = file.Symbols() // an empty source has none
	o.source = sync.OnceValue(func() *sourceMap { return readSourceMap(o, object) })
	for i, header := range file.Sections {
		if header.Type != elf.SHT_NOBITS && header.Offset+header.FileSize > uint64(len(object)) {
			return nil, fmt.Errorf("the compiler's output ends inside its section %s", header.Name)
		}
		o.sections = append(o.sections, &section{Object: o, index: elf.SectionIndex(i), header: header})
	}
	for _, symbol := range o.symbols {
		kind := elf.ST_TYPE(symbol.Info)
		if int(symbol.Section) < len(o.sections) && (kind == elf.STT_FUNC || kind == elf.STT_OBJECT || kind == elf.STT_TLS) {
			s := o.sections[symbol.Section]
			s.symbols = append(s.symbols, symbol)
		}
	}
	for _, header := range file.Sections {
		if header.Type == elf.SHT_RELA && o.sections[header.Info].has(elf.SHF_ALLOC) {
			if o.sections[header.Info].relocations, err = o.readRelocations(header); err != nil {
				return nil, err
			}
		}
	}
	return o, nil
}

// readRelocations returns those that name a symbol, in order of their offsets.
func (o *Object) readRelocations(table *elf.Section) (list []relocation, err error) {
	entries := make([]elf.Rela64, table.Size/uint64(binary.Size(elf.Rela64{})))
	if err := binary.Read(table.Open(), binary.LittleEndian, entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if index := elf.R_SYM64(e.Info); index > 0 {
			list = append(list, relocation{int(e.Off), elf.R_TYPE64(e.Info), &o.symbols[index-1], int(e.Addend)})
		}
	}
	slices.SortStableFunc(list, byOffset)
	return list, nil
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

// demangled returns a C++ symbol as the source names it, and any other as it is.
func demangled(symbol string) string { return demangle.Filter(symbol, demangle.NoParams) }

// sourceName drops what a compiler adds to the name of a function's clone, as in f.constprop.0.
func sourceName(symbol string) string {
	name, _, _ := strings.Cut(symbol, ".")
	return name
}

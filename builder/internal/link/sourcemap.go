package link

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// A mention is a function or a variable as the source names it, and a file and line.
// The place is empty if the object has no debugging information.
type mention struct{ name, place string }

// A sourceMap leads from an object's bytes back to the source, by its DWARF.
type sourceMap struct {
	declarations map[uint64]mention // of functions and variables, by address
	variables    map[string]mention // by name, for those that have no plain address
	scopes       []scope            // each after the one that it is inlined into
	rows         []dwarf.LineEntry
}

// A scope is the code of a function, or of a copy that is inlined into another.
type scope struct {
	name      string
	calledAt  string // the place of the call, if it is inlined
	intrinsic bool
	ranges    [][2]uint64
}

// address numbers an object's bytes. In the file, every section starts at 0.
func address(index elf.SectionIndex, offset int) uint64 { return uint64(index)<<32 + uint64(offset) }

// readSourceMap returns what it can read: a problem is reported even if it has no place.
func readSourceMap(o *Object, object []byte) *sourceMap {
	m := &sourceMap{declarations: map[uint64]mention{}, variables: map[string]mention{}}
	file, err := elf.NewFile(bytes.NewReader(withAddresses(o, object)))
	if err != nil {
		return m
	}
	data, err := file.DWARF()
	if err != nil {
		return m
	}
	r := &entryReader{data: data}
	entries := data.Reader()
	for {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return m
		}
		switch entry.Tag {
		case dwarf.TagCompileUnit:
			m.rows = append(m.rows, r.startUnit(entry)...)
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			m.addScope(r, entry)
		case dwarf.TagVariable:
			m.addVariable(r, entry)
		}
	}
}

// withAddresses returns a copy of an object in which each symbol of code or data
// has its address as its value. Package elf then relocates the DWARF to those addresses.
func withAddresses(o *Object, object []byte) []byte {
	const valueField = 8
	object = slices.Clone(object)
	table := o.file.SectionByType(elf.SHT_SYMTAB)
	for i, s := range o.symbols {
		if int(s.Section) < len(o.file.Sections) && o.file.Sections[s.Section].Flags&elf.SHF_ALLOC != 0 {
			entry := object[int(table.Offset)+(i+1)*elf.Sym64Size:] // o.symbols leaves out the first
			binary.LittleEndian.PutUint64(entry[valueField:], address(s.Section, int(s.Value)))
		}
	}
	return object
}

func (m *sourceMap) addVariable(r *entryReader, entry *dwarf.Entry) {
	const opAddress, addressSize = 3, 8 // DW_OP_addr
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	if len(location) <= addressSize {
		return // it is on the stack or in a register
	}
	declared := r.declaration(entry)
	if location[0] == opAddress {
		m.declarations[binary.LittleEndian.Uint64(location[1:])] = declared
	} else { // it is thread-local, or the compiler has split it
		m.variables[declared.name] = declared
	}
}

func (m *sourceMap) addScope(r *entryReader, entry *dwarf.Entry) {
	ranges, _ := r.data.Ranges(entry)
	if len(ranges) == 0 {
		return
	}
	declared := r.declaration(entry)
	if entry.Tag == dwarf.TagSubprogram {
		m.declarations[ranges[0][0]] = declared
	}
	intrinsic, _ := r.value(entry, dwarf.AttrArtificial).(bool)
	m.scopes = append(m.scopes, scope{declared.name, r.place(entry, dwarf.AttrCallFile, dwarf.AttrCallLine), intrinsic, ranges})
}

// An entryReader reads the attributes of one compilation unit's entries.
type entryReader struct {
	data  *dwarf.Data
	files []*dwarf.LineFile
}

// startUnit returns the rows of a unit's table of lines.
func (r *entryReader) startUnit(unit *dwarf.Entry) (rows []dwarf.LineEntry) {
	lines, _ := r.data.LineReader(unit)
	if lines == nil {
		return nil
	}
	var row dwarf.LineEntry
	for lines.Next(&row) == nil {
		rows = append(rows, row)
	}
	r.files = lines.Files()
	return rows
}

// value returns an attribute of an entry, or else of the entry that it is a copy or the definition of.
func (r *entryReader) value(entry *dwarf.Entry, attribute dwarf.Attr) any {
	if value := entry.Val(attribute); value != nil {
		return value
	}
	offset, ok := cmp.Or(entry.Val(dwarf.AttrAbstractOrigin), entry.Val(dwarf.AttrSpecification)).(dwarf.Offset)
	if !ok {
		return nil
	}
	entries := r.data.Reader()
	entries.Seek(offset)
	origin, _ := entries.Next()
	if origin == nil {
		return nil
	}
	return r.value(origin, attribute)
}

func (r *entryReader) declaration(entry *dwarf.Entry) mention {
	name, _ := r.value(entry, dwarf.AttrName).(string)
	return mention{name, r.place(entry, dwarf.AttrDeclFile, dwarf.AttrDeclLine)}
}

func (r *entryReader) place(entry *dwarf.Entry, fileAttribute, lineAttribute dwarf.Attr) string {
	file, _ := r.value(entry, fileAttribute).(int64)
	line, _ := r.value(entry, lineAttribute).(int64)
	if int(file) >= len(r.files) {
		return ""
	}
	return fileAndLine(r.files[file], int(line))
}

func fileAndLine(file *dwarf.LineFile, line int) string {
	if file == nil || line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", file.Name, line)
}

// declaration returns the function or variable that s holds, and where it is declared.
func (s *section) declaration() mention {
	m := s.source()
	if declared, ok := m.declarations[address(s.index, 0)]; ok && declared.name != "" {
		return declared
	}
	// A static variable's symbol may also hold a number, and the name of its function.
	for _, name := range slices.Backward(strings.Split(s.name(), ".")) {
		if declared, ok := m.variables[name]; ok && name != "" {
			return declared
		}
	}
	return mention{name: cmp.Or(demangled(sourceName(s.name())), "a constant")}
}

// functionsAt returns the function whose code is at an offset of s, and then each that it
// is inlined into. The first has the place of that code, and the others that of their call.
func (s *section) functionsAt(offset int) (functions []mention) {
	m := s.source()
	pc := address(s.index, offset)
	var at string
	for i := 1; i < len(m.rows); i++ {
		row := m.rows[i-1]
		if !row.EndSequence && row.Address <= pc && pc < m.rows[i].Address {
			at = fileAndLine(row.File, row.Line)
		}
	}
	for _, scope := range slices.Backward(m.scopes) {
		if !slices.ContainsFunc(scope.ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] }) {
			continue
		}
		if !scope.intrinsic {
			functions = append(functions, mention{scope.name, at})
		}
		at = scope.calledAt
	}
	if len(functions) == 0 {
		return []mention{s.declaration()}
	}
	return functions
}

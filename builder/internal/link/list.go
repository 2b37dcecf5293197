package link

import "github.com/simdop/simdop/builder/internal/isa"

// A Line is one instruction, or a few bytes.
type Line struct {
	Offset int
	Bytes  []byte
	Label  string       // of the function or constant that starts here
	Text   string       // of an instruction
	Load   *AddressLoad // if there is one, it takes the place of Bytes, and must have as many
}

// An AddressLoad puts an address that only Go's linker knows into a register, from a variable.
// It is that of the block, or else that of a constant in another group's image.
type AddressLoad struct {
	Register int

	IsConstant    bool
	Group, Offset int
}

// maxDisassembled is the size of the largest image that is listed by instruction. The text of a larger one would be megabytes.
const maxDisassembled = 32 << 10

// list cuts the image into lines.
func (l *layout) list() (lines []Line) {
	labels := map[int]string{}
	instructions := map[int]isa.Instruction{}
	bytesPerLine := 64
	if len(l.bytes) <= maxDisassembled {
		bytesPerLine = 8
		instructions = l.disassemble()
		for _, v := range l.veneers {
			labels[v.start] = "veneer"
		}
	}
	for _, s := range l.sections {
		if !s.isInBlock() {
			labels[l.starts[s]] = demangled(s.name())
		}
	}
	startsLine := func(offset int) bool {
		return offset == len(l.bytes) || offset%bytesPerLine == 0 || labels[offset] != "" || l.loads[offset] != nil
	}
	for start := 0; start < len(l.bytes); {
		line := Line{Offset: start, Label: labels[start], Load: l.loads[start]}
		in, isCode := instructions[start]
		end := start + 1
		switch {
		case line.Load != nil:
			end = start + l.machine.loadSize()
		case isCode:
			line.Text = in.Text
			end = in.End()
		default:
			for !startsLine(end) {
				end++
			}
		}
		line.Bytes = l.bytes[start:end]
		lines = append(lines, line)
		start = end
	}
	return lines
}

// disassemble reads the functions and the veneers again, since they have changed. It returns the instructions by offset.
func (l *layout) disassemble() map[int]isa.Instruction {
	code := l.veneers
	for _, f := range l.functions() {
		code = append(code, interval{l.offsetOf(f.at(f.start)), l.offsetOf(f.at(f.end))})
	}
	instructions := map[int]isa.Instruction{}
	for _, part := range code {
		decoded, _ := l.machine.set().ForLinkedCode().DecodeAll(l.bytes, part.start, part.end)
		for _, in := range decoded {
			instructions[in.Offset] = in
		}
	}
	return instructions
}

package link

import "github.com/simdop/simdop/builder/internal/isa"

// A Line is one instruction, or a few bytes of a constant.
type Line struct {
	Offset int
	Bytes  []byte
	Label  string // of the function or constant that starts here
	Text   string // of an instruction
}

// list cuts the image into lines. It reads the instructions again, since they have changed.
func (l *layout) list() (lines []Line) {
	labels := map[int]string{}
	instructions := map[int]isa.Instruction{}
	for _, code := range l.code() {
		labels[code.start] = "veneer"
		decoded, _ := l.machine.set().DecodeAll(l.bytes, code.start, code.end)
		for _, in := range decoded {
			instructions[in.Offset] = in
		}
	}
	for _, s := range l.sections {
		labels[l.starts[s]] = demangled(s.name())
	}
	const constantsPerLine = 8
	for start := 0; start < len(l.bytes); {
		in, isCode := instructions[start]
		end := start + max(in.Size, 1)
		for !isCode && end < len(l.bytes) && end%constantsPerLine != 0 && labels[end] == "" {
			end++
		}
		lines = append(lines, Line{start, l.bytes[start:end], labels[start], in.Text})
		start = end
	}
	return lines
}

// code returns where the functions and the veneers lie.
func (l *layout) code() (spans []span) {
	for _, f := range l.functions() {
		spans = append(spans, span{l.offsetOf(f.at(f.start)), l.offsetOf(f.at(f.end))})
	}
	return append(spans, l.veneers...)
}

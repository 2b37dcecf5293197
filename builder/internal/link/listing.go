package link

// A Line is one instruction, or a few bytes of a constant.
type Line struct {
	Offset int
	Bytes  []byte
	Label  string // of the function or constant that starts here
	Text   string // of an instruction
}

// listing cuts the image into lines.
func (l *linker) listing() (lines []Line) {
	const constantsPerLine = 8
	labels := map[int]string{}
	instructions := map[int]instruction{}
	for _, f := range l.functions {
		labels[f.start] = "veneer"
		for _, in := range f.instructions {
			instructions[in.offset] = in
		}
	}
	for _, p := range l.parts {
		labels[p.start] = demangled(p.name())
	}
	for start := 0; start < len(l.bytes); {
		in, isCode := instructions[start]
		end := start + max(in.size, 1)
		for !isCode && end < len(l.bytes) && end%constantsPerLine != 0 && labels[end] == "" {
			end++
		}
		lines = append(lines, Line{start, l.bytes[start:end], labels[start], in.text})
		start = end
	}
	return lines
}

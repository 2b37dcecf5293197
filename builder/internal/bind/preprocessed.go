package bind

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// keepExports has the compiler flags that leave SIMDOP_EXPORT, its marks and the macros for bounds, in preprocessed text.
var keepExports = append(keepMarks(), "-D"+exportMacro+"="+exportMacro, "-DSIMDOP_LEN(n)=SIMDOP_LEN(n)", "-DSIMDOP_MIN_LEN(n)=SIMDOP_MIN_LEN(n)")

// A Unit is a source as a compiler has preprocessed it.
type Unit struct {
	Source  string
	Text    []byte
	Files   []string // that it has read
	Exports []Decl

	MaySetMode bool // outside the system's headers

	statements func() []statement // all of them, which take time to read
}

var lineMarker = regexp.MustCompile(`^# (\d+) ("(?:[^"\\]|\\.)*")( 1 3)?`) // those flags start a system header

// ScanPreprocessed reads the output of cc -E with keepExports. The comments are
// gone from that, so each export's is taken from its file.
func ScanPreprocessed(text string) (u Unit) {
	u.statements = sync.OnceValue(func() []statement { return outline(text) })
	var path string
	var run []string  // of lines from one file
	var numbers []int // of those lines
	number := 0
	isSystem := map[string]bool{}
	endRun := func() {
		u.scan(path, run, numbers)
		u.MaySetMode = u.MaySetMode || !isSystem[path] && MaySetMode(strings.Join(run, ""))
	}
	for line := range strings.Lines(text) {
		var marker []string
		if line[0] == '#' {
			marker = lineMarker.FindStringSubmatch(line)
		}
		if marker == nil {
			run, numbers, number = append(run, line), append(numbers, number), number+1
			continue
		}
		number, _ = strconv.Atoi(marker[1])
		if name, _ := strconv.Unquote(marker[2]); name != path {
			endRun()
			path = name
			run, numbers = run[:0], numbers[:0]
			u.Files = append(u.Files, name)
			isSystem[name] = isSystem[name] || marker[3] != ""
		}
	}
	endRun()
	slices.Sort(u.Files)
	// With -g, gcc names the working directory too, with two slashes after it.
	u.Files = slices.DeleteFunc(slices.Compact(u.Files), func(name string) bool { return strings.HasSuffix(name, "//") })
	return u
}

func (u *Unit) scan(path string, lines []string, numbers []int) {
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, exportMacro) }) {
		return
	}
	source, _ := os.ReadFile(path) // after a #line there may be no such file, and then no comments
	written := Scan(path, source).Exports
	for _, d := range Scan(path, []byte(strings.Join(lines, ""))).Exports {
		original := func(line int) int { return numbers[min(line, len(numbers))-1] }
		d.Line, d.tokens = original(d.Line), slices.Clone(d.tokens)
		for i := range d.tokens {
			d.tokens[i].line = original(d.tokens[i].line)
		}
		for _, w := range written {
			if w.Name == d.Name && (d.Doc == "" || w.Line == d.Line && w.Doc != "") {
				d.Doc = w.Doc
			}
		}
		u.Exports = append(u.Exports, d)
	}
}

// Learn gives each export the facts about its types, bounds and marks.
func (u *Unit) Learn(answers Answers) {
	for i := range u.Exports {
		d := &u.Exports[i]
		d.Facts = answers[d.scope()]
		for k := range d.marks {
			d.marks[k].facts = d.Facts
		}
	}
}

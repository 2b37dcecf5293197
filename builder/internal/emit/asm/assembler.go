package asm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/link"
)

// An assembler writes the file of one architecture.
type assembler struct {
	strings.Builder
	architecture
	skips []int // the sizes of those that the trampolines so far use
}

// An architecture is how Go calls C on it.
type architecture struct {
	preamble string
	mode     string // the functions that get and set the floating-point mode
	flags    string // of each TEXT

	// frame returns the size of the frame that f's trampoline and images have while C runs.
	frame      func(f function, use stackUse) int
	trampoline func(w *assembler, f function, frame int, use stackUse)
	directives []directive // largest first
}

// A directive puts so many bytes into code.
type directive struct {
	name string
	size int
}

var architectures = map[string]architecture{"amd64": amd64, "arm64": arm64}

func (w *assembler) line(format string, args ...any) { fmt.Fprintf(w, "\t"+format+"\n", args...) }

// assembly returns the .s file of one architecture.
func assembly(p *emit.Package, origin Origin, a Arch) []byte {
	functions := a.functions(p)
	w := &assembler{architecture: architectures[a.Name]}
	fmt.Fprintf(w, "%s\n\n//go:build !purego\n\n#include \"funcdata.h\"\n#include \"textflag.h\"\n\n", emit.Mark)
	fmt.Fprintf(w, "// Source:   %s\n", oneLine(origin.Sources...))
	fmt.Fprintf(w, "// Compiler: %s\n", oneLineText(a.Compiler))
	fmt.Fprintf(w, "// Command:  %s\n", oneLine(command(p, origin)...))
	for _, v := range a.Variants {
		if needs := v.AlsoNeeds(); needs != "" {
			fmt.Fprintf(w, "// Variant:  %s\n", needs)
		}
	}
	w.WriteString(w.preamble)
	if slices.ContainsFunc(functions, function.SetsMode) {
		w.WriteString(w.mode)
	}
	for _, f := range functions {
		images := f.images
		use := stackUseOf(images)
		frame := w.frame(f, use)
		fmt.Fprintf(w, "\n// %s;\n// It takes at most %d bytes of stack.\n", oneLineText(f.String()), use.bytes)
		w.trampoline(w, f, frame, use)
		w.WriteString("\n")
		for i, v := range a.Variants {
			fmt.Fprintf(w, "DATA ·simdopEntries%s+%d(SB)/8, $·simdop%[1]s_%[3]v+%d(SB)\n", f.GoName, 8*i, v.Target, start(images[i])+images[i].Entry)
		}
		fmt.Fprintf(w, "GLOBL ·simdopEntries%s(SB), NOPTR, $%d\n", f.GoName, 8*len(images))
		for i, v := range a.Variants {
			w.image(fmt.Sprintf("simdop%s_%v", f.GoName, v.Target), images[i], frame)
		}
	}
	w.declareSkips()
	return []byte(w.String())
}

// prologueLimit is more bytes than the prologue takes that Go's assembler gives a function.
const prologueLimit = 128

// start is where an image's bytes begin in its symbol: after the prologue, which never runs.
func start(image *link.Image) int { return max(image.Align, prologueLimit) }

// image declares the trampoline's frame as its own. So Go's runtime, which goes by
// those declarations, finds the Go caller from any instruction of it.
func (w *assembler) image(name string, image *link.Image, frame int) {
	fmt.Fprintf(w, "\nTEXT ·%s(SB), %s, $%d-0\n", name, w.flags, frame)
	w.line("NO_LOCAL_POINTERS")
	w.line("PCALIGN $%d", start(image))
	for _, l := range image.Lines {
		if l.Label != "" {
			w.line("// %s:", oneLineText(l.Label))
		}
		var parts []string
		rest := l.Bytes
		for _, d := range w.directives {
			for ; len(rest) >= d.size; rest = rest[d.size:] {
				value := slices.Clone(rest[:d.size])
				slices.Reverse(value)
				parts = append(parts, fmt.Sprintf("%s $0x%x", d.name, value))
			}
		}
		w.line("%s", strings.TrimSpace(fmt.Sprintf("%-*s // %#04x %s", 12*len(w.directives), strings.Join(parts, "; "), l.Offset, l.Text)))
	}
}

// command returns one that makes the package, in its directory.
func command(p *emit.Package, origin Origin) []string {
	var targets, extra []string
	for _, t := range p.Targets {
		targets = append(targets, t.String())
	}
	for _, dir := range origin.IncludeDirs {
		extra = append(extra, "-I"+dir)
	}
	extra = slices.Concat(extra, p.Macros, p.CFlags)
	if len(extra) > 0 {
		extra = slices.Insert(extra, 0, "--")
	}
	return slices.Concat([]string{"simdop", "gen", "--asm", "--targets", strings.Join(targets, ","), "-o", ".", "--package", p.Name}, origin.Sources, extra)
}

func oneLine(words ...string) string { return oneLineText(shellquote.Join(words...)) }

// oneLineText keeps a user's text inside its comment.
func oneLineText(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

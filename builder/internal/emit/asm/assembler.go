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
	skips     []int    // the sizes of those that the trampolines so far use
	constants []string // the addresses that images so far load
}

// An architecture is how Go calls C on it.
type architecture struct {
	*convention
	preamble        string
	mode            string // the functions that get and set the floating-point mode
	contextRoutines string
	flags           string // of each TEXT

	// frame returns the size of the frame that f's trampoline and images need while C runs.
	frame      func(f function, span int) int
	trampoline func(*assembler, trampoline)
	load       func(variable string, register int) string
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
func assembly(p plan, origin Origin) []byte {
	w := &assembler{architecture: architectures[p.Arch.Name]}
	w.head(p, origin)
	w.WriteString(w.preamble)
	if p.SetsMode() {
		w.WriteString(w.mode)
	}
	if p.CanFail() {
		w.WriteString(w.contextRoutines)
	}
	for _, g := range p.Groups {
		for _, f := range g.Functions {
			w.export(f, g)
		}
		if g == p.WithData {
			w.data(g)
		}
		for variant := range g.Images {
			w.image(g, variant, p.Groups)
		}
	}
	if w.constants != nil {
		w.WriteString("\n// A constant has one address, in one of the images that hold it.")
		w.addresses("simdopConstants<>", w.constants)
	}
	w.declareSkips()
	return []byte(w.String())
}

func (w *assembler) head(p plan, origin Origin) {
	fmt.Fprintf(w, "%s\n\n//go:build !purego\n\n#include \"funcdata.h\"\n#include \"textflag.h\"\n\n", emit.Mark)
	fmt.Fprintf(w, "// Source:   %s\n", oneLine(origin.Sources...))
	fmt.Fprintf(w, "// Compiler: %s\n", oneLineText(p.Arch.Compiler))
	fmt.Fprintf(w, "// Command:  %s\n", oneLine(command(p.Package, origin)...))
	for _, v := range p.Arch.Variants() {
		if needs := v.AlsoNeeds(); needs != "" {
			fmt.Fprintf(w, "// Variant:  %s\n", needs)
		}
	}
}

// export writes f's trampolines, and the table of its entries.
func (w *assembler) export(f function, g *group) {
	fmt.Fprintf(w, "\n// %s;\n// It takes at most %d bytes of stack.\n", oneLineText(f.String()), f.use.limit)
	w.trampoline(w, trampoline{f, "simdopEnter" + f.GoName, g.frame, g.Span, false})
	if f.IsLong {
		w.WriteString("\n// The same, as a long call.\n")
		w.trampoline(w, trampoline{f, "simdopDetach" + f.GoName, g.frame, g.Span, true})
	}
	var entries []string
	for variant, e := range f.entries {
		entries = append(entries, g.address(variant, e.Offset))
	}
	w.addresses("·simdopEntries"+f.GoName, entries)
}

// data writes what Go needs to set up g's block.
func (w *assembler) data(g *group) {
	w.WriteString("\n// The images find the address of their data here.\nGLOBL simdopBlock<>(SB), NOPTR, $8\n")
	w.WriteString("\nTEXT ·simdopSetBlock(SB), NOSPLIT, $0-8\n")
	w.line("%s address+0(FP), %s", w.stores[8], w.scratch)
	w.line("%s %s, simdopBlock<>(SB)", w.stores[8], w.scratch)
	w.line("RET")
	if f := g.Constructor; f != nil {
		w.WriteString("\n")
		w.trampoline(w, trampoline{*f, "simdopEnter" + f.GoName, g.frame, g.Span, false})
	}
	var images []string
	for variant := range g.Images {
		images = append(images, g.address(variant, 0))
	}
	w.addresses("·simdopImages", images)
}

// addresses defines an array of them.
func (w *assembler) addresses(array string, list []string) {
	w.WriteString("\n")
	for i, address := range list {
		fmt.Fprintf(w, "DATA %s+%d(SB)/8, $%s(SB)\n", array, 8*i, address)
	}
	fmt.Fprintf(w, "GLOBL %s(SB), NOPTR, $%d\n", array, 8*len(list))
}

// address spells that of an offset in one of g's images.
func (g *group) address(variant, offset int) string {
	return fmt.Sprintf("·%s%+d", g.Symbols[variant], start(g.Images[variant])+offset)
}

// variableOf returns the one that a load in a variant's image reads.
func (w *assembler) variableOf(load *link.AddressLoad, variant int, groups []*group) string {
	if !load.IsConstant {
		return "simdopBlock<>"
	}
	address := groups[load.Group].address(variant, load.Offset)
	if !slices.Contains(w.constants, address) {
		w.constants = append(w.constants, address)
	}
	return fmt.Sprintf("simdopConstants<>+%d", 8*slices.Index(w.constants, address))
}

// prologueLimit is more bytes than the prologue takes that Go's assembler gives a function.
const prologueLimit = 128

// start is where an image's bytes begin in its symbol: after the prologue, which never runs.
func start(image *link.Image) int { return max(image.Align, prologueLimit) }

// image declares the trampoline's frame as its own. So Go's runtime, which goes by
// those declarations, finds the Go caller from any instruction of it.
func (w *assembler) image(g *group, variant int, groups []*group) {
	image := g.Images[variant]
	fmt.Fprintf(w, "\nTEXT ·%s(SB), %s, $%d-0\n", g.Symbols[variant], w.flags, g.frame)
	w.line("NO_LOCAL_POINTERS")
	w.line("PCALIGN $%d", start(image))
	for _, l := range image.Lines {
		if l.Label != "" {
			w.line("// %s:", oneLineText(l.Label))
		}
		code := w.directivesOf(l.Bytes)
		if l.Load != nil {
			code = w.load(w.variableOf(l.Load, variant, groups), l.Load.Register)
		}
		w.line("%s", strings.TrimSpace(fmt.Sprintf("%-*s // %#04x %s", 12*len(w.directives), code, l.Offset, l.Text)))
	}
}

func (w *assembler) directivesOf(code []byte) string {
	var parts []string
	for _, d := range w.directives {
		for ; len(code) >= d.size; code = code[d.size:] {
			value := slices.Clone(code[:d.size])
			slices.Reverse(value)
			parts = append(parts, fmt.Sprintf("%s $0x%x", d.name, value))
		}
	}
	return strings.Join(parts, "; ")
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
	for _, file := range origin.Includes {
		extra = append(extra, "-include", file)
	}
	extra = slices.Concat(extra, p.Macros, p.CFlags)
	if len(extra) > 0 {
		extra = slices.Insert(extra, 0, "--")
	}
	words := []string{"simdop", "gen", "--asm"}
	if origin.SelfDispatch {
		words = append(words, "--self-dispatch")
	}
	return slices.Concat(words, []string{"--targets", strings.Join(targets, ","), "-o", ".", "--package", p.Name}, origin.Sources, extra)
}

func oneLine(words ...string) string { return oneLineText(shellquote.Join(words...)) }

// oneLineText keeps a user's text inside its comment.
func oneLineText(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

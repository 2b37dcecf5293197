//go:build linux || darwin

package builder_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

// An oddity may change how a function is called. An op that has one is right, or refused by name.
type oddity struct {
	compiler  string // the one that tries it, or empty for both
	kind      string // of the package that tries it, or empty for both
	attribute string
	form      string // of a definition, if it is not the attribute's
	flag      string // of the op
	inCC      string // a flag of the compiler's command
}

// native needs no cross compiler.
var native = map[string][]simd.Target{"amd64": {simd.AVX2}, "arm64": {simd.NEON}}[runtime.GOARCH]

const plainForm = "SIMDOP_EXPORT %[1]s %[2]s"

// The places where an attribute may stand.
var attributeForms = []string{
	"__attribute__((@)) " + plainForm,
	"SIMDOP_EXPORT __attribute__((@)) %[1]s %[2]s",
	"#define ODD __attribute__((@))\nODD " + plainForm,
	"__attribute__((@, visibility(\"default\"))) %[1]s;\n" + plainForm,
}

var oddities = []oddity{
	{attribute: "ms_abi"},
	{flag: "-fsigned-char"},
	{kind: "asm", attribute: `target("general-regs-only")`},
	{compiler: "clang", kind: "asm", attribute: "regcall"},
	{compiler: "clang", kind: "asm", attribute: "swiftcall"},
	{compiler: "clang", kind: "cgo", attribute: "vectorcall"},
	{compiler: "clang", kind: "asm", attribute: "preserve_all"},
	{compiler: "gcc", form: "#pragma GCC optimize(\"no-reg-struct-return\")\n" + plainForm},
	{compiler: "gcc", flag: "-fpcc-struct-return"},
	{compiler: "gcc", kind: "asm", inCC: "-fcall-used-rbx"},
	{compiler: "gcc", kind: "asm", inCC: "-mabi=ms"},
	{compiler: "gcc", inCC: "-fshort-enums"},
	{compiler: "gcc", inCC: "-fpack-struct"},
}

// namesItsCause matches an error about one of the functions, ours or the compiler's, or about a flag.
var namesItsCause = regexp.MustCompile(`\bf\d+: |unusable flag|changes the op's types|(?s:error: .*\bf\d+\()`)

const checkPackage = `package op

import ("fmt"; "os"; "runtime"; "testing"; "unsafe")

var _, _, _ = runtime.KeepAlive, testing.AllocsPerRun, unsafe.Sizeof(0)

func expect[T comparable](what string, got, want T) {
	if got != want {
		_, file, _, _ := runtime.Caller(0)
		fmt.Fprintf(os.Stderr, "%s: %s: got %v, want %v\n", file, what, got, want)
	}
}
`

// A program imports packages, each of which checks its own functions when it starts.
type program struct {
	*testing.T
	dir     string
	imports []string
}

func newProgram(t *testing.T) *program {
	const module = "github.com/simdop/simdop"
	p := &program{T: t, dir: t.TempDir()}
	mod := strings.Replace(string(must(os.ReadFile("../go.mod"))), "module "+module, "module example.com/user", 1)
	mod += fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, must(filepath.Abs("..")))
	testtool.Write(t, p.dir+"/go.mod", mod)
	testtool.Write(t, p.dir+"/go.sum", string(must(os.ReadFile("../go.sum"))))
	return p
}

// add generates a package of one kind from the inventor's functions.
func (p *program) add(kind, name string, in *inventor, cc, flags []string, targets []simd.Target) error {
	op := builder.Op{Sources: []string{testtool.Write(p.T, filepath.Join(p.dir, "c", name+".c"), in.c.String())}, CFlags: flags}
	b := &builder.Builder{CC: cc}
	generate := b.Generate
	if kind == "asm" {
		generate = b.GenerateAsm
	}
	dir := filepath.Join(p.dir, kind, name)
	if err := generate(p.Context(), op, dir, "op", targets); err != nil {
		if _, statErr := os.Stat(dir); statErr == nil {
			p.Errorf("%s is refused, and yet written", dir)
		}
		return err
	}
	testtool.Write(p.T, filepath.Join(dir, "check.go"), checkPackage+in.golang.String())
	p.imports = append(p.imports, "example.com/user/"+kind+"/"+name)
	return nil
}

// run runs the packages whose paths have the given part, under the given variables.
func (p *program) run(t *testing.T, part, emulator string, variables ...string) {
	source := "package main\n"
	for _, path := range p.imports {
		if strings.Contains(path, part) {
			source += fmt.Sprintf("import _ %q\n", path)
		}
	}
	testtool.Write(t, p.dir+"/main.go", source+"func main() { print(\"done\") }\n")
	cmd := exec.Command("go", "run", "-exec="+emulator, ".")
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), variables...)
	if out := testtool.Run(t, cmd); out != "done" {
		t.Error(out)
	}
}

func newInventor(seed uint64) *inventor {
	in := &inventor{Rand: rand.New(rand.NewPCG(seed, 0))}
	in.c.WriteString("#include <simdop/op.h>\n" + enums)
	return in
}

func plainOp(seed uint64) *inventor {
	in := newInventor(seed)
	for range 30 {
		in.function(plainForm, 0)
	}
	in.function("__attribute__((noinline, nonnull)) "+plainForm, 0)
	in.function("SIMDOP_EXPORT %[1]s;\n%[1]s %[2]s", 0)
	in.c.Write(must(os.ReadFile("testdata/calls/fixed.c")))
	in.golang.Write(must(os.ReadFile("testdata/calls/fixed.go.txt")))
	return in
}

func (o oddity) op(seed uint64) *inventor {
	in := newInventor(seed)
	form := cmp.Or(o.form, plainForm)
	if o.attribute != "" {
		form = strings.ReplaceAll(attributeForms[in.IntN(len(attributeForms))], "@", o.attribute)
	}
	for range 4 {
		in.function(form, 6)
	}
	return in
}

// TestCalls holds that a function gets its arguments and returns its result as it would from a caller in C.
func TestCalls(t *testing.T) {
	t.Parallel()
	withEachCompiler(t, func(t *testing.T, compiler string) {
		testtool.Need(t, "go", compiler)
		if compiler == "gcc" {
			testtool.NeedGNU(t)
		}
		t.Parallel()
		p := newProgram(t)
		seed := uint64(len(compiler)) << 8
		for _, kind := range []string{"asm", "cgo"} {
			seed++
			if err := p.add(kind, "plain", plainOp(seed), []string{compiler}, nil, native); err != nil {
				t.Fatal(err)
			}
			for i, o := range oddities {
				if cmp.Or(o.compiler, compiler) != compiler || cmp.Or(o.kind, kind) != kind {
					continue
				}
				seed++
				err := p.add(kind, fmt.Sprint("odd", i), o.op(seed), []string{compiler, o.inCC}, []string{o.flag}, native)
				if err != nil && !namesItsCause.MatchString(err.Error()) {
					t.Errorf("%s, %+v: %v", kind, o, err)
				}
				if err == nil && o.flag == "-fsigned-char" {
					t.Errorf("%s: %s is dropped in silence", kind, o.flag)
				}
			}
		}
		p.run(t, "", "", "CGO_ENABLED=1", "CC="+compiler)

		t.Run("arm64", func(t *testing.T) {
			cross := map[string]string{"gcc": "aarch64-linux-gnu-gcc", "clang": "clang"}[compiler]
			testtool.Need(t, "qemu-aarch64", cross)
			if err := p.add("asm", "arm64", plainOp(seed+1), []string{compiler}, nil, []simd.Target{simd.NEON}); err != nil {
				t.Fatal(err)
			}
			p.run(t, "arm64", "qemu-aarch64", "CGO_ENABLED=0", "GOARCH=arm64")
		})
	})
}

func TestALibraryIsRefusedIfItsHeaderWouldMislead(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the conventions are x86's")
	}
	const msABI = "__attribute__((ms_abi)) "
	withEachCompiler(t, func(t *testing.T, compiler string) {
		testtool.Need(t, compiler)
		for _, c := range []struct{ name, source, flag, want string }{
			{"op.c", msABI + "SIMDOP_EXPORT int f(int *x) { return *x; }", "", "op.c:2: f: an attribute changes"},
			{"op.cc", "namespace a { " + `extern "C" ` + msABI + "int f(int); SIMDOP_EXPORT " + msABI + "int f(int x) noexcept(false) { return x; } }", "", "op.cc:2: f: an attribute changes"},
			{"op.c", "SIMDOP_EXPORT int f(int x __attribute__((mode(DI)))) { return x; }", "", "f: an attribute changes"},
			{"op.c", "SIMDOP_EXPORT int f(char c) { return c; }", "-fsigned-char", "-fsigned-char: plain char is unsigned"},
			{"op.c", "SIMDOP_EXPORT int f(int c) { return (char)c; }", "-fsigned-char", ""},
			{"op.c", "SIMDOP_EXPORT __attribute__((const, sysv_abi)) int f(int n) { return n; }\n#define n 1", "", ""},
			{"op.c", "SIMDOP_EXPORT __attribute__((noreturn)) void f(void) { for (;;) {} }", "", ""},
			{"op.cc", "SIMDOP_EXPORT __attribute__((hot)) int f(size_t n, int x[SIMDOP_LEN(n)]) noexcept { return x[n - 1]; }", "", ""},
			{"op.cc", "SIMDOP_EXPORT __attribute__((hot)) auto f() { return 1; } SIMDOP_EXPORT int g() throw() { return f(); }", "", ""},
		} {
			dir := t.TempDir()
			source := testtool.Write(t, filepath.Join(dir, c.name), "#include <simdop/op.h>\n"+c.source+"\n")
			b := builder.Builder{CC: []string{compiler}, CacheDir: dir}
			_, err := b.Build(t.Context(), builder.Op{Sources: []string{source}, CFlags: []string{c.flag}}, simd.Scalar)
			if errors.Is(err, builder.ErrNoCompiler) && !testtool.Required() {
				t.Skip(err)
			}
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s gives the error %v, want %q", c.source, err, c.want)
			}
		}
	})
}

func TestACgoPackageReadsMarksAsTheCompilerDoes(t *testing.T) {
	testtool.Need(t, "cc")
	const f = " void f(float x[1])"
	for source, want := range map[string]string{
		"#ifndef GUARD\nSIMDOP_EXPORT SIMDOP_NOESCAPE" + f + ";\n#endif\nSIMDOP_EXPORT" + f + "{}": "#cgo noescape",
		"#define MARKS SIMDOP_NOESCAPE\nSIMDOP_EXPORT MARKS" + f + "{}":                            "#cgo noescape",
		"#define MARKS SIMDOP_NOESCAPE\nMARKS SIMDOP_EXPORT" + f + "{}":                            "op.c:3: SIMDOP_NOESCAPE is out of place",
	} {
		dir := t.TempDir()
		op := builder.Op{Sources: []string{testtool.Write(t, dir+"/c/op.c", "#include <simdop/op.h>\n"+source+"\n")}}
		err := new(builder.Builder).Generate(t.Context(), op, dir, "op", native)
		written, _ := os.ReadFile(dir + "/simdop_cgo.go")
		if !strings.Contains(fmt.Sprint(err, string(written)), want) {
			t.Errorf("%q gives the error %v, and no %q", source, err, want)
		}
	}
}

func TestALibraryIgnoresMarks(t *testing.T) {
	b := newBench(t, "cc", "")
	b.write("src/op.c", "#include <simdop/op.h>\ntypedef int number;\nSIMDOP_EXPORT SIMDOP_NOESCAPE SIMDOP_STACK(UNDEFINED) number answer(void) { return 42; }\n")
	b.wantAnswer(42, "marking it")
}

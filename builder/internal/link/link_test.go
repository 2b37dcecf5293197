package link

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

const x86, arm = testtool.AMD64, testtool.ARM64

// A source is a function in assembly, with the frame that a compiler would report.
type source struct {
	name  string
	frame int
	body  string
}

// A result is the image of one export.
type result struct {
	*Image
	Entry
	span int
}

// link returns the image of the first function.
func link(t *testing.T, triple string, baseline bool, functions ...source) result {
	t.Helper()
	policy := Detected
	if baseline {
		policy = Baseline
	}
	return only(linkAll(t, policy, []*Object{assemble(t, triple, functions...)}, Export{Name: functions[0].name}))
}

func linkExport(t *testing.T, object *Object, export Export) result {
	t.Helper()
	return linkObjects(t, []*Object{object}, export)
}

func linkObjects(t *testing.T, objects []*Object, export Export) result {
	t.Helper()
	return only(linkAll(t, Detected, objects, export))
}

func linkAll(t *testing.T, policy Policy, objects []*Object, exports ...Export) []Group {
	t.Helper()
	program, err := Load(objects, policy)
	if err != nil {
		t.Fatal(err)
	}
	return Link([]*Program{program}, exports)
}

func only(groups []Group) result {
	r := result{Image: groups[0].Images[0], span: groups[0].Span}
	if r.Problems == nil {
		r.Entry = r.Entries[0]
	}
	return r
}

// wantProblem fails unless the image's only problem has all these words.
func wantProblem(t *testing.T, image result, words ...string) {
	t.Helper()
	for _, word := range words {
		if len(image.Problems) != 1 || !strings.Contains(image.Problems[0].Text, word) {
			t.Errorf("the problems are %v, want one with %q", image.Problems, word)
		}
	}
}

func assemble(t *testing.T, triple string, functions ...source) *Object {
	t.Helper()
	var text, usage strings.Builder
	for _, f := range functions {
		fmt.Fprintf(&text, ".section .text.%s,\"ax\"\n.globl %[1]s\n.type %[1]s,%%function\n%[1]s: %s\n.text\n", f.name, f.body)
		fmt.Fprintf(&text, ".section .text.%s\n.size %[1]s,.-%[1]s\n", f.name)
		switch f.frame {
		case unreported:
		case unbounded:
			fmt.Fprintf(&usage, "op.c:1:%s\t16\tdynamic\n", f.name)
		default:
			fmt.Fprintf(&usage, "op.c:1:%s\t%d\tstatic\n", f.name, f.frame)
		}
	}
	object, err := Read(testtool.Assemble(t, triple, text.String()), []byte(usage.String()))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// text returns an image's instructions from an offset on.
func text(image result, from int) string {
	var texts []string
	for _, line := range image.Lines {
		switch {
		case line.Offset < from:
		case line.Load != nil && line.Load.IsConstant:
			texts = append(texts, fmt.Sprintf("%#x of image %d to %d", line.Load.Offset, line.Load.Group, line.Load.Register))
		case line.Load != nil:
			texts = append(texts, fmt.Sprint("block to ", line.Load.Register))
		case line.Text != "":
			texts = append(texts, line.Text)
		}
	}
	return strings.Join(texts, "; ")
}

func TestCalleeWithAFrameGetsANilFramePointer(t *testing.T) {
	const frame, veneer = "mov %rsp, %rbp; ", "mov qword ptr [rsp-0x1398], rbp; xor ebp, ebp; call 0xc; mov rbp, qword ptr [rsp-0x1398]; jmp 0x8"
	for _, c := range []struct{ triple, body, callee, want string }{
		{x86, frame + "call callee; ret", "ret", "mov rbp, rsp; call 0xc; ret; ret"},
		{x86, "call callee; ret", frame + "ret", "call 0x8; ret; mov rbp, rsp; ret"},
		{x86, frame + "call callee; ret", frame + "ret", "mov rbp, rsp; jmp 0x10; ret; mov rbp, rsp; ret; " + veneer},
		{x86, frame + "call callee; ret", "jmp leaf", "mov rbp, rsp; jmp 0x18; ret; jmp 0x14; mov rbp, rsp; ret; " + strings.ReplaceAll(veneer, "0x1398", "0x13a8")},
		{arm, "mov x29, sp; bl callee; ret", "mov x29, sp; ret", "add x29, x26, #0x0; b 0x14; ret; add x29, x26, #0x0; ret; " +
			"sub x16, x26, #0x1, lsl #12; sub x16, x16, #0x398; str x29, [x16]; mov x29, xzr; bl 0xc; " +
			"sub x16, x26, #0x1, lsl #12; sub x16, x16, #0x398; ldr x29, [x16]; b 0x8"},
	} {
		functions := []source{{"f", 16, c.body}, {"callee", 5000, c.callee}}
		if c.triple == x86 {
			functions = append(functions, source{"leaf", 0, frame + "ret"})
		}
		if got := text(link(t, c.triple, true, functions...), 0); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestWideRegistersAreCleared(t *testing.T) {
	for body, want := range map[string]string{
		"vaddps %ymm0, %ymm0, %ymm0; ret":             "pop r13; call 0x0; vzeroupper; push r13; ret",
		"vaddps %ymm0, %ymm0, %ymm0; vzeroupper; ret": "vaddps ymm0, ymm0, ymm0; vzeroupper; ret",
		"vaddps %xmm0, %xmm0, %xmm0; ret":             "vaddps xmm0, xmm0, xmm0; ret",
	} {
		image := link(t, x86, false, source{"f", 8, body})
		if got := text(image, image.Offset); got != want {
			t.Errorf("%s starts with %s, want %s", body, got, want)
		}
	}
}

func TestExtensionsAreThoseOfTheImage(t *testing.T) {
	image := link(t, x86, false,
		source{"f", 8, "vpclmulqdq $0, %ymm0, %ymm0, %ymm0; jmp helper"},
		source{"helper", 8, "adox %r8, %r9; gf2p8affineqb $1, 4(%rip), %xmm9; ret"},
		source{"unused", 8, "aesenc %xmm0, %xmm0; ret"})
	if want := []string{"adx", "avx", "gfni", "pclmul", "vpclmulqdq"}; !slices.Equal(image.Extensions, want) {
		t.Errorf("got %v, want %v", image.Extensions, want)
	}
}

func TestRefusedInstructions(t *testing.T) {
	for _, c := range []struct{ triple, body, want string }{
		{x86, "lzcnt %eax, %eax", "f has lzcnt, which needs lzcnt, but scalar"},
		{x86, "prefetchw (%rax)", "f has prefetchw, whose extension simdop cannot detect"},
		{x86, "clflushopt (%rax)", "f has an instruction whose extension simdop cannot tell"},
		{x86, ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0xc0", "cannot tell"}, // vaddph
		{x86, "mulx %rax, %rbp, %rcx", "the frame pointer"},
		{x86, "xor %ebp, %ebp", "the frame pointer"},
		{arm, "ldr x29, [x0]", "the frame pointer"},
		{arm, "ldp x0, x29, [x1]", "the frame pointer"},
		{arm, "add x26, x26, #16", "x26 holds the stack pointer"},
		{arm, "ldp x25, x26, [sp]", "x26 holds the stack pointer"},
		{arm, "mov w28, #1", "x28 is Go's"},
		{x86, "syscall", "f has syscall, which is a system call"},
		{arm, "svc #0", "a system call"},
		{x86, "call *%rax", "make that call through a pointer in C"},
		{arm, "mrs x0, ID_AA64ISAR0_EL1", "not every system allows"},
		{arm, "ldadd w0, w1, [x2]", "which needs lse"},
		{arm, "add z0.b, z0.b, z0.b", "cannot detect"},
		{arm, "fadd v0.8h, v0.8h, v0.8h", "cannot tell"},
	} {
		t.Run(c.body, func(t *testing.T) {
			problems := link(t, c.triple, true, source{"f", 8, c.body + "; ret"}).Problems
			if len(problems) == 0 || !strings.Contains(problems[0].Text, c.want) {
				t.Errorf("got %v, want %q", problems, c.want)
			}
		})
	}
}

func TestTrustedInstructionsNeedNothing(t *testing.T) {
	object := assemble(t, x86, source{"f", 8, "vaddps %zmm0, %zmm0, %zmm0; prefetchw (%rax); ret"})
	image := only(linkAll(t, Trusted, []*Object{object}, Export{Name: "f"}))
	if image.Problems != nil || image.Extensions != nil || strings.Contains(text(image, 0), "vzeroupper") {
		t.Errorf("%s needs %v: %v", text(image, 0), image.Extensions, image.Problems)
	}
	object = assemble(t, arm, source{"f", 8, "mrs x0, ID_AA64ISAR0_EL1; ret"})
	wantProblem(t, only(linkAll(t, Trusted, []*Object{object}, Export{Name: "f"})), "not every system allows")
}

func TestSetsModeIsThatOfAnyCallee(t *testing.T) {
	for body, want := range map[string]bool{"ldmxcsr (%rdi)": true, "stmxcsr (%rdi)": false} {
		if image := link(t, x86, false, source{"f", 8, "jmp helper"}, source{"helper", 8, body + "; ret"}); image.SetsMode != want {
			t.Errorf("with %s, SetsMode is %v: %v", body, image.SetsMode, image.Problems)
		}
	}
}

func TestTZCNTNeedsBMI1UnlessWrittenAsRepBSF(t *testing.T) {
	for body, needs := range map[string]bool{
		"tzcnt %rdi, %rax":                          true,
		"tzcnt %edi, %eax":                          true,
		"tzcnt (%rdi), %r8w":                        true,
		".byte 0xf3, 0x0f, 0xbc, 0xc7":              true,
		"rep; bsf %edi, %eax; tzcnt %edi, %eax":     true,
		"rep; bsf %rdi, %rax; rep\n bsf %edi, %eax": false,
	} {
		t.Run(body, func(t *testing.T) {
			const other = "rep; bsf %edi, %eax; rep; bsf %edi, %eax; tzcnt %edi, %eax"
			object := assemble(t, x86, source{"f", 8, body + "; ret"}, source{"other", 8, other})
			if !object.NeedsAssembly() {
				t.Fatal("the object asks for no assembly")
			}
			object.ReadAssembly([]byte(".type\tf, @function\n" + body + "\n.type other,@function\n" + other))
			extensions := linkExport(t, object, Export{Name: "f"}).Extensions
			if slices.Contains(extensions, "bmi1") != needs {
				t.Errorf("it needs %v", extensions)
			}
			if scalar := only(linkAll(t, Baseline, []*Object{object}, Export{Name: "f"})); needs {
				wantProblem(t, scalar, "f has tzcnt, which needs bmi1")
			} else if scalar.Problems != nil {
				t.Error(scalar.Problems)
			}
		})
	}
	if assemble(t, x86, source{"f", 8, "bsf %edi, %eax; ret"}).NeedsAssembly() {
		t.Error("an object with no tzcnt asks for its assembly")
	}
}

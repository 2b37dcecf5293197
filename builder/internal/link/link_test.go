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

// link returns the image of the first function.
func link(t *testing.T, triple string, baseline bool, functions ...source) *Image {
	t.Helper()
	return linkExport(t, assemble(t, triple, functions...), Export{Name: functions[0].name, Baseline: baseline})
}

func linkExport(t *testing.T, object *Object, export Export) *Image {
	t.Helper()
	return linkObjects(t, []*Object{object}, export)
}

func linkObjects(t *testing.T, objects []*Object, export Export) *Image {
	t.Helper()
	program, err := Load(objects)
	if err != nil {
		t.Fatal(err)
	}
	image, err := program.Link(export)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// wantProblem fails unless the image's only problem has all these words.
func wantProblem(t *testing.T, image *Image, words ...string) {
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
func text(image *Image, from int) string {
	var texts []string
	for _, line := range image.Lines {
		if line.Offset >= from && line.Text != "" {
			texts = append(texts, line.Text)
		}
	}
	return strings.Join(texts, "; ")
}

func TestCalleeGetsANilFramePointer(t *testing.T) {
	leaf := source{"leaf", 5000, "ret"}
	for _, c := range []struct{ triple, body, want string }{
		{x86, "call leaf; ret", "jmp 0xc; ret; ret; " +
			"mov qword ptr [rsp-0x1398], rbp; xor ebp, ebp; call 0x8; mov rbp, qword ptr [rsp-0x1398]; jmp 0x5"},
		{arm, "bl leaf; ret", "b 0xc; ret; ret; " +
			"sub x16, x26, #0x1, lsl #12; sub x16, x16, #0x398; str x29, [x16]; mov x29, xzr; bl 0x8; " +
			"sub x16, x26, #0x1, lsl #12; sub x16, x16, #0x398; ldr x29, [x16]; b 0x4"},
	} {
		t.Run(c.triple, func(t *testing.T) {
			if got := text(link(t, c.triple, true, source{"f", 16, c.body}, leaf), 0); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestWideRegistersAreCleared(t *testing.T) {
	for body, want := range map[string]string{
		"vaddps %ymm0, %ymm0, %ymm0; ret":             "pop r13; call 0x0; vzeroupper; push r13; ret",
		"vaddps %ymm0, %ymm0, %ymm0; vzeroupper; ret": "vaddps ymm0, ymm0, ymm0; vzeroupper; ret",
		"vaddps %xmm0, %xmm0, %xmm0; ret":             "vaddps xmm0, xmm0, xmm0; ret",
	} {
		image := link(t, x86, false, source{"f", 8, body})
		if got := text(image, image.Entry); got != want {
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
		{arm, "ret x5", "through a pointer"},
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
			if scalar := linkExport(t, object, Export{Name: "f", Baseline: true}); needs {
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

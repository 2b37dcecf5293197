package link

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

const amd64, arm64 = "x86_64-linux-gnu", "aarch64-linux-gnu"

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
	image, err := Link([]*Object{object}, export)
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

// everyExtension has the flags that let an assembler take what the tests use. For amd64, it takes all.
var everyExtension = map[string][]string{arm64: {"-march=armv8.6-a+crypto+sha3+sve+fp16"}}

// assembler returns GNU's for an architecture, or else clang's. Either is quick enough for -short.
func assembler(t *testing.T, triple, output string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(triple + "-as"); err == nil {
		return exec.Command(triple+"-as", append(everyExtension[triple], "-o", output)...)
	}
	testtool.NeedToRun(t, exec.Command("clang", "--version"))
	return exec.Command("clang", append(everyExtension[triple], "--target="+triple, "-c", "-x", "assembler", "-", "-o", output)...)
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
	path := filepath.Join(t.TempDir(), "op.o")
	cmd := assembler(t, triple, path)
	cmd.Stdin = strings.NewReader(text.String())
	testtool.Run(t, cmd)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	object, err := Read(content, []byte(usage.String()))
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
		{amd64, "call leaf; ret", "jmp 0xc; ret; ret; " +
			"mov qword ptr [rsp-0x1398], rbp; xor ebp, ebp; call 0x8; mov rbp, qword ptr [rsp-0x1398]; jmp 0x5"},
		{arm64, "bl leaf; ret", "b 0xc; ret; ret; " +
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
		image := link(t, amd64, false, source{"f", 8, body})
		if got := text(image, image.Entry); got != want {
			t.Errorf("%s starts with %s, want %s", body, got, want)
		}
	}
}

func TestPagesCountFromTheImagesStart(t *testing.T) {
	const body = `nop; adrp x0, table; ldr q1, [x0, :lo12:table]; add x0, x0, :lo12:table; ret
		.section .rodata; .balign 16; .skip 0x1010; table: .quad 1, 2`
	const want = "nop; adr x0, 0x1000; ldr q1, [x0,#48]; add x0, x0, #0x30; ret"
	if got := text(link(t, arm64, true, source{"f", 0, body}), 0); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestExtensionsAreThoseOfTheImage(t *testing.T) {
	image := link(t, amd64, false,
		source{"f", 8, "vpclmulqdq $0, %ymm0, %ymm0, %ymm0; jmp helper"},
		source{"helper", 8, "adox %r8, %r9; gf2p8affineqb $1, 4(%rip), %xmm9; ret"},
		source{"unused", 8, "aesenc %xmm0, %xmm0; ret"})
	if want := []string{"adx", "avx", "gfni", "pclmul", "vpclmulqdq"}; !slices.Equal(image.Extensions, want) {
		t.Errorf("got %v, want %v", image.Extensions, want)
	}
}

func TestRefusedInstructions(t *testing.T) {
	for _, c := range []struct{ triple, body, want string }{
		{amd64, "lzcnt %eax, %eax", "f has lzcnt, which needs lzcnt, but scalar"},
		{amd64, "prefetchw (%rax)", "f has prefetchw, whose extension simdop cannot detect"},
		{amd64, "clflushopt (%rax)", "f has an instruction whose extension simdop cannot tell"},
		{amd64, ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0xc0", "cannot tell"}, // vaddph
		{amd64, "mulx %rax, %rbp, %rcx", "the frame pointer"},
		{amd64, "xor %ebp, %ebp", "the frame pointer"},
		{arm64, "ldr x29, [x0]", "the frame pointer"},
		{arm64, "ldp x0, x29, [x1]", "the frame pointer"},
		{arm64, "add x26, x26, #16", "x26 holds the stack pointer"},
		{arm64, "ldp x25, x26, [sp]", "x26 holds the stack pointer"},
		{arm64, "mov w28, #1", "x28 is Go's"},
		{arm64, "ret x5", "through a pointer"},
		{arm64, "ldadd w0, w1, [x2]", "which needs lse"},
		{arm64, "add z0.b, z0.b, z0.b", "cannot detect"},
		{arm64, "fadd v0.8h, v0.8h, v0.8h", "cannot tell"},
	} {
		t.Run(c.body, func(t *testing.T) {
			problems := link(t, c.triple, true, source{"f", 8, c.body + "; ret"}).Problems
			if len(problems) == 0 || !strings.Contains(problems[0].Text, c.want) {
				t.Errorf("got %v, want %q", problems, c.want)
			}
		})
	}
}

func TestSetsMode(t *testing.T) {
	for _, c := range []struct {
		triple, bodies string
		want           bool
	}{
		{amd64, "ldmxcsr (%rdi)|vldmxcsr (%rdi)|fxrstor (%rdi)|fxrstor64 (%rdi)|std|pushf; popf", true},
		{amd64, "fldcw (%rdi)|fldenv (%rdi)|frstor (%rdi)|finit|fnsave (%rdi)|fnstenv (%rdi)", true},
		{amd64, "stmxcsr (%rdi); vstmxcsr (%rdi); fnstcw (%rdi); fxsave (%rdi); cld", false},
		{arm64, "msr fpcr, x0|msr fpcr, xzr", true},
		{arm64, "mrs x0, fpcr; msr fpsr, x0; msr nzcv, x0", false},
	} {
		call := map[string]string{amd64: "jmp helper", arm64: "b helper"}[c.triple]
		for body := range strings.SplitSeq(c.bodies, "|") {
			t.Run(body, func(t *testing.T) {
				image := link(t, c.triple, false, source{"f", 8, call}, source{"helper", 8, body + "; ret"})
				if image.SetsMode != c.want || image.Problems != nil {
					t.Errorf("SetsMode is %v, with the problems %v", image.SetsMode, image.Problems)
				}
			})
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
			object := assemble(t, amd64, source{"f", 8, body + "; ret"}, source{"other", 8, other})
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
	if assemble(t, amd64, source{"f", 8, "bsf %edi, %eax; ret"}).NeedsAssembly() {
		t.Error("an object with no tzcnt asks for its assembly")
	}
}

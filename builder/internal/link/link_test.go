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
	testtool.Need(t, triple+"-as")
	var text, usage strings.Builder
	for _, f := range functions {
		fmt.Fprintf(&text, ".section .text.%s,\"ax\"\n.globl %[1]s\n.type %[1]s,%%function\n%[1]s: %s\n.text\n", f.name, f.body)
		fmt.Fprintf(&text, ".section .text.%s\n.size %[1]s,.-%[1]s\n", f.name)
		fmt.Fprintf(&usage, "op.c:1:%s\t%d\tstatic\n", f.name, f.frame)
	}
	path := filepath.Join(t.TempDir(), "op.o")
	cmd := exec.Command(triple+"-as", "-o", path)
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
	image, err := Link([]*Object{object}, functions[0].name, baseline)
	if err != nil {
		t.Fatal(err)
	}
	return image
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

func TestStack(t *testing.T) {
	leaf := source{"leaf", 1000, "ret"}
	for _, c := range []struct {
		name, triple, body string
		want               int
	}{
		{"a frame", amd64, "ret", 8 + 40},
		{"realignment", amd64, "and $-256, %rsp; ret", 8 + 40 + 256},
		{"realignment by the low byte", amd64, "mov $0, %spl; ret", 8 + 40 + 256},
		{"realignment", arm64, "and sp, x9, #-256; ret", 8 + 40 + 256},
		{"more than the compiler reports", amd64, "push %rbx; sub $16, %rsp; add $-128, %rsp; lea -8(%rsp), %rsp; add $160, %rsp; ret", 8 + 160},
		{"a call", amd64, "call leaf; ret", 8 + 40 + 8 + 1000 + 8},
		{"a call", arm64, "bl leaf; ret", 8 + 40 + 8 + 1000 + 8},
		{"a tail call", amd64, "jmp leaf", 8 + 40 + 8 + 1000 + 8},
		{"a tail call", arm64, "b leaf", 8 + 40 + 8 + 1000 + 8},
		{"a conditional tail call", amd64, "jne leaf; ret", 8 + 40 + 8 + 1000 + 8},
		{"a loop", amd64, "1: jne 1b; ret", 8 + 40},
	} {
		t.Run(c.name+" on "+c.triple, func(t *testing.T) {
			if got := link(t, c.triple, true, source{"f", 40, c.body}, leaf).Stack; got != c.want {
				t.Errorf("the stack is %d bytes, want %d", got, c.want)
			}
		})
	}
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
		source{"f", 8, "rep bsf %eax, %eax; vpclmulqdq $0, %ymm0, %ymm0, %ymm0; jmp helper"},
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
		{arm64, ".arch armv8.1-a; ldadd w0, w1, [x2]", "which needs lse"},
		{arm64, ".arch armv8.2-a+sve; add z0.b, z0.b, z0.b", "cannot detect"},
		{arm64, ".arch armv8.2-a+fp16; fadd v0.8h, v0.8h, v0.8h", "cannot tell"},
	} {
		t.Run(c.body, func(t *testing.T) {
			problems := link(t, c.triple, true, source{"f", 8, c.body + "; ret"}).Problems
			if len(problems) == 0 || !strings.Contains(problems[0].Text, c.want) {
				t.Errorf("got %v, want %q", problems, c.want)
			}
		})
	}
}

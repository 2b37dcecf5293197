package asm

import (
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// textOf returns the Go and the assembly for one image.
func textOf(t *testing.T, source string, image *link.Image) string {
	t.Helper()
	p, err := emit.NewPackage(emit.Spec{Name: "op"}, nil, bind.Distinct(bind.Scan("op.c", []byte(source)).Exports))
	if err != nil {
		t.Fatal(err)
	}
	g := link.Group{Images: []*link.Image{image}, Span: 1024}
	for i := range p.Funcs {
		g.Exports = append(g.Exports, i)
	}
	files, err := Files(p, Origin{}, []Arch{{Name: "amd64", Targets: []simd.Target{simd.Scalar}, Groups: []link.Group{g}}})
	if err != nil {
		t.Fatal(err)
	}
	return string(files.ByName["simdop_amd64.go"]) + string(files.ByName["simdop_amd64.s"])
}

func TestAPackageHasOnlyWhatItNeeds(t *testing.T) {
	const plain = "SIMDOP_EXPORT void f(size_t n, float x[n], SIMDOP_STRING s[n]) {}"
	entry := []link.Entry{{Stack: 16, Limit: 16}}
	machinery := []string{"simdopStart", "simdopConstruct", "simdopDeepen", "entersyscall", "simdopSaveMode"}
	for _, c := range []struct {
		source string
		image  link.Image
		want   string
	}{
		{plain, link.Image{Entries: entry}, ""},
		{plain, link.Image{Entries: entry, Block: link.Block{Size: 8}}, "simdopStart"},
		{plain, link.Image{Entries: entry, Block: link.Block{Size: 8}, Constructors: entry}, "simdopStart simdopConstruct"},
		{plain, link.Image{Entries: []link.Entry{{Stack: 16, Limit: 999, NeedsContext: true}}}, "simdopDeepen"},
		{plain, link.Image{Entries: []link.Entry{{Stack: 16, Limit: 16, SetsMode: true}}}, "simdopSaveMode"},
		{strings.Replace(plain, "void", "SIMDOP_LONG_FROM(99) void", 1), link.Image{Entries: entry}, "entersyscall"},
	} {
		text := textOf(t, c.source, &c.image)
		for _, name := range machinery {
			if strings.Contains(text, name) != strings.Contains(c.want, name) {
				t.Errorf("a package that needs %q is wrong about %s:\n%s", c.want, name, text)
			}
		}
		if c.want == "entersyscall" && !strings.Contains(text, "if 4*len(x)+len(s) >= 99 {") {
			t.Errorf("the call's bytes are not counted:\n%s", text)
		}
	}
}

func TestSharedImageHasTheLargestFrame(t *testing.T) {
	image := &link.Image{Entries: []link.Entry{{Stack: 24, Limit: 24}, {Offset: 64, Stack: 1000, Limit: 1000}}}
	text := textOf(t, "SIMDOP_EXPORT void small(void) {}\nSIMDOP_EXPORT void large(void) {}", image)
	for _, want := range []string{
		"TEXT ·simdop_shared_scalar(SB), NOFRAME, $1008-0", "$·simdop_shared_scalar+192(SB)",
		"TEXT ·simdopEnterSmall(SB), NOFRAME, $1040-8", "TEXT ·simdopEnterLarge(SB), NOFRAME, $2016-8",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %s in\n%s", want, text)
		}
	}
}

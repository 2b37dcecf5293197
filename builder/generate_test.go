package builder_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
)

// BenchmarkLongComment shows that the time to generate follows a comment's size.
func BenchmarkLongComment(b *testing.B) {
	b.Setenv("PATH", "") // with no compiler, only simdop's own work counts
	for name, form := range map[string][3]string{
		"lines": {"", "// word\n", ""}, "block": {"/*", " * word\n", "*/"}, "line": {"//", " [a] word", "\n"}, "stars": {"/*", "********", "*/"},
		"quotes": {"//", " `` '' \" ", "\n"}, "code": {"// a\n", "//\n//\tb\n", ""},
	} {
		for _, size := range []int{1 << 20, 10 << 20} {
			b.Run(fmt.Sprint(name, "/", size>>20, "MB"), func(b *testing.B) {
				dir := b.TempDir()
				source := form[0] + strings.Repeat(form[1], size/len(form[1])) + form[2] + "SIMDOP_EXPORT void f(void) {}"
				op := builder.Op{Sources: []string{testtool.Write(b, filepath.Join(dir, "c/op.c"), source)}}
				b.SetBytes(int64(size))
				for b.Loop() {
					must(0, new(builder.Builder).Generate(b.Context(), op, dir, "op", nil))
				}
			})
		}
	}
}

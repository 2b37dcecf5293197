package persist

import (
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestANameMustBeDistinctInACheckpoint(t *testing.T) {
	f := newFiles()
	add(t, f, "w", rule.Lion, format.Float32, 0)
	add(t, f, "v.sum", rule.Lion, format.Float32, 0)
	for name, want := range map[string]string{
		"w":            "taken",
		"w.step":       `the state of "w"`,
		"w.exp_avg":    `the state of "w"`,
		"v":            `its state as "v.sum"`,
		"__metadata__": "reserve",
		"\xff":         "UTF-8",
	} {
		wantError(t, CheckName(f.Store, name, rule.Adagrad), fault.ErrName, want)
	}
	// Lion has no array with that suffix.
	must(t, CheckName(f.Store, "w.sum", rule.Adagrad))
	must(t, CheckName(f.Store, "v", rule.Lion))
}

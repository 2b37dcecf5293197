package benchpage

import (
	"os"
	"strings"
	"testing"

	"github.com/simdop/simdop/simd"
)

func table(target simd.Target, cpu string) string {
	return Heading(Title(target)+" against PyTorch", cpu) + "| a row from " + cpu + " |\n"
}

func scaling(cpu string) string { return Heading(ScalingTitle, cpu) + "| a row from " + cpu + " |\n" }

func TestARunReplacesOnlyWhatItMeasured(t *testing.T) {
	page := ""
	for _, run := range []struct {
		best           simd.Target
		measured, want string
		leads          bool
	}{
		{
			simd.AVX2, table(simd.AVX2, "Zen 2") + scaling("Zen 2"),
			table(simd.AVX2, "Zen 2") + scaling("Zen 2"), true,
		},
		{
			simd.AVX512, table(simd.AVX512, "Zen 4") + table(simd.AVX2, "Zen 4") + scaling("Zen 4"),
			table(simd.AVX512, "Zen 4") + table(simd.AVX2, "Zen 4") + scaling("Zen 4"), true,
		},
		{
			simd.NEON, table(simd.NEON, "M1") + scaling("M1"),
			table(simd.AVX512, "Zen 4") + table(simd.AVX2, "Zen 4") + table(simd.NEON, "M1") + scaling("M1"), false,
		},
		{
			simd.AVX2, table(simd.AVX2, "Zen 3") + scaling("Zen 3"),
			table(simd.AVX512, "Zen 4") + table(simd.AVX2, "Zen 3") + table(simd.NEON, "M1") + scaling("Zen 3"), false,
		},
	} {
		fromWindows := Merge(strings.ReplaceAll(page, "\n", "\r\n"), run.measured)
		page = Merge(page, run.measured)
		if page != introduction+run.want || fromWindows != page {
			t.Fatalf("after a run on %v the page is\n%s\nand from CRLF\n%s\nwant the tables\n%s", run.best, page, fromWindows, run.want)
		}
		if Leads(page, run.best) != run.leads {
			t.Errorf("%v leads: want %v, in\n%s", run.best, run.leads, page)
		}
	}
}

func TestTheManualsPageLosesNothing(t *testing.T) {
	file, err := os.ReadFile("../../../docs/benchmarks.md")
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(file), "\r\n", "\n")
	if got := Merge(page, ""); got != page {
		t.Errorf("a run that measures nothing would leave\n%s", got)
	}
}

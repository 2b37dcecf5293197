// Package benchpage puts docs/benchmarks.md together. No one CPU runs every target,
// so a run replaces only the tables that it has measured.
package benchpage

import (
	"fmt"
	"strings"

	"github.com/simdop/simdop/simd"
)

const introduction = `# Benchmarks

Written by ` + "`go tool mage compare`" + `; [performance.md](performance.md) has the method and what the figures mean.

Times are nanoseconds per parameter. Each figure is a median, ± half the distance between the quartiles.
In the rows with bfloat16 or packed moments, or with no master, simdop's state is smaller than PyTorch's.
`

// ScalingTitle is the title of the last section.
const ScalingTitle = "Scaling"

// Title is how the title of a target's section starts.
func Title(target simd.Target) string { return fmt.Sprintf("simdop (%v)", target) }

// Heading starts a section. It names the machine, since sections come from different runs.
func Heading(title, machine string) string { return "\n## " + title + "\n\n" + machine + "\n\n" }

// Merge returns a page with the measured sections, and those of the recorded page that
// they do not replace. The best target comes first.
func Merge(recorded, measured string) string {
	recorded = strings.ReplaceAll(recorded, "\r\n", "\n")
	var titles []string
	for _, target := range simd.All() {
		titles = append(titles, Title(target))
	}
	titles = append(titles, ScalingTitle)

	page := introduction
	for _, title := range titles {
		text := section(measured, title)
		if text == "" {
			text = section(recorded, title)
		}
		page += text
	}
	return page
}

// Leads reports whether a page's first table is that of target.
func Leads(page string, target simd.Target) bool {
	_, sections, _ := strings.Cut(page, "\n## ")
	return strings.HasPrefix(sections, Title(target))
}

// section returns the section whose title starts with title, or "" if there is none.
func section(page, title string) string {
	heading := "\n## " + title
	_, rest, found := strings.Cut(page, heading)
	if !found {
		return ""
	}
	rest, _, _ = strings.Cut(rest, "\n## ")
	return heading + strings.TrimRight(rest, "\n") + "\n"
}

package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/guptarohit/asciigraph"
	"golang.org/x/term"
)

// barWidth leaves the progress bar shorter than a line of results, which overwrites it.
const barWidth = 36

// DrawBar redraws the progress bar, if step has made it longer and out is a terminal.
func DrawBar(out io.Writer, step, last int) {
	before, now := barWidth*(step-1)/last, barWidth*step/last
	if before < now && now < barWidth && isTerminal(out) {
		fmt.Fprintf(out, "[%-*s] %2d%%\r", barWidth, strings.Repeat("=", now), 100*step/last)
	}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Plot draws losses, if there are enough for a line.
func Plot(out io.Writer, losses []float64, caption string) {
	if len(losses) > 1 {
		fmt.Fprintf(out, "\n%s\n", asciigraph.Plot(losses, asciigraph.Height(8), asciigraph.Width(60), asciigraph.Caption(caption)))
	}
}

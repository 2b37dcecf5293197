// Package cli is what the examples' command lines share: progress, the plot of the loss, and flags.
package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/guptarohit/asciigraph"
)

// barWidth leaves the progress bar shorter than a line of results, which overwrites it.
const barWidth = 36

// DrawBar redraws the progress bar, if step has made it longer. out should be a terminal.
func DrawBar(out io.Writer, step, last int) {
	if done := barWidth * step / last; done > barWidth*(step-1)/last && done < barWidth {
		fmt.Fprintf(out, "[%-*s] %2d%%\r", barWidth, strings.Repeat("=", done), 100*step/last)
	}
}

// Plot draws losses, if there are enough for a line.
func Plot(out io.Writer, losses []float64, caption string) {
	if len(losses) > 1 {
		fmt.Fprintf(out, "\n%s\n", asciigraph.Plot(losses, asciigraph.Height(8), asciigraph.Width(60), asciigraph.Caption(caption)))
	}
}

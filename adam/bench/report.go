package main

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A result is one workload's nanoseconds per parameter, for each contender.
type result struct {
	workload
	ours, torch, gorgonia, plain, limit sample
}

// String gives the median, and half the distance between the quartiles as a share of it.
func (s sample) String() string {
	if len(s) == 0 {
		return "–"
	}
	sorted := slices.Sorted(slices.Values(s))
	quarter := (len(s) - 1) / 4
	spread := (sorted[len(s)-1-quarter] - sorted[quarter]) / 2 / s.median()
	return fmt.Sprintf("%#.3g ±%.0f%%", s.median(), 100*spread)
}

func writeHeading(out io.Writer, withTorch bool) {
	columns := []string{"Workload", "simdop", "gorgonia", "Plain Go", "Limit", "Share of limit"}
	if withTorch {
		columns = slices.Insert(columns, 2, "PyTorch", "Times as fast")
	}
	fmt.Fprintf(out, "| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func (r result) writeRow(out io.Writer) {
	fmt.Fprintf(out, "| %s | %s ", r.Name, r.ours)
	if len(r.torch) > 0 {
		fmt.Fprintf(out, "| %s | **%s** ", r.torch, r.torch.over(r.ours))
	}
	share := "–"
	if len(r.limit) > 0 {
		share = fmt.Sprintf("%.0f%%", 100*r.limit.over(r.ours).median())
	}
	fmt.Fprintf(out, "| %s | %s | %s | %s |\n", r.gorgonia, r.plain, r.limit, share)
}

// writeChart draws our speed over PyTorch's, a bar for each workload. The scale is
// logarithmic, and the bars start at a tie.
func writeChart(path, title string, results []result) error {
	var doublings plotter.Values
	var names []string
	var labels plotter.XYLabels
	for i, r := range slices.Backward(results) {
		ratio := r.torch.over(r.ours).median()
		doublings = append(doublings, math.Log2(ratio))
		names = append(names, r.Name)
		labels.XYs = append(labels.XYs, plotter.XY{X: max(math.Log2(ratio), 0), Y: float64(len(results) - 1 - i)})
		labels.Labels = append(labels.Labels, fmt.Sprintf("%#.3g×", ratio))
	}
	bars, err := plotter.NewBarChart(doublings, vg.Points(14))
	if err != nil {
		return err
	}
	bars.Horizontal = true
	bars.Color = color.RGBA{0x00, 0x7d, 0x9c, 0xff}
	bars.LineStyle.Width = 0
	text, err := plotter.NewLabels(labels)
	if err != nil {
		return err
	}
	text.Offset = vg.Point{X: 4, Y: -3}
	tie, err := plotter.NewLine(plotter.XYs{{X: 0, Y: -0.5}, {X: 0, Y: float64(len(results)) - 0.5}})
	if err != nil {
		return err
	}

	p := plot.New()
	p.Title.Text = title
	p.X.Label.Text = "times as fast as PyTorch (log scale; 1× is a tie)"
	p.Add(bars, tie, text)
	p.NominalY(names...)
	p.X.Min, p.X.Max = min(p.X.Min, 0)-0.25, math.Ceil(p.X.Max+0.25)
	var ticks plot.ConstantTicks
	for x := math.Ceil(p.X.Min); x <= p.X.Max; x++ {
		ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprintf("%g×", math.Exp2(x))})
	}
	p.X.Tick.Marker = ticks
	// An SVG would need the reader to have the font that it was laid out in.
	height := vg.Length(0.9+0.25*float64(len(results))) * vg.Inch
	canvas := vgimg.NewWith(vgimg.UseWH(8*vg.Inch, height), vgimg.UseDPI(160))
	p.Draw(draw.Crop(draw.New(canvas), 8, -8, 8, -8))
	var picture bytes.Buffer
	if err := png.Encode(&picture, canvas.Image()); err != nil {
		return err
	}
	return os.WriteFile(path, picture.Bytes(), 0o666)
}

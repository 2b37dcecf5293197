// Command bench measures simdop's AdamW beside PyTorch's fused one, gorgonia's
// solver, a plain Go loop and the limit that memory sets. It prints Markdown.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/simdop/simdop/simd"
)

var (
	python = flag.String("python", "", "a Python that has torch and numpy; without one, PyTorch is left out")
	rounds = flag.Int("rounds", 15, "turns that each contender gets at each workload")
	only   = flag.String("only", "", "run just the workloads that match this regular expression; the second table is named scaling")
	quick  = flag.Bool("quick", false, "leave out the slow Go peers, and the 640M run, which takes 12 GB")
	docs   = flag.String("docs", "", "write benchmarks.md and benchmarks.png to this directory")
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	check(err)
	if *rounds < 1 {
		log.Fatalf("-rounds is %d; it must be at least 1", *rounds)
	}
	if *python == "" {
		log.Print("PyTorch is left out: no Python was given")
	}

	var page bytes.Buffer
	out := io.MultiWriter(os.Stdout, &page)
	cpu := simd.Host()
	fmt.Fprintf(out, "# Benchmarks\n\nWritten by `go tool mage compare`; [performance.md](performance.md) has the method and what the figures mean.\n\n"+
		"%s, %d threads, %d KiB L2, %d MiB L3; %s %s/%s. Times are nanoseconds per parameter.\n"+
		"Each figure is the median of %d rounds, ± half the distance between the quartiles.\n"+
		"In the rows with bfloat16 or packed moments, or with no master, simdop's state is smaller than PyTorch's.\n\n",
		cpu.Model, runtime.NumCPU(), cpu.L2/k, cpu.L3/m, runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds)

	results, title := compare(out, simd.Best(), wanted)
	if simd.Best() == simd.AVX512 {
		compare(out, simd.AVX2, wanted)
	}
	if wanted.MatchString("scaling") {
		fmt.Fprint(out, "## Scaling\n\n")
		scaling(out, *rounds, !*quick)
	}

	if *docs == "" {
		return
	}
	if *only != "" || *quick || !slices.ContainsFunc(results, func(r result) bool { return len(r.torch) > 0 }) {
		log.Printf("%s is unchanged, since this run left something out", *docs)
		return
	}
	check(os.WriteFile(filepath.Join(*docs, "benchmarks.md"), page.Bytes(), 0o666))
	check(writeChart(filepath.Join(*docs, "benchmarks.png"), title+", "+cpu.Model, results))
}

// compare writes the table of one target.
func compare(out io.Writer, target simd.Target, wanted *regexp.Regexp) (results []result, title string) {
	title = fmt.Sprintf("simdop (%v)", target)
	var torch *torchPeer
	if *python != "" {
		var err error
		if torch, err = startTorch(*python, target); err != nil {
			log.Printf("PyTorch is left out: %v", err)
		} else {
			defer torch.stop()
			title += " against " + torch.version
		}
	}
	fmt.Fprintf(out, "## %s\n\n", title)
	writeHeading(out, torch != nil)
	for _, w := range workloads {
		if !wanted.MatchString(w.Name) || w.Convert != "" && target != simd.Best() {
			continue
		}
		s := onFreshMemory(*rounds, w.elements(), func() []turn {
			turns := []turn{ours(w, target), torch.turn(w), nil, nil, limit(w)}
			if !*quick && target == simd.Best() && w.elements() <= m {
				turns[2], turns[3] = gorgoniaSolver(w), plainLoop(w)
			}
			return turns
		})
		r := result{w, s[0], s[1], s[2], s[3], s[4]}
		r.writeRow(out)
		results = append(results, r)
	}
	fmt.Fprintln(out)
	return results, title
}

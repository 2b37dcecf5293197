// Command bench measures simdop's AdamW beside PyTorch's fused one, gorgonia's
// solver, a plain Go loop and the limit that memory sets. It prints Markdown.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/benchpage"
	"github.com/simdop/simdop/simd"
)

var (
	python = flag.String("python", "", "a Python that has torch and numpy; without one, PyTorch is left out")
	rounds = flag.Int("rounds", 15, "turns that each contender gets at each workload")
	only   = flag.String("only", "", "run just the workloads that match this regular expression; the second table is named scaling")
	quick  = flag.Bool("quick", false, "leave out the slow Go peers, and the 640M run, which takes 12 GB")
	docs   = flag.String("docs", "", "update benchmarks.md and benchmarks.png in this directory")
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

	var measured strings.Builder
	out := io.MultiWriter(os.Stdout, &measured)
	results, title := compare(out, simd.Best(), wanted)
	complete := *only == "" && !*quick && hasTorch(results)
	if simd.Best() == simd.AVX512 {
		narrower, _ := compare(out, simd.AVX2, wanted)
		complete = complete && hasTorch(narrower)
	}
	if wanted.MatchString("scaling") {
		fmt.Fprint(out, benchpage.Heading(benchpage.ScalingTitle, machine()))
		scaling(out, *rounds, !*quick)
	}

	if *docs == "" {
		return
	}
	if !complete {
		log.Printf("%s is unchanged, since this run left something out", *docs)
		return
	}
	check(record(*docs, measured.String(), title, results))
}

func hasTorch(results []result) bool {
	return slices.ContainsFunc(results, func(r result) bool { return len(r.torch) > 0 })
}

// machine describes where and how a table was measured.
func machine() string {
	cpu := simd.Host()
	return fmt.Sprintf("%s, %d threads, %d KiB L2, %d MiB L3; %s %s/%s; %d rounds.",
		cpu.Model, runtime.NumCPU(), cpu.L2/k, cpu.L3/m, runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds)
}

// record puts the measured tables in the page. The chart shows the page's first table,
// so it is not redrawn if this CPU lacks that table's target.
func record(dir, measured, title string, results []result) error {
	path := filepath.Join(dir, "benchmarks.md")
	recorded, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	page := benchpage.Merge(string(recorded), measured)
	err = os.WriteFile(path, []byte(page), 0o666)
	if err != nil || !benchpage.Leads(page, simd.Best()) {
		return err
	}
	return writeChart(filepath.Join(dir, "benchmarks.png"), title+", "+simd.Host().Model, results)
}

// compare writes the table of one target.
func compare(out io.Writer, target simd.Target, wanted *regexp.Regexp) (results []result, title string) {
	title = benchpage.Title(target)
	var torch *torchPeer
	if *python != "" {
		var err error
		torch, err = startTorch(*python, target)
		if err != nil {
			log.Printf("PyTorch is left out: %v", err)
		} else {
			defer torch.stop()
			title += " against " + torch.version
		}
	}
	fmt.Fprint(out, benchpage.Heading(title, machine()))
	writeHeading(out, torch != nil)
	isBest := target == simd.Best()
	for _, w := range workloads {
		canRun := isBest || w.Convert == "" // Convert always takes the best target
		if !canRun || !wanted.MatchString(w.Name) {
			continue
		}
		s := onFreshMemory(*rounds, w.elements(), func() []turn {
			turns := []turn{ours(w, target), torch.turn(w), nil, nil, limit(w)}
			if !*quick && isBest && w.elements() <= m {
				turns[2], turns[3] = gorgoniaSolver(w), plainLoop(w)
			}
			return turns
		})
		r := result{w, s[0], s[1], s[2], s[3], s[4]}
		r.writeRow(out)
		results = append(results, r)
	}
	return results, title
}

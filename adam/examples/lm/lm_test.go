package main

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/simdop/simdop/adam/examples/internal/cli"
)

var tinyText = strings.Repeat("the quick brown fox\njumps over the lazy dog\n", 40)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// setUp moves to a new directory, which has the file "text".
func setUp(t *testing.T) {
	if testing.Short() {
		t.Skip("trains a model")
	}
	t.Chdir(t.TempDir())
	write("text", tinyText)
}

func write(path, text string) { must(0, os.WriteFile(path, []byte(text), 0o666)) }

func sameFiles(a, b string) bool { return bytes.Equal(must(os.ReadFile(a)), must(os.ReadFile(b))) }

// train runs the command with a tiny model, and returns what it prints.
func train(ctx context.Context, args string) (string, error) {
	var c command
	if _, err := kong.Must(&c, cli.Vars).Parse(strings.Fields("--text=text --width=32 --layers=1 --steps=6 " + args)); err != nil {
		return "", err
	}
	var out strings.Builder
	err := c.run(ctx, &out)
	return out.String(), err
}

func heldOutLoss(out string) float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(`Held-out loss: (\S+)`).FindStringSubmatch(out)[1], 64))
}

func TestGradientsMatchDifferences(t *testing.T) {
	setUp(t)
	tr := must(newTrainer(recipe{Width: 64, Layers: 2, Dense: true}, []byte(tinyText), 2, nil))
	batches := tr.microBatchesOf(0)[:2]
	tr.accumulate(batches)
	names, values, grads := []string{"embedding"}, [][]float32{tr.dense.Value}, [][]float32{slices.Clone(tr.dense.Grad)}
	for _, w := range tr.model.weights {
		// In thirds, so that the values' gradient cannot hide that of the queries or the keys.
		for third := range 3 {
			from, to := third*len(w.Value)/3, (third+1)*len(w.Value)/3
			names, values, grads = append(names, w.Name), append(values, w.Value[from:to]), append(grads, slices.Clone(w.Grad[from:to]))
		}
	}
	for k, value := range values {
		// Along the signs of the gradient, the slope is its L1 norm, and is large enough for float32.
		const h = 1.0 / 4096
		var got float64
		old := slices.Clone(value)
		at := func(offset float64) float64 {
			defer copy(value, old)
			for i, g := range grads[k] {
				value[i] += float32(offset * math.Copysign(1, float64(g)))
			}
			return tr.accumulate(batches)
		}
		for _, g := range grads[k] {
			got += math.Abs(float64(g))
		}
		if want := (at(h) - at(-h)) / (2 * h); !(math.Abs(got-want) < 0.01*want+0.03) || got == 0 {
			t.Errorf("%s: the gradient gives the slope %g, and differences %g", names[k], got, want)
		}
	}
}

func TestNoTokenSeesALaterOne(t *testing.T) {
	setUp(t)
	m, g := newModel(32, 1, 1), new(gradient)
	g.reset(m)
	text := []byte(tinyText[:window])
	before := m.logits(new(tape), g, text).value
	text[40] = '!'
	for i, x := range m.logits(new(tape), g, text).value[:window] {
		if changed := x != before[i]; changed != (i >= 40) {
			t.Errorf("after a change to token 40, column %d has changed: %t", i, changed)
		}
	}
}

func TestATextIsLearnedAndItsWeightsStartAnotherRun(t *testing.T) {
	setUp(t)
	out := must(train(t.Context(), "--steps=80 --lr=0.02 --save-weights=weights"))
	if heldOutLoss(out) > 0.3 || !strings.Contains(out, "quick brown") || !strings.Contains(out, "training loss") {
		t.Errorf("the text was not learned:\n%s", out)
	}
	for _, mode := range []string{"", "--dense"} {
		if got := heldOutLoss(must(train(t.Context(), "--steps=0 --seed=2 --weights=weights "+mode))); got != heldOutLoss(out) {
			t.Errorf("with %q, the weights have the loss %g, want %g", mode, got, heldOutLoss(out))
		}
	}
}

func TestATableStepsAsAParamWhenEveryStepHasTheSameTokens(t *testing.T) {
	setUp(t)
	must(train(t.Context(), "--steps=2 --save-weights=table"))
	must(train(t.Context(), "--steps=2 --save-weights=dense --dense"))
	load := func(path string) []float32 {
		c := command{recipe: recipe{Width: 32, Layers: 1}, Text: "text", Weights: path}
		return must(c.prepare(os.Stdout)).model.embedding
	}
	// The gradient's norm is summed in another order, so clipping may round differently.
	if !slices.EqualFunc(load("table"), load("dense"), func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Error("the embeddings differ")
	}
}

// stopAfter is a context that ends once it has been asked so many times.
type stopAfter struct {
	context.Context
	left int
}

func (s *stopAfter) Err() error {
	s.left--
	if s.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptedRunEndsAsAnUnbrokenOneOnOtherThreads(t *testing.T) {
	modes := []string{"--dense"}
	for moments := range cli.Moments {
		modes = append(modes, "--moments="+moments)
	}
	for _, mode := range modes {
		setUp(t)
		must(train(t.Context(), mode+" --threads=1 --checkpoint=whole"))
		must(train(&stopAfter{t.Context(), 3}, mode+" --threads=2"))
		saved := must(filepath.Glob("lm-*.safetensors"))[0]
		if sameFiles(saved, "whole") {
			t.Fatal("the run was not interrupted")
		}
		must(train(t.Context(), mode+" --threads=3 --resume="+saved))
		if !sameFiles(saved, "whole") {
			t.Errorf("with %s, the resumed run ends elsewhere", mode)
		}
	}
}

// killAfter is a context that ends its goroutine, with no time to save, once it has been asked so many times.
type killAfter struct{ stopAfter }

func (k *killAfter) Err() error {
	if k.stopAfter.Err() != nil {
		runtime.Goexit()
	}
	return nil
}

func TestAKilledRankHasSavedAsItWent(t *testing.T) {
	for flags, want := range map[string]int{"--steps=20": 2, "--steps=20 --save-every=0s": 3} {
		setUp(t)
		var rank sync.WaitGroup
		rank.Go(func() { must(train(&killAfter{stopAfter{t.Context(), 3}}, "--mpi "+flags)) })
		rank.Wait()
		saved := must(filepath.Glob("lm-*.safetensors"))
		if len(saved) != 1 {
			t.Fatalf("with %s, it left the checkpoints %q", flags, saved)
		}
		c := command{recipe: recipe{Steps: 20, Width: 32, Layers: 1, LR: 0.006, Moments: "float32", Seed: 1}, Text: "text", Resume: saved[0]}
		if got := len(must(c.prepare(os.Stdout)).Losses); got != want {
			t.Errorf("with %s, it saved step %d, want %d", flags, got, want)
		}
	}
}

func TestAFinishedRankLeavesOnlyACheckpointThatWasAskedFor(t *testing.T) {
	setUp(t)
	out := must(train(t.Context(), "--mpi"))
	must(train(t.Context(), "--mpi --checkpoint=asked"))
	if files := must(filepath.Glob("*")); !slices.Equal(files, []string{"asked", "text"}) || !strings.Contains(out, "--resume lm-") {
		t.Errorf("it left %q, and printed:\n%s", files, out)
	}
}

func TestCRLFAndAByteOrderMarkChangeNothing(t *testing.T) {
	setUp(t)
	write("windows", "\ufeff"+strings.ReplaceAll(tinyText, "\n", "\r\n"))
	if got := string(must(readText("windows"))); got != tinyText {
		t.Errorf("got %q", got)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	setUp(t)
	write("short", "light")
	write("wide", "\xff\xfe"+tinyText)
	write("other", tinyText+"!")
	must(train(t.Context(), "--checkpoint=saved --save-weights=weights"))
	for args, want := range map[string]string{
		"--text=absent":                "name a text file with --text",
		"--text=short":                 "needs at least 1300",
		"--text=wide":                  "UTF-16",
		"--resume=saved --text=other":  "another text",
		"--resume=saved --seed=2":      "was trained with --steps=6",
		"--resume=weights":             "weights",
		"--checkpoint=saved":           "saved exists",
		"--checkpoint=absent/file":     "absent",
		"--save-weights=absent/file":   "absent",
		"--weights=weights --layers=2": "blocks.1.",
		"--weights=weights --width=64": "embedding",
		"--width=40":                   "multiple of 32",
		"--steps=-1":                   "negative",
		"--moments=int4":               "bfloat16",
		"--lr=1000":                    "lower --lr",
	} {
		if _, err := train(t.Context(), args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

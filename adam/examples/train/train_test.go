package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/simdop/simdop/adam/examples/internal/cli"
)

func train(ctx context.Context, out io.Writer, args ...string) error {
	var c command
	if _, err := kong.Must(&c, cli.Vars).Parse(args); err != nil {
		return err
	}
	return c.run(ctx, out)
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("trains a network")
	}
}

var modes = []string{"", "--moments=bfloat16", "--precision=bfloat16 --clip=1", "--precision=bfloat16 --no-master --moments=bfloat16", "--precision=float16",
	"--rule=lion", "--rule=adagrad"}

func TestDigitsAreLearnedInEveryPrecision(t *testing.T) {
	skipIfShort(t)
	for _, mode := range modes {
		var out strings.Builder
		if err := train(t.Context(), &out, strings.Fields(mode)...); err != nil {
			t.Fatal(err)
		}
		found := regexp.MustCompile(`(?s)on 359 held-out images: ([\d.]+)%.*scalar .* ns per parameter`).FindStringSubmatch(out.String())
		if found == nil || must(strconv.ParseFloat(found[1], 64)) < 96 {
			t.Errorf("with %q:\n%s", mode, &out)
		}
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

func TestAnInterruptedRunEndsAsAnUnbrokenOne(t *testing.T) {
	skipIfShort(t)
	for _, mode := range modes {
		t.Chdir(t.TempDir())
		run := func(ctx context.Context, args string) {
			if err := train(ctx, io.Discard, strings.Fields(mode+" --epochs=3 "+args)...); err != nil {
				t.Fatal(err)
			}
		}
		run(&stopAfter{t.Context(), 70}, "")
		saved := must(filepath.Glob("digits-*.safetensors"))[0]
		early := must(os.ReadFile(saved))
		run(t.Context(), "--resume="+saved)
		run(t.Context(), "--checkpoint=whole")
		if whole := must(os.ReadFile("whole")); bytes.Equal(early, whole) || !bytes.Equal(must(os.ReadFile(saved)), whole) {
			t.Errorf("with %q, the resumed run ends elsewhere", mode)
		}
	}
}

func TestASavedFlagThatIsLeftOutHasItsDefault(t *testing.T) {
	d, path := must(digits()), filepath.Join(t.TempDir(), "run")
	r := recipe{Data: "digits", Rule: "adamw", Precision: "float32", Moments: "float32", Batch: 32, LR: 0.01, Seed: 1}
	saved := must(newTrainer(r, d))
	saved.Flags = "--data=digits --precision=float32 --moments=float32 --no-master=false --clip=0 --batch=32 --lr=0.01 --seed=1"
	must(0, saved.save(path))
	if err := must(newTrainer(r, d)).resume(path); err != nil {
		t.Error(err)
	}
	r.Rule = "lion"
	if err := must(newTrainer(r, d)).resume(path); err == nil || !strings.Contains(err.Error(), "was trained with") {
		t.Errorf("another rule gives the error %v", err)
	}
}

func TestGradientsMatchDifferences(t *testing.T) {
	d := must(digits())
	n, batch := newNetwork(d, "float32", 1), d.train[:5]
	for _, x := range []*parameter{n.fc1.weight, n.fc1.bias, n.fc2.weight, n.fc2.bias} {
		for _, i := range []int{3, len(x.value) / 3, len(x.value) / 6} {
			const h = 1e-3
			at := func(offset float32) float64 {
				defer func(old float32) { x.value[i] = old }(x.value[i])
				x.value[i] += offset
				return n.backward(batch, 1)
			}
			want := (at(h) - at(-h)) / (2 * h)
			at(0)
			if math.Abs(float64(x.grad[i])-want) > 1e-4 {
				t.Errorf("element %d of %d has the gradient %g, want %g", i, len(x.value), x.grad[i], want)
			}
		}
	}
}

func writeIDX(path string, body []byte, header ...uint32) {
	file := must(os.Create(path))
	defer file.Close()
	w := gzip.NewWriter(file)
	defer w.Close()
	must(w.Write(append(must(binary.Append(nil, binary.BigEndian, header)), body...)))
}

func TestBadInputIsNamed(t *testing.T) {
	skipIfShort(t)
	t.Chdir(t.TempDir())
	for dir, labels := range map[string][]byte{"good": {0, 9}, "cut": {0}, "label": {0, 10}} {
		must(0, os.Mkdir(dir, 0o777))
		for _, part := range []string{"/train", "/t10k"} {
			writeIDX(dir+part+"-images-idx3-ubyte.gz", make([]byte, 2*784), 0x803, 2, 28, 28)
			writeIDX(dir+part+"-labels-idx1-ubyte.gz", labels, 0x801, 2)
		}
	}
	if err := train(t.Context(), io.Discard, "--data=fashion", "--dir=good", "--checkpoint=saved"); err != nil {
		t.Fatal(err)
	}
	before := must(os.ReadFile("saved"))
	for args, want := range map[string]string{
		"--data=fashion --dir=absent":                        "install Debian's dataset-fashion-mnist",
		"--data=fashion --dir=cut":                           "not a whole IDX file",
		"--data=fashion --dir=label":                         "has the label 10",
		"--data=fashion --dir=good --resume=saved --batch=1": "was trained with --data=fashion",
		"--resume=saved":                                     "fc1.",
		"--checkpoint=saved":                                 "saved exists",
		"--checkpoint=absent/file":                           "absent",
		"--precision=float16 --no-master":                    "NoMaster",
		"--batch=-1":                                         "must be positive",
		"--lr=1e17":                                          "lower --lr",
	} {
		if err := train(t.Context(), io.Discard, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	if !bytes.Equal(must(os.ReadFile("saved")), before) {
		t.Error("the checkpoint has changed")
	}
}

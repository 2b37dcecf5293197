package shard

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestEveryRankReadsWhatOnlyRank0Opens(t *testing.T) {
	onEachRank(t, 3, func(t *testing.T, w *World) {
		ranks := join(w)
		calls := 0
		path, err := ranks.OnRoot(func() (string, error) {
			calls++
			return "model", nil
		})
		if path != "model" || err != nil {
			t.Errorf("rank %d found %q, %v", w.Rank(), path, err)
		}
		f, err := ranks.Open(func() (checkpoint.Opened, error) {
			calls++
			return checkpoint.Opened{ReaderAt: strings.NewReader("abcde"), Size: 5}, nil
		})
		if f.Size != 5 || err != nil {
			t.Errorf("rank %d opened %d bytes, %v", w.Rank(), f.Size, err)
			return
		}
		if touchedFiles := calls > 0; touchedFiles != (w.Rank() == root) {
			t.Errorf("rank %d made %d calls", w.Rank(), calls)
		}

		b := make([]byte, 3)
		if n, err := f.ReadAt(b, 1); string(b[:n]) != "bcd" || err != nil {
			t.Errorf("rank %d read %q, %v", w.Rank(), b[:n], err)
		}
		if n, err := f.ReadAt(b, 3); string(b[:n]) != "de" || !errors.Is(err, io.EOF) {
			t.Errorf("at the end, rank %d read %q, %v", w.Rank(), b[:n], err)
		}
	})
}

func TestEveryRankHearsOfAFaultInAFile(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		ranks := join(w)
		_, findErr := ranks.OnRoot(func() (string, error) { return "", fs.ErrPermission })
		_, openErr := ranks.Open(func() (checkpoint.Opened, error) { return checkpoint.Opened{}, fs.ErrPermission })
		saveErr := ranks.Save(nil, func(Fetch) error { return fs.ErrPermission })
		for method, err := range map[string]error{"OnRoot": findErr, "Open": openErr, "Save": saveErr} {
			if !errors.Is(err, fs.ErrPermission) {
				t.Errorf("%s gives %v on rank %d", method, err, w.Rank())
			}
		}
	})
}

func TestASaveFetchesStateFromTheRanksThatHoldIt(t *testing.T) {
	const n = 3*kernel.Block + 7
	want := make([]float32, n)
	for i := range want {
		want[i] = float32(i)
	}
	got := make([]float32, n)
	onEachRank(t, 3, func(t *testing.T, w *World) {
		o := newOptimizer(t, join(w), plainAdam)
		o.add(paramOf(&[]float32{0}, new([]float32)))
		value := make([]float32, n)
		s := o.add(paramOf(&value, new([]float32)))
		o.ranks.Cut(o.store.Slots())
		o.store.Prepare(o.store.Slots())
		s.Write(rule.SecondMoment, 0, n, numbersOf(want))
		if s.Bytes(rule.SecondMoment, 0, n) != nil {
			t.Errorf("rank %d holds all the state", w.Rank())
		}
		o.check(o.ranks.Save(o.store.Slots(), func(fetch Fetch) error {
			for first, length := range checkpoint.Pieces(n) {
				fetch(1, rule.SecondMoment, first, length, numbersOf(got[first:]))
			}
			return nil
		}))
	})
	if !slices.Equal(got, want) {
		t.Error("rank 0 fetched other numbers than the ranks hold")
	}
}

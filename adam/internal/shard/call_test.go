package shard

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestRanksAgreeOrNameTheirFirstDifference(t *testing.T) {
	usual := func(c Call) { c.Number("LR", 1) }
	for want, odd := range map[string]func(Call){
		"rank 0 has LR 1, and rank 2 has LR 2":         func(c Call) { c.Number("LR", 2) },
		"rank 0 has LR 1, and rank 2 has nothing more": func(Call) {},
		`rank 0 has nothing more, and rank 2 has "w" with a Shape true`: func(c Call) {
			usual(c)
			c.About("w")
			c.Flag("a Shape", true)
		},
	} {
		onEachRank(t, 3, func(t *testing.T, w *World) {
			c := w.Describe("Step")
			if w.Rank() == 2 {
				odd(c)
			} else {
				usual(c)
			}
			if err := c.Agree(nil); !errors.Is(err, fault.ErrConfig) || !strings.HasSuffix(err.Error(), want) {
				t.Errorf("rank %d got %v, want %s", w.Rank(), err, want)
			}
			c = w.Describe("Step")
			usual(c)
			if err := c.Agree(nil); err != nil {
				t.Errorf("the next call, which is the same on all ranks, gives %v", err)
			}
		})
	}
}

func TestEachKindOfFactIsCompared(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		optimizers := []Ranks{join(w), join(w)}
		if err := optimizers[w.Rank()].Describe("Step").Agree(nil); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("steps of two optimizers give %v", err)
		}

		value := make([]float32, 1+w.Rank())
		slot := newOptimizer(t, optimizers[0], plainSGD).add(paramOf(&value, new([]float32)))
		hyper := rule.Hyper{Rule: rule.SGD, Values: [12]float64{1, 0.5 * float64(w.Rank())}}
		for _, fact := range []struct {
			key string
			add func(Call)
		}{
			{"the seed", func(c Call) { c.Text("the seed", strings.Repeat("1", w.Rank())) }},
			{"the checksum of M", func(c Call) { c.Checksum("M", []byte{byte(w.Rank())}) }},
			{"Momentum", func(c Call) { c.Hyperparameters(&hyper) }},
			{"the shape", func(c Call) { c.Declaration(slot) }},
		} {
			c := w.Describe("Add")
			fact.add(c)
			if err := c.Agree(nil); err == nil || !strings.Contains(err.Error(), fact.key) {
				t.Errorf("a difference in %s gives %v", fact.key, err)
			}
		}
	})
}

func TestEveryRankGetsTheLowestRanksError(t *testing.T) {
	for _, c := range []struct {
		err, kind error
		want      string
	}{
		{fault.Errorf(fault.ErrLength, "too short"), fault.ErrLength, "adam: rank 1: too short"},
		{fs.ErrNotExist, fs.ErrNotExist, "rank 1: file does not exist"},
		{syscall.ENOSPC, syscall.ENOSPC, "rank 1: " + syscall.ENOSPC.Error()},
	} {
		onEachRank(t, 3, func(t *testing.T, w *World) {
			byRank := []error{nil, c.err, fault.ErrName}
			err := w.Describe("Step").Agree(byRank[w.Rank()])
			if !errors.Is(err, c.kind) || errors.Is(err, fault.ErrName) || err.Error() != c.want {
				t.Errorf("rank %d got %q, want %q and its kind alone", w.Rank(), err, c.want)
			}
		})
	}
}

func TestNoRankAgreesWithOneThatHasLeft(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		if w.Rank() == 1 {
			return
		}
		if err := w.Describe("Step").Agree(nil); !errors.Is(err, errRankLeft) {
			t.Errorf("got %v, want %v", err, errRankLeft)
		}
	})
}

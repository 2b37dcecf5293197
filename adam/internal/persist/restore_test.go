package persist

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// meddlingRanks run a function when a load has ended its first pass, and makes state for the second.
type meddlingRanks struct {
	shard.Ranks
	meddle func()
}

func (r meddlingRanks) Cut([]*store.Slot) { r.meddle() }

func betweenPasses(f Files, meddle func()) Files {
	f.Ranks = meddlingRanks{f.Ranks, meddle}
	return f
}

func TestACheckpointThatChangesBetweenThePassesTearsTheStore(t *testing.T) {
	sound := saved(t, trained(t))
	file, err := checkpoint.Read(bytes.NewReader(sound), int64(len(sound)))
	must(t, err)
	dataStart := 8 + int(binary.LittleEndian.Uint64(sound))
	offsets := map[string]int{"the header": bytes.Index(sound, []byte("lion"))}
	for _, tensor := range file.Tensors {
		offsets[tensor.Name] = dataStart + int(tensor.Offsets[0])
	}
	for part, offset := range offsets {
		t.Run(part, func(t *testing.T) {
			f, changing := untrained(t), slices.Clone(sound)
			change := func() { changing[offset] = sound[offset] + 1 }
			wantError(t, load(betweenPasses(f, change), changing), fault.ErrCheckpoint, "changed while it was being read")
			wantError(t, f.Store.TornError(), fault.ErrCheckpoint, "load again")

			_, err := f.LoadWeights(onDisk(t, sound), nil, false)
			must(t, err)
			if f.Store.TornError() == nil {
				t.Error("weights alone have mended the state")
			}
			must(t, load(f, sound))
			must(t, f.Store.TornError())
		})
	}
}

func TestAnotherLibrarysCheckpointMayNotChangeBetweenThePassesEither(t *testing.T) {
	f := newFiles()
	add(t, f, "w", rule.Adam, format.Float32, 0)
	file := foreignFile(t, nil, tensors{"w": floats(1)})
	change := func() { file[len(file)-1] = 0 }
	wantError(t, load(betweenPasses(f, change), file), fault.ErrCheckpoint, "changed while it was being read")
	wantError(t, f.Store.TornError(), fault.ErrCheckpoint, "load again")
}

// Such a model has no checksums, so the second pass must look at its numbers and its header again.
func TestAModelThatChangesBetweenThePassesTearsTheStore(t *testing.T) {
	for want, changed := range map[string]tensors{
		"overflows":                       {"w": floats(1e6)},
		"changed while it was being read": {"v": floats(1)},
	} {
		f := newFiles()
		add(t, f, "w", rule.Adam, format.Float16, 0)
		path := onDisk(t, foreignFile(t, nil, tensors{"w": floats(1)}))
		change := func() { must(t, os.WriteFile(path, foreignFile(t, nil, changed), 0o666)) }
		_, err := betweenPasses(f, change).LoadWeights(path, nil, false)
		wantError(t, err, fault.ErrCheckpoint, want)
		wantError(t, f.Store.TornError(), fault.ErrCheckpoint, "load again")
	}
}

func TestATensorOfSeveralPiecesIsRestoredWhole(t *testing.T) {
	want := make([]float64, 2*checkpoint.PieceLen+1)
	for i := range want {
		want[i] = float64(i)
	}
	file := foreignFile(t, nil, tensors{"w": floats(want...), "w.exp_avg": floats(want...)})
	for _, stored := range []format.Format{format.Float32, format.Float64} { // read in place, and converted
		f := newFiles()
		w := add(t, f, "w", rule.Lion, stored, make([]float64, len(want))...)
		_, err := f.Load(bytes.NewReader(file), int64(len(file)), true, new(uint64))
		must(t, err)
		if !slices.Equal(arrayOf(w, rule.Value), want) || !slices.Equal(arrayOf(w, rule.FirstMoment), want) {
			t.Errorf("the numbers differ in %v", stored)
		}
	}
}

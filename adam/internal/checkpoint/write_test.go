package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"
)

func TestAFileHasItsWidestTensorsFirstAndIsLittleEndian(t *testing.T) {
	var s Snapshot
	narrow, wide := []int16{0x0102}, []int64{0x0304}
	add(t, &s, "narrow", "I16", narrow)
	add(t, &s, "byte", "U8", []uint8{9})
	add(t, &s, "wide", "I64", wide)
	file := written(t, &s, nil, nil)

	const data = "\x04\x03\x00\x00\x00\x00\x00\x00" + "\x02\x01" + "\x09"
	header, hasData := bytes.CutSuffix(file, []byte(data))
	if !hasData || len(header)%8 != 0 {
		t.Errorf("got %q, want %q after a multiple of 8 bytes", file, data)
	}
	if bytes.Contains(header, []byte(ReservedPrefix)) {
		t.Errorf("a file with no stamp has the header %q", header)
	}
	if narrow[0] != 0x0102 || wide[0] != 0x0304 {
		t.Errorf("writing has changed its sources to %#x and %#x", narrow, wide)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	want := make([]float32, 2*PieceLen+3)
	for i := range want {
		want[i] = float32(i)
	}
	var s Snapshot
	add(t, &s, "w", "F32", want)
	add(t, &s, "empty", "U8", []uint8{})
	meta, stamp := map[string]string{"epoch": "3"}, newStamp()
	f, err := read(written(t, &s, meta, stamp))
	must(t, err)
	must(t, f.Verify(true))

	got := make([]float32, len(want))
	r := f.Reader(f.Tensors[0])
	for first, n := range Pieces(len(got)) {
		must(t, r.Read(bytesOf(got[first:first+n])))
	}
	if !slices.Equal(got, want) {
		t.Error("the numbers differ")
	}
	must(t, f.ReadPiece(f.Tensors[0], bytesOf(got[:1]), 4*5))
	if got[0] != 5 {
		t.Errorf("element 5 is %v", got[0])
	}
	if f.Stamp.Seed != stamp.Seed || !maps.Equal(f.Stamp.Rules, stamp.Rules) {
		t.Errorf("the stamp is %+v, want %+v", f.Stamp, stamp)
	}
	if got := f.TakeMeta(); !maps.Equal(got, map[string]string{"epoch": "3"}) {
		t.Errorf("the metadata is %v", got)
	}
}

func TestCopyTakesThePickedTensorsOfAModel(t *testing.T) {
	base := openModel(t, map[string]string{modelName: foreignFile(nil, "left", "picked")})
	var s Snapshot
	add(t, &s, "new", "U8", []uint8{9})
	s.Copy(base, func(t Located) bool { return t.Name == "picked" })
	file := written(t, &s, nil, nil)
	f, err := read(file)
	must(t, err)
	if len(f.Tensors) != 2 || f.Tensors[0].Name != "picked" || !bytes.HasSuffix(file, []byte("\x02\x01\x09")) {
		t.Errorf("got %q", file)
	}
}

func TestWriteReturnsTheWritersError(t *testing.T) {
	for _, n := range []int{1, 2 * PieceLen} { // within the buffer, and past it
		var s Snapshot
		add(t, &s, "w", "U8", make([]uint8, n))
		must(t, s.Seal(nil, nil))
		r, w := io.Pipe()
		must(t, r.Close())
		if err := s.Write(w); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("writing %d bytes gives %v", n, err)
		}
	}
}

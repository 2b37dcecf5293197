package checkpoint

import (
	"fmt"
	"hash/crc32"
	"testing"
)

// Saved files hold this sum, so what goes into it can never change.
func TestTheHeadersSumIsOfItsNamesTypesShapesAndMetadata(t *testing.T) {
	const (
		one   = "\x01\x00\x00\x00\x00\x00\x00\x00"
		three = "\x03\x00\x00\x00\x00\x00\x00\x00"

		tensor = one + "w" + three + "F32" + one + three
		meta   = one + "a" + one + "x" + one + "b" + one + "y"
	)
	want := fmt.Sprintf("%08x", crc32.Checksum([]byte(tensor+meta), crc32.MakeTable(crc32.Castagnoli)))
	got := HeaderSum(
		[]*Tensor{{Name: "w", DType: "F32", Shape: []int64{3}, Offsets: [2]int64{8, 20}}},
		map[string]string{"b": "y", "a": "x", keyHeaderSum: "left out"},
	)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

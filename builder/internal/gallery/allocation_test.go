//go:build (amd64 || arm64) && !purego

package gallery

import "testing"

func TestLocalArraysStayOnTheStack(t *testing.T) {
	n := testing.AllocsPerRun(10, func() {
		var (
			halves    [4]uint16
			blocks    [1]Block
			signed    [4]int8
			text, out [4]byte
			floats    [4]float32
			column    [4]int64
			offsets   [4]int
			keys      [4]int32
		)
		DotFloat16(halves[:], halves[:])
		DotBlocks(blocks[:], blocks[:])
		DotInt8(signed[:], signed[:])
		HammingDistance(text[:], out[:])
		IndexByte(text[:], 1)
		Softmax(floats[:], floats[:])
		Base64Encode(text[:], out[:3])
		Base64Decode(out[:], text[:])
		ValidUtf8(string(text[:]))
		KeepAbove(column[:], 0, column[:])
		FindSeparators(text[:], false, offsets[:])
		Sort(keys[:])
	})
	if n != 0 {
		t.Errorf("%v allocations; mark each kernel SIMDOP_NOESCAPE", n)
	}
}

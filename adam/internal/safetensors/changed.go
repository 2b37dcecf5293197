package safetensors

import (
	"errors"
	"hash/crc32"
	"io"
)

// This file notices a file that is cut or rewritten while it is open.

// ErrChanged is a file that is no longer what it was when it was opened.
var ErrChanged = Errorf("the file changed while it was being read")

// ReadFull fills b from an offset that was once within r.
func ReadFull(r io.ReaderAt, b []byte, offset int64) error {
	n, err := r.ReadAt(b, offset)
	switch {
	case n == len(b):
		return nil
	case err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return ErrChanged
	}
	return err
}

// AddToSum adds b to a CRC-32C.
func AddToSum(sum uint32, b []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), b)
}

// Unchanged fails unless r still starts with the bytes that h was read from.
func (h *Header) Unchanged(r io.ReaderAt) error {
	const pieceSize = 64 << 10
	scratch := make([]byte, min(pieceSize, h.Start))
	var sum uint32
	for offset := int64(0); offset < h.Start; offset += pieceSize {
		piece := scratch[:min(pieceSize, h.Start-offset)]
		if err := ReadFull(r, piece, offset); err != nil {
			return err
		}
		sum = AddToSum(sum, piece)
	}
	if sum != h.sum {
		return ErrChanged
	}
	return nil
}

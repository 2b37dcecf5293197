package safetensors

import (
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"sync"
)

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

// A document is the JSON at the start of a file. It is never held in memory: each pass reads it anew.
type document struct {
	subject  string // what errors call it
	source   io.ReaderAt
	size     int64  // with the lead
	lead     string // what may come before the JSON
	firstSum uint32 // of the bytes that the first pass read
}

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// pass has walk read the document's one value.
func (d *document) pass(walk func(*scanner)) (sum uint32, err error) {
	s := &scanner{input: input{document: d, buffer: buffers.Get().(*buffer)}}
	defer buffers.Put(s.buffer)
	s.skipLead()
	walk(s)
	s.skipSpace()
	if len(s.unread()) > 0 {
		s.lacks("to end")
	}
	return s.sum, s.err
}

// firstPass finds the document's faults.
func (d *document) firstPass(walk func(*scanner)) (err error) {
	d.firstSum, err = d.pass(walk)
	return err
}

// laterPass fails if the document is not what the first pass saw. It may find that out only at its end.
func (d *document) laterPass(walk func(*scanner)) error {
	sum, err := d.pass(walk)
	_, isCorrupt := errors.AsType[FormatError](err)
	if isCorrupt || err == nil && sum != d.firstSum {
		return ErrChanged
	}
	return err
}

var errBreak = errors.New("the loop has ended")

// revisit makes a later pass, and yields what walk visits. An error comes last.
func revisit[T any](d *document, walk func(s *scanner, visit func(*T) error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		visit := func(member *T) error {
			if !yield(member, nil) {
				return errBreak
			}
			return nil
		}
		err := d.laterPass(func(s *scanner) { walk(s, visit) })
		if err != nil && !errors.Is(err, errBreak) {
			yield(nil, err)
		}
	}
}

// An input is the bytes of one pass over a document. After the first error it has no more.
type input struct {
	*document
	buffer *buffer
	window []byte // the part of buffer that is yet to be scanned
	done   int64  // how much has been read into buffer
	origin int64  // where the JSON starts
	sum    uint32
	err    error
}

// unread returns the bytes that come next, which are none only at the end.
func (in *input) unread() []byte {
	if len(in.window) == 0 {
		in.refill()
	}
	return in.window
}

func (in *input) refill() {
	if in.err != nil || in.done == in.size {
		return
	}
	piece := in.buffer[:min(int64(len(in.buffer)), in.size-in.done)]
	in.err = ReadFull(in.source, piece, in.done)
	if in.err == nil {
		in.window = piece
		in.done += int64(len(piece))
		in.sum = AddToSum(in.sum, piece)
	}
}

func (in *input) skip(n int) { in.window = in.window[n:] }

func (in *input) skipLead() {
	if n := len(in.lead); len(in.unread()) >= n && string(in.window[:n]) == in.lead {
		in.skip(n)
		in.origin = int64(n)
	}
}

func (in *input) skipAll() {
	for len(in.unread()) > 0 {
		in.skip(len(in.window))
	}
}

// at returns the place of the next byte in the JSON.
func (in *input) at() int64 { return in.done - int64(len(in.window)) - in.origin }

// fail ends the pass, if err is not nil.
func (in *input) fail(err error) {
	if in.err == nil && err != nil {
		in.err = err
		in.window = nil
	}
}

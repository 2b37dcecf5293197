// Package checkpoint moves named tensors to and from safetensors files, with the
// version and the checksums that docs/checkpoints.md describes.
package checkpoint

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// What callers need of package safetensors.
type (
	// A Tensor describes one tensor of a file.
	Tensor = safetensors.Tensor
	// A DType is the type of a tensor's elements.
	DType = safetensors.DType
	// A FormatError is a fault in a file's content.
	FormatError = safetensors.FormatError
)

// Errorf returns a [FormatError].
func Errorf(format string, args ...any) error { return safetensors.Errorf(format, args...) }

// ReservedName is the one name that no tensor may have.
const ReservedName = safetensors.MetaKey

// ReservedPrefix starts the keys of the metadata that holds a [Stamp] and the checksums.
const ReservedPrefix = "simdop."

const (
	keyVersion     = ReservedPrefix + "version"
	keySeed        = ReservedPrefix + "seed"
	keyRules       = ReservedPrefix + "rules"
	keyLoadedNames = ReservedPrefix + "loaded_names"
	keyUnmade      = ReservedPrefix + "unmade"
	keyDataSums    = ReservedPrefix + "data_crc32c"
	keyHeaderSum   = ReservedPrefix + "header_crc32c"
)

// version is that of the format which is written. Version 1, which is still read, has no rules.
const version = "2"

// A Stamp is the metadata that simdop adds to a checkpoint.
type Stamp struct {
	Seed uint64
	// These go by the name of a parameter.
	Rules       map[string]string // of those whose state is not Adam's
	LoadedNames map[string]string // what a pretrained model calls it; nil if the file does not tell
	Unmade      map[string]string // the suffix of a moment whose zeros stand for one that no step has made yet
}

// IsReserved reports whether a key of the metadata is simdop's own.
func IsReserved(key string) bool { return strings.HasPrefix(key, ReservedPrefix) }

// PieceLen is how many elements of a tensor are moved at once: few enough to stay in cache.
const PieceLen = 32 << 10

// Scratch is reusable memory for a piece of any type.
type Scratch [PieceLen]uint64

// Bytes returns the scratch for n elements of a type.
func (s *Scratch) Bytes(d DType, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(s)), n*d.Size())
}

// Pieces cuts n elements into pieces, and yields the first element and the length of each.
func Pieces(n int) iter.Seq2[int, int] {
	return func(yield func(first, n int) bool) {
		first := 0
		for first < n {
			length := min(PieceLen, n-first)
			if !yield(first, length) {
				return
			}
			first += length
		}
	}
}

// swapIfBigEndian converts, in place, between the file's byte order and the host's.
func swapIfBigEndian(b []byte, elementSize int) {
	if cpu.IsBigEndian {
		for element := range slices.Chunk(b, elementSize) {
			slices.Reverse(element)
		}
	}
}

const sumDigits = 8

func formatSum(sum uint32) string { return fmt.Sprintf("%0*x", sumDigits, sum) }

// HeaderSum is the checksum of a header's names, types, shapes and other metadata.
// It leaves out the offsets, so it holds in a copy that another library has laid out.
func HeaderSum(inNameOrder []*Tensor, meta map[string]string) string {
	var sum uint32
	var scratch [8]byte
	number := func(n int64) {
		sum = safetensors.AddToSum(sum, binary.LittleEndian.AppendUint64(scratch[:0], uint64(n)))
	}
	text := func(s string) {
		number(int64(len(s)))
		sum = safetensors.AddToSum(sum, unsafe.Slice(unsafe.StringData(s), len(s)))
	}
	for _, t := range inNameOrder {
		text(t.Name)
		text(string(t.DType))
		number(int64(len(t.Shape)))
		for _, d := range t.Shape {
			number(d)
		}
	}
	keys := slices.AppendSeq(make([]string, 0, len(meta)), maps.Keys(meta))
	slices.Sort(keys)
	for _, key := range keys {
		if key != keyHeaderSum {
			text(key)
			text(meta[key])
		}
	}
	return formatSum(sum)
}

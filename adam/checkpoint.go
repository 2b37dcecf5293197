package adam

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// What saving and loading share of the format, which docs/checkpoints.md describes.
const (
	formatVersion = "1"

	ownPrefix    = "simdop."
	keyVersion   = ownPrefix + "version"
	keySeed      = ownPrefix + "seed"
	keyDataSums  = ownPrefix + "data_crc32c"
	keyHeaderSum = ownPrefix + "header_crc32c"
)

// suffixes end the names under which a parameter's buffers are stored.
var suffixes = [...]string{
	roleValue: "", roleM: ".exp_avg", roleV: ".exp_avg_sq", roleVMax: ".max_exp_avg_sq", roleMaster: ".master", roleStep: ".step",
}

var dtypes = [...]safetensors.DType{kernel.Float32: "F32", kernel.Float64: "F64", kernel.BFloat16: "BF16", kernel.Float16: "F16"}

// pieceSize is how much of a tensor is in transit at once: little enough to stay in cache.
const pieceSize = 256 << 10

func isOwnKey(key string) bool { return strings.HasPrefix(key, ownPrefix) }

// swapIfBigEndian converts, in place, between the file's byte order and the host's.
func swapIfBigEndian(b []byte, elementSize int) {
	if cpu.IsBigEndian {
		for element := range slices.Chunk(b, elementSize) {
			slices.Reverse(element)
		}
	}
}

func addToSum(sum uint32, b []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), b)
}

const sumDigits = 8

func formatSum(sum uint32) string { return fmt.Sprintf("%0*x", sumDigits, sum) }

// headerSum covers all that a header means, but for itself. Like the tensors'
// checksums it goes by the order of their names, not by where they lie, so it
// holds in a copy that another library has written.
func headerSum(inNameOrder []*safetensors.Tensor, meta map[string]string) string {
	var sum uint32
	var scratch [8]byte
	number := func(n int64) { sum = addToSum(sum, binary.LittleEndian.AppendUint64(scratch[:0], uint64(n))) }
	text := func(s string) {
		number(int64(len(s)))
		sum = addToSum(sum, unsafe.Slice(unsafe.StringData(s), len(s)))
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

// fileError says what was being done to which file. A fault in the content is
// of the kind ErrCheckpoint, and the system's errors keep their own kinds.
func fileError(doing, path string, err error) error {
	kind := err
	if _, ok := errors.AsType[safetensors.FormatError](err); ok {
		kind = ErrCheckpoint
	}
	return errorf(kind, "%s %s: %v", doing, path, err)
}

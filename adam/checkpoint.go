package adam

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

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

// inNameOrder is the order of the checksums. It does not depend on where tensors
// lie, so the checksums hold in a copy that another library has written.
func inNameOrder(h *safetensors.Header) []*safetensors.Tensor {
	return slices.SortedFunc(slices.Values(h.Tensors), func(a, b *safetensors.Tensor) int { return strings.Compare(a.Name, b.Name) })
}

// headerSum covers all that a header means, but for itself.
func headerSum(h *safetensors.Header) string {
	var b []byte
	number := func(n int64) { b = binary.LittleEndian.AppendUint64(b, uint64(n)) }
	text := func(s string) {
		number(int64(len(s)))
		b = append(b, s...)
	}
	for _, t := range inNameOrder(h) {
		text(t.Name)
		text(string(t.DType))
		number(int64(len(t.Shape)))
		for _, d := range t.Shape {
			number(d)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(h.Meta)) {
		if key != keyHeaderSum {
			text(key)
			text(h.Meta[key])
		}
	}
	return formatSum(addToSum(0, b))
}

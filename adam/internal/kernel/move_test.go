package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/simd"
)

// Every pattern of 8 or 16 bits is a source. In a wider one it is the upper part, above a tie,
// a tie's neighbour or zeros.
func TestMoveEqualsReference(t *testing.T) {
	n := 3<<16 + 5
	if testing.Short() {
		n = 1<<10 + 5
	}
	moves := append(slices.Clone(Moves), Move{To: format.Float16, From: format.Float64}, Move{To: format.Float64, From: format.BFloat16},
		Move{To: format.Float16, From: format.Float8E4M3}, Move{To: format.Float64, From: format.Float8E5M2})
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, m := range moves {
			r, from, got := rand.New(rand.NewPCG(9, 9)), make([]byte, n*m.From.Size()), make([]byte, (n+4)*m.To.Size())[3*m.To.Size():]
			src, dst := unsafe.Pointer(&from[0]), unsafe.Pointer(&got[0])
			for i := range n {
				bits := uint32(i*40503)<<16 | []uint32{0, 1, 0x0fff, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001}[r.IntN(8)]
				m.To.Store(dst, i, awkward(r, m.To))
				switch m.From.Size() {
				case 1:
					from[i] = uint8(bits >> 16)
				case 2:
					*(*uint16)(m.From.At(src, i)) = uint16(bits >> 16)
				case 4:
					*(*uint32)(m.From.At(src, i)) = bits
				default:
					m.From.Store(src, i, float64(math.Float32frombits(bits))*(1+float64(r.IntN(3))*0x1p-24))
				}
			}
			want := slices.Clone(got)
			MoverFor(target, m).Run(dst, src, n)
			ReferenceMover(m).Run(unsafe.Pointer(&want[0]), src, n)
			for i := range n + 1 {
				if g, w := m.To.Load(dst, i), m.To.Load(unsafe.Pointer(&want[0]), i); !sameNumber(g, w) {
					t.Errorf("%+v: element %d is %x, want %x", m, i, g, w)
					break
				}
			}
		}
	})
}

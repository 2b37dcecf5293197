// Operations on the masks that comparisons give. For T in vf32, vf64, vi32 and vu8:
//
//     T_mask_and(a, b)  T_mask_or(a, b)  T_mask_not(a)
//     T_mask_any(a)      1 if a lane is true, or else 0
//     T_mask_count(a)    the number of true lanes
//     T_mask_first(a)    the index of the first true lane, or else the number of lanes
//     T_mask_bits(a)     a uint64_t whose bit i is lane i
#ifndef SIMDOP_VEC_MASK_H
#define SIMDOP_VEC_MASK_H

#include <simdop/vec_f64.h>
#include <simdop/vec_int.h>

// T_mask_bits_ packs a mask into an integer, lane 0 lowest, with VU8_MASK_STRIDE_(lanes)
// equal bits for each lane. VU8_MASK_LOGIC_ gives it a type on which C's bit operators work.
#if defined(__AVX512__)
#define VU8_MASK_STRIDE_(lanes) 1
#define VU8_MASK_LOGIC_(a) (a)
#define VU8_MASK_NOT_(a) ~(a)
VF32_INLINE uint64_t vf32_mask_bits_(vf32_mask a) { return a; }
VF32_INLINE uint64_t vf64_mask_bits_(vf64_mask a) { return a; }
VF32_INLINE uint64_t vu8_mask_bits_(vu8_mask a) { return a; }
#elif defined(__AVX256__)
#define VU8_MASK_STRIDE_(lanes) 1
#define VU8_MASK_LOGIC_(a) (__m256i)(a)
#define VU8_MASK_NOT_(a) ~(__m256i)(a)
VF32_INLINE uint64_t vf32_mask_bits_(vf32_mask a) { return (uint32_t)_mm256_movemask_ps(a); }
VF32_INLINE uint64_t vf64_mask_bits_(vf64_mask a) { return (uint32_t)_mm256_movemask_pd(a); }
VF32_INLINE uint64_t vu8_mask_bits_(vu8_mask a) { return (uint32_t)_mm256_movemask_epi8(a); }
#elif defined(__NEON__)
#define VU8_MASK_STRIDE_(lanes) (64 / (lanes))
#define VU8_MASK_LOGIC_(a) (a)
#define VU8_MASK_NOT_(a) ~(a)
// A narrowing shift keeps four bits of each byte.
VF32_INLINE uint64_t vu8_mask_bits_(vu8_mask a) { return vget_lane_u64((uint64x1_t)vshrn_n_u16((uint16x8_t)a, 4), 0); }
VF32_INLINE uint64_t vf32_mask_bits_(vf32_mask a) { return vu8_mask_bits_((vu8_mask)a); }
VF32_INLINE uint64_t vf64_mask_bits_(vf64_mask a) { return vu8_mask_bits_((vu8_mask)a); }
#else
#define VU8_MASK_STRIDE_(lanes) 1
#define VU8_MASK_LOGIC_(a) (a)
#define VU8_MASK_NOT_(a) ((a) == 0)
VF32_INLINE uint64_t vf32_mask_bits_(vf32_mask a) { return a != 0; }
VF32_INLINE uint64_t vf64_mask_bits_(vf64_mask a) { return a != 0; }
VF32_INLINE uint64_t vu8_mask_bits_(vu8_mask a) { return (uint64_t)((a[0] & 1) | (a[1] & 2) | (a[2] & 4) | (a[3] & 8)); }
#endif

#if defined(__NEON__)
// Each lane keeps its own bit of the result, and the lanes are summed.
VF32_INLINE uint64_t vf32_mask_bits(vf32_mask a) { return vaddvq_u32((uint32x4_t)a & (uint32x4_t){1, 2, 4, 8}); }
VF32_INLINE uint64_t vf64_mask_bits(vf64_mask a) { return vaddvq_u64((uint64x2_t)a & (uint64x2_t){1, 2}); }
VF32_INLINE uint64_t vu8_mask_bits(vu8_mask a) {
	const uint8x16_t bits = (uint8x16_t)a & (uint8x16_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
	return vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8;
}
#else
VF32_INLINE uint64_t vf32_mask_bits(vf32_mask a) { return vf32_mask_bits_(a); }
VF32_INLINE uint64_t vf64_mask_bits(vf64_mask a) { return vf64_mask_bits_(a); }
VF32_INLINE uint64_t vu8_mask_bits(vu8_mask a) { return vu8_mask_bits_(a); }
#endif
VF32_INLINE uint64_t vi32_mask_bits(vi32_mask a) { return vf32_mask_bits(a); }

#define VU8_MASK_OPERATIONS_(mask, bits, lanes) \
	VF32_INLINE mask mask##_and(mask a, mask b) { return (mask)(VU8_MASK_LOGIC_(a) & VU8_MASK_LOGIC_(b)); } \
	VF32_INLINE mask mask##_or(mask a, mask b) { return (mask)(VU8_MASK_LOGIC_(a) | VU8_MASK_LOGIC_(b)); } \
	VF32_INLINE mask mask##_not(mask a) { return (mask)(VU8_MASK_NOT_(a)); } \
	VF32_INLINE int mask##_any(mask a) { return bits(a) != 0; } \
	VF32_INLINE size_t mask##_count(mask a) { return (size_t)__builtin_popcountll(bits(a)) / VU8_MASK_STRIDE_(lanes); } \
	VF32_INLINE size_t mask##_first(mask a) { return bits(a) ? (size_t)__builtin_ctzll(bits(a)) / VU8_MASK_STRIDE_(lanes) : lanes; }
VU8_MASK_OPERATIONS_(vf32_mask, vf32_mask_bits_, VF32_LANES)
VU8_MASK_OPERATIONS_(vi32_mask, vf32_mask_bits_, VI32_LANES)
VU8_MASK_OPERATIONS_(vf64_mask, vf64_mask_bits_, VF64_LANES)
VU8_MASK_OPERATIONS_(vu8_mask, vu8_mask_bits_, VU8_LANES)

#endif

// Vectors of integers: vi32 has an int32_t for each lane of a vf32, and vu8 has four
// bytes for each. Each lane gets the same bits on every target. Arithmetic wraps, shift
// counts are taken modulo the width, and no pointer needs alignment.
#ifndef SIMDOP_VEC_INT_H
#define SIMDOP_VEC_INT_H

#include <simdop/vec.h>

#define VI32_LANES VF32_LANES
#define VU8_LANES (4 * VF32_LANES)

// Arithmetic goes through vi32_unsigned_, where overflow is defined. One lane is a
// plain integer, so that the compiler can still vectorise a loop over it.
#if VI32_LANES == 1
typedef int32_t vi32;
typedef uint32_t vi32_unsigned_;
#else
typedef int32_t vi32 __attribute__((vector_size(VU8_LANES)));
typedef uint32_t vi32_unsigned_ __attribute__((vector_size(VU8_LANES)));
#endif
typedef uint8_t vu8 __attribute__((vector_size(VU8_LANES)));
typedef vf32_mask vi32_mask;

// Each of these gives what C's operators cannot: the type vu8_mask, and:
//
//     vi32_eq  _lt  _select  _min  _max  _popcount
//     vu8_eq   _lt  _select  _min  _max  _popcount
//     vu8_add_sat  vu8_sub_sat    stop at 255 and at 0
//     vu8_lookup(table, a)        table[a % 16], from 16 bytes
//     vi32_dot_i8(sum, a, b)      adds to lane i the products of bytes 4i to 4i+3, both signed
//     vi32_sum_u8(sum, a)         adds to lane i the bytes 4i to 4i+3, unsigned
//     vi32_from_f32               truncates and saturates; NaN gives 0
//     vf32_from_i32               rounds to nearest, ties to even
//     vi32_reduce_sum             wraps
#if defined(__AVX512__)
#include <simdop/vec_int_avx512.h>
#elif defined(__AVX256__)
#include <simdop/vec_int_avx2.h>
#elif defined(__NEON__)
#include <simdop/vec_int_neon.h>
#else
#include <simdop/vec_int_scalar.h>
#endif

// These are VF32_FOR, which explains the three loops, over integers and over bytes.
#define VI32_FOR(i, lanes, n) VF32_FOR(i, lanes, n)
#define VU8_FOR(i, lanes, n) VF32_LOOP_(VU8_LANES, i, lanes, n)

VF32_INLINE vi32 vi32_set(int32_t x) { return (vi32){0} + x; }
VF32_INLINE vu8 vu8_set(uint8_t x) { return (vu8){0} + x; }

// Bytes go through void *, so that char, int8_t and uint8_t all serve without a cast.
typedef vi32 vi32_memory_ __attribute__((aligned(1), may_alias));
typedef vu8 vu8_memory_ __attribute__((aligned(1), may_alias));
VF32_INLINE vi32 vi32_load(const int32_t *p) { return *(const vi32_memory_ *)p; }
VF32_INLINE vu8 vu8_load(const void *p) { return *(const vu8_memory_ *)p; }
VF32_INLINE void vi32_store(int32_t *p, vi32 a) { *(vi32_memory_ *)p = a; }
VF32_INLINE void vu8_store(void *p, vu8 a) { *(vu8_memory_ *)p = a; }

// The _n forms touch the first n elements, or a whole vector if there are that many,
// and no memory beyond. Lanes that are not loaded are 0.
VF32_INLINE vu8 vu8_load_n(const void *p, size_t n) {
	if (__builtin_expect(n >= VU8_LANES, 1))
		return vu8_load(p);
#ifdef __AVX512__
	return (vu8)_mm512_maskz_loadu_epi8((1ull << n) - 1, p);
#else
	const volatile uint8_t *from = (const uint8_t *)p; // or the compiler calls memcpy, as in vf32_store_n
	uint8_t lanes[VU8_LANES] = {0};
	for (size_t i = 0; i < n; i++)
		lanes[i] = from[i];
	return vu8_load(lanes);
#endif
}

VF32_INLINE void vu8_store_n(void *p, size_t n, vu8 a) {
	if (__builtin_expect(n >= VU8_LANES, 1)) {
		vu8_store(p, a);
		return;
	}
#ifdef __AVX512__
	_mm512_mask_storeu_epi8(p, (1ull << n) - 1, (__m512i)a);
#else
	volatile uint8_t *to = (uint8_t *)p;
	uint8_t lanes[VU8_LANES];
	vu8_store(lanes, a);
	for (size_t i = 0; i < n; i++)
		to[i] = lanes[i];
#endif
}

VF32_INLINE vi32 vi32_load_n(const int32_t *p, size_t n) {
	return __builtin_expect(n >= VI32_LANES, 1) ? vi32_load(p) : (vi32)vu8_load_n(p, 4 * n);
}
VF32_INLINE void vi32_store_n(int32_t *p, size_t n, vi32 a) {
	if (__builtin_expect(n >= VI32_LANES, 1))
		vi32_store(p, a);
	else
		vu8_store_n(p, 4 * n, (vu8)a);
}

VF32_INLINE vi32 vi32_add(vi32 a, vi32 b) { return (vi32)((vi32_unsigned_)a + (vi32_unsigned_)b); }
VF32_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return (vi32)((vi32_unsigned_)a - (vi32_unsigned_)b); }
VF32_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return (vi32)((vi32_unsigned_)a * (vi32_unsigned_)b); }
VF32_INLINE vi32 vi32_neg(vi32 a) { return vi32_sub(vi32_set(0), a); }
VF32_INLINE vi32 vi32_abs(vi32 a) { return vi32_max(a, vi32_neg(a)); }
VF32_INLINE vi32 vi32_and(vi32 a, vi32 b) { return a & b; }
VF32_INLINE vi32 vi32_or(vi32 a, vi32 b) { return a | b; }
VF32_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return a ^ b; }
VF32_INLINE vi32 vi32_not(vi32 a) { return ~a; }
VF32_INLINE vi32 vi32_shl(vi32 a, int n) { return (vi32)((vi32_unsigned_)a << (n & 31)); }
VF32_INLINE vi32 vi32_shr(vi32 a, int n) { return a >> (n & 31); }
VF32_INLINE vi32 vi32_shr_logical(vi32 a, int n) { return (vi32)((vi32_unsigned_)a >> (n & 31)); }
VF32_INLINE vi32_mask vi32_gt(vi32 a, vi32 b) { return vi32_lt(b, a); }
VF32_INLINE vi32_mask vi32_le(vi32 a, vi32 b) { return vi32_eq(vi32_min(a, b), a); }
VF32_INLINE vi32_mask vi32_ge(vi32 a, vi32 b) { return vi32_le(b, a); }

VF32_INLINE vu8 vu8_add(vu8 a, vu8 b) { return a + b; }
VF32_INLINE vu8 vu8_sub(vu8 a, vu8 b) { return a - b; }
VF32_INLINE vu8 vu8_mul(vu8 a, vu8 b) { return a * b; }
VF32_INLINE vu8 vu8_and(vu8 a, vu8 b) { return a & b; }
VF32_INLINE vu8 vu8_or(vu8 a, vu8 b) { return a | b; }
VF32_INLINE vu8 vu8_xor(vu8 a, vu8 b) { return a ^ b; }
VF32_INLINE vu8 vu8_not(vu8 a) { return ~a; }
VF32_INLINE vu8_mask vu8_gt(vu8 a, vu8 b) { return vu8_lt(b, a); }
VF32_INLINE vu8_mask vu8_le(vu8 a, vu8 b) { return vu8_eq(vu8_min(a, b), a); }
VF32_INLINE vu8_mask vu8_ge(vu8 a, vu8 b) { return vu8_le(b, a); }

// x86 cannot shift bytes, so these shift four at once and clear the bits that crossed over.
VF32_INLINE vu8 vu8_shl(vu8 a, int n) { return (vu8)vi32_shl((vi32)a, n & 7) & vu8_set((uint8_t)(0xff << (n & 7))); }
VF32_INLINE vu8 vu8_shr(vu8 a, int n) { return (vu8)vi32_shr_logical((vi32)a, n & 7) & vu8_set((uint8_t)(0xff >> (n & 7))); }

// These keep the bits, and change the type.
VF32_INLINE vi32 vi32_from_bits(vf32 a) { union { vf32 from; vi32 to; } bits = {a}; return bits.to; }
VF32_INLINE vf32 vf32_from_bits(vi32 a) { union { vi32 from; vf32 to; } bits = {a}; return bits.to; }

// These are true in the first n lanes.
VF32_INLINE vi32_mask vi32_first(size_t n) { return vf32_first(n); }
VF32_INLINE vu8_mask vu8_first(size_t n) {
	static const uint8_t lane[64] = {
		0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
		32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};
	return vu8_lt(vu8_load(lane), vu8_set(n < VU8_LANES ? (uint8_t)n : VU8_LANES));
}

VF32_INLINE int32_t vu8_reduce_sum(vu8 a) { return vi32_reduce_sum(vi32_sum_u8(vi32_set(0), a)); }

#define VI32_FOLD_(type, name, count, store, beats) \
	type lanes[count]; \
	store(lanes, a); \
	type name = lanes[0]; \
	for (size_t i = 0; i < count; i++) \
		name = lanes[i] beats name ? lanes[i] : name; \
	return name
VF32_INLINE int32_t vi32_reduce_min(vi32 a) { VI32_FOLD_(int32_t, least, VI32_LANES, vi32_store, <); }
VF32_INLINE int32_t vi32_reduce_max(vi32 a) { VI32_FOLD_(int32_t, most, VI32_LANES, vi32_store, >); }
VF32_INLINE uint8_t vu8_reduce_min(vu8 a) { VI32_FOLD_(uint8_t, least, VU8_LANES, vu8_store, <); }
VF32_INLINE uint8_t vu8_reduce_max(vu8 a) { VI32_FOLD_(uint8_t, most, VU8_LANES, vu8_store, >); }
#undef VI32_FOLD_

#endif

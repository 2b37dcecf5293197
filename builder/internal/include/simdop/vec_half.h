// 16-bit floats in memory, to and from vf32. p points to their bits, as uint16_t:
//
//     vf32_load_f16(p)    vf32_store_f16(p, a)     VF32_LANES of IEEE 754 binary16
//     vf32_load_bf16(p)   vf32_store_bf16(p, a)    VF32_LANES of bfloat16
//     vf32_load_f16_n(p, n)      vf32_load_bf16_n     the first n, and 0 in the other lanes
//     vf32_store_f16_n(p, n, a)  vf32_store_bf16_n    the first n; no memory beyond is touched
//
// Loads are exact. Stores round to nearest, ties to even, and overflow to Inf. A NaN keeps
// its sign and the top of its payload, and is stored quiet. These are the bits of the Go
// package adam/half, except that loading a signalling float16 NaN makes it quiet.
#ifndef SIMDOP_VEC_HALF_H
#define SIMDOP_VEC_HALF_H

#include <simdop/vec_int.h>

// Each target gives vf32_half_, which has 16 bits for each lane of a vf32. It converts
// to and from float16, and to and from the upper half of each lane of a vi32.
#if defined(__AVX512__)

typedef __m256i vf32_half_;
VF32_INLINE vf32 vf32_from_f16_(vf32_half_ h) { return _mm512_cvtph_ps(h); }
VF32_INLINE vf32_half_ vf32_to_f16_(vf32 a) { return _mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT); }
VF32_INLINE vi32 vi32_from_upper_(vf32_half_ h) { return vi32_shl((vi32)_mm512_cvtepu16_epi32(h), 16); }
VF32_INLINE vf32_half_ vi32_to_upper_(vi32 a) { return _mm512_cvtepi32_epi16((__m512i)vi32_shr_logical(a, 16)); }

#elif defined(__AVX256__)

typedef __m128i vf32_half_;
VF32_INLINE vf32 vf32_from_f16_(vf32_half_ h) { return _mm256_cvtph_ps(h); }
VF32_INLINE vf32_half_ vf32_to_f16_(vf32 a) { return _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); }
VF32_INLINE vi32 vi32_from_upper_(vf32_half_ h) { return vi32_shl((vi32)_mm256_cvtepu16_epi32(h), 16); }
VF32_INLINE vf32_half_ vi32_to_upper_(vi32 a) {
	const __m256i upper = (__m256i)vi32_shr_logical(a, 16);
	return _mm_packus_epi32(_mm256_castsi256_si128(upper), _mm256_extracti128_si256(upper, 1));
}

#elif defined(__NEON__)

typedef uint16x4_t vf32_half_;
VF32_INLINE vf32 vf32_from_f16_(vf32_half_ h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
VF32_INLINE vf32_half_ vf32_to_f16_(vf32 a) { return vreinterpret_u16_f16(vcvt_f16_f32(a)); }
VF32_INLINE vi32 vi32_from_upper_(vf32_half_ h) { return vreinterpretq_s32_u32(vshll_n_u16(h, 16)); }
VF32_INLINE vf32_half_ vi32_to_upper_(vi32 a) { return vshrn_n_u32(vreinterpretq_u32_s32(a), 16); }

#else

typedef uint16_t vf32_half_;
VF32_INLINE vi32 vi32_from_upper_(vf32_half_ h) { return vi32_shl(h, 16); }
VF32_INLINE vf32_half_ vi32_to_upper_(vi32 a) { return (uint16_t)vi32_shr_logical(a, 16); }

// A float has 13 more bits of fraction than a float16, and its exponent's bias is 112 more.
VF32_INLINE vf32 vf32_from_f16_(vf32_half_ h) {
	const int32_t size = h & 0x7fff;
	int32_t bits = (size << 13) + (112 << 23);
	if (size >= 0x7c00)
		bits |= size > 0x7c00 ? 0x7fc00000 : 0x7f800000;
	else if (size < 0x0400)
		bits = vi32_from_bits((float)size * 0x1p-24f);
	return vf32_from_bits(bits | vi32_from_upper_(h & 0x8000));
}

VF32_INLINE vf32_half_ vf32_to_f16_(vf32 a) {
	const int32_t size = vi32_from_bits(a) & 0x7fffffff;
	int32_t h;
	if (size > 0x7f800000)
		h = 0x7e00 | (size >> 13 & 0x03ff);
	else if (size >= (127 + 16) << 23)
		h = 0x7c00;
	else if (size >= (127 - 14) << 23)
		h = (size - (112 << 23) + 0x0fff + (size >> 13 & 1)) >> 13;
	else // The last bit of 0.5 is worth 2^-24, as a subnormal float16's is, so the sum rounds.
		h = vi32_from_bits(vf32_abs(a) + 0.5f) - vi32_from_bits(0.5f);
	return (uint16_t)(h | (vi32_to_upper_(vi32_from_bits(a)) & 0x8000));
}

#endif

// A NaN is not rounded, which could carry into its sign. Its quiet bit keeps it from becoming Inf.
VF32_INLINE vf32_half_ vf32_to_bf16_(vf32 a) {
	const vi32 bits = vi32_from_bits(a), odd = vi32_and(vi32_shr_logical(bits, 16), vi32_set(1));
	const vi32 rounded = vi32_add(vi32_add(bits, vi32_set(0x7fff)), odd);
	return vi32_to_upper_(vi32_select(vf32_eq(a, a), rounded, vi32_or(bits, vi32_set(0x00400000))));
}

VF32_INLINE vf32_half_ vf32_load_half_(const uint16_t *p, size_t n) {
	vf32_half_ h;
	if (__builtin_expect(n >= VF32_LANES, 1)) {
		__builtin_memcpy(&h, p, sizeof h);
		return h;
	}
#ifdef __AVX512__
	return _mm256_maskz_loadu_epi16((__mmask16)((1u << n) - 1), p);
#else
	uint16_t lanes[VF32_LANES];
	for (size_t i = 0; i < VF32_LANES; i++)
		lanes[i] = i < n ? p[i] : 0;
	__builtin_memcpy(&h, lanes, sizeof h);
	return h;
#endif
}

VF32_INLINE void vf32_store_half_(uint16_t *p, size_t n, vf32_half_ h) {
	if (__builtin_expect(n >= VF32_LANES, 1)) {
		__builtin_memcpy(p, &h, sizeof h);
		return;
	}
#ifdef __AVX512__
	_mm256_mask_storeu_epi16(p, (__mmask16)((1u << n) - 1), h);
#else
	volatile uint16_t *to = p; // or the compiler calls memcpy, and keeps no register across the loop
	uint16_t lanes[VF32_LANES];
	__builtin_memcpy(lanes, &h, sizeof h);
	for (size_t i = 0; i < n; i++)
		to[i] = lanes[i];
#endif
}

VF32_INLINE vf32 vf32_load_f16_n(const uint16_t *p, size_t n) { return vf32_from_f16_(vf32_load_half_(p, n)); }
VF32_INLINE vf32 vf32_load_bf16_n(const uint16_t *p, size_t n) { return vf32_from_bits(vi32_from_upper_(vf32_load_half_(p, n))); }
VF32_INLINE void vf32_store_f16_n(uint16_t *p, size_t n, vf32 a) { vf32_store_half_(p, n, vf32_to_f16_(a)); }
VF32_INLINE void vf32_store_bf16_n(uint16_t *p, size_t n, vf32 a) { vf32_store_half_(p, n, vf32_to_bf16_(a)); }

VF32_INLINE vf32 vf32_load_f16(const uint16_t *p) { return vf32_load_f16_n(p, VF32_LANES); }
VF32_INLINE vf32 vf32_load_bf16(const uint16_t *p) { return vf32_load_bf16_n(p, VF32_LANES); }
VF32_INLINE void vf32_store_f16(uint16_t *p, vf32 a) { vf32_store_f16_n(p, VF32_LANES, a); }
VF32_INLINE void vf32_store_bf16(uint16_t *p, vf32 a) { vf32_store_bf16_n(p, VF32_LANES, a); }

#endif

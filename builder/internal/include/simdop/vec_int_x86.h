// What AVX2 and AVX-512 share of <simdop/vec_int.h>, which describes it. VI32_X86_ names
// an intrinsic of the target's width, and vi32_x86_ is the type that it takes.

#define VI32_BINARY_(type, name, intrinsic) \
	VF32_INLINE type name(type a, type b) { return (type)VI32_X86_(intrinsic)((vi32_x86_)a, (vi32_x86_)b); }
VI32_BINARY_(vi32, vi32_min, min_epi32)
VI32_BINARY_(vi32, vi32_max, max_epi32)
VI32_BINARY_(vu8, vu8_min, min_epu8)
VI32_BINARY_(vu8, vu8_max, max_epu8)
VI32_BINARY_(vu8, vu8_add_sat, adds_epu8)
VI32_BINARY_(vu8, vu8_sub_sat, subs_epu8)
#undef VI32_BINARY_

VF32_INLINE vf32 vf32_from_i32(vi32 a) { return VI32_X86_(cvtepi32_ps)((vi32_x86_)a); }

// The instruction gives INT32_MIN for whatever does not fit.
VF32_INLINE vi32 vi32_from_f32(vf32 a) {
	const vi32 truncated = (vi32)VI32_X86_(cvttps_epi32)(vf32_select(vf32_eq(a, a), a, vf32_set(0)));
	return vi32_select(vf32_ge(a, vf32_set(0x1p31f)), (vi32){0} + INT32_MAX, truncated);
}

VF32_INLINE vu8 vu8_lookup(const void *table, vu8 a) {
	return (vu8)VI32_X86_(shuffle_epi8)(vu8_repeat_(_mm_loadu_si128((const __m128i *)table)), (vi32_x86_)(a & 15));
}

// x86 multiplies only unsigned bytes by signed ones.
#ifdef SIMDOP_AVX512ICL
VF32_INLINE vi32_unsigned_ vi32_dot_mixed_(vi32 sum, vu8 unsigned_bytes, vu8 signed_bytes) {
	return (vi32_unsigned_)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)unsigned_bytes, (__m512i)signed_bytes);
}
VF32_INLINE vi32 vi32_sum_u8(vi32 sum, vu8 a) { return (vi32)vi32_dot_mixed_(sum, a, (vu8){0} + 1); }

// a * b is (a + 128) * b - 128 * b.
VF32_INLINE vi32 vi32_dot_i8(vi32 sum, vu8 a, vu8 b) {
	return (vi32)(vi32_dot_mixed_(sum, a ^ 128, b) - vi32_dot_mixed_((vi32){0}, (vu8){0} + 128, b));
}

VF32_INLINE vu8 vu8_popcount(vu8 a) { return (vu8)_mm512_popcnt_epi8((__m512i)a); }
VF32_INLINE vi32 vi32_popcount(vi32 a) { return (vi32)_mm512_popcnt_epi32((__m512i)a); }
#else
VF32_INLINE vi32_x86_ vi32_pair_products_(vu8 unsigned_bytes, vu8 signed_bytes) {
	return VI32_X86_(maddubs_epi16)((vi32_x86_)unsigned_bytes, (vi32_x86_)signed_bytes);
}
VF32_INLINE vi32 vi32_add_pairs_(vi32 sum, vi32_x86_ pairs, short sign) {
	return (vi32)VI32_X86_(add_epi32)((vi32_x86_)sum, VI32_X86_(madd_epi16)(pairs, VI32_X86_(set1_epi16)(sign)));
}
VF32_INLINE vi32 vi32_sum_u8(vi32 sum, vu8 a) { return vi32_add_pairs_(sum, vi32_pair_products_(a, (vu8){0} + 1), 1); }

// a is its low seven bits minus its top bit, and neither part can saturate. Two products
// sum to at most 32768, which fits in 16 bits only when negated, so that is how it is held.
VF32_INLINE vi32 vi32_dot_i8(vi32 sum, vu8 a, vu8 b) {
	return vi32_add_pairs_(sum, VI32_X86_(sub_epi16)(vi32_pair_products_(a & 128, b), vi32_pair_products_(a & 127, b)), -1);
}

VF32_INLINE vu8 vu8_popcount(vu8 a) {
	static const uint8_t ones[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
	return vu8_lookup(ones, a) + vu8_lookup(ones, (vu8)((vi32_unsigned_)a >> 4));
}
VF32_INLINE vi32 vi32_popcount(vi32 a) { return vi32_sum_u8((vi32){0}, vu8_popcount((vu8)a)); }
#endif

VF32_INLINE int32_t vi32_reduce_sum(vi32 a) {
	const __m256i eight = vi32_fold_to_eight_(a);
	__m128i x = _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
	x = _mm_add_epi32(x, _mm_unpackhi_epi64(x, x));
	return _mm_cvtsi128_si32(_mm_add_epi32(x, _mm_srli_epi64(x, 32)));
}

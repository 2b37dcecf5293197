// The NEON form of <simdop/vec_int.h>, which describes it.

typedef uint8x16_t vu8_mask;

VF32_INLINE vi32_mask vi32_eq(vi32 a, vi32 b) { return vceqq_s32(a, b); }
VF32_INLINE vi32_mask vi32_lt(vi32 a, vi32 b) { return vcltq_s32(a, b); }
VF32_INLINE vi32 vi32_select(vi32_mask m, vi32 a, vi32 b) { return vbslq_s32(m, a, b); }
VF32_INLINE vi32 vi32_min(vi32 a, vi32 b) { return vminq_s32(a, b); }
VF32_INLINE vi32 vi32_max(vi32 a, vi32 b) { return vmaxq_s32(a, b); }
VF32_INLINE vi32 vi32_from_f32(vf32 a) { return vcvtq_s32_f32(a); }
VF32_INLINE vf32 vf32_from_i32(vi32 a) { return vcvtq_f32_s32(a); }
VF32_INLINE int32_t vi32_reduce_sum(vi32 a) { return (int32_t)vaddvq_u32((uint32x4_t)a); }

VF32_INLINE vu8_mask vu8_eq(vu8 a, vu8 b) { return vceqq_u8(a, b); }
VF32_INLINE vu8_mask vu8_lt(vu8 a, vu8 b) { return vcltq_u8(a, b); }
VF32_INLINE vu8 vu8_select(vu8_mask m, vu8 a, vu8 b) { return vbslq_u8(m, a, b); }
VF32_INLINE vu8 vu8_min(vu8 a, vu8 b) { return vminq_u8(a, b); }
VF32_INLINE vu8 vu8_max(vu8 a, vu8 b) { return vmaxq_u8(a, b); }
VF32_INLINE vu8 vu8_add_sat(vu8 a, vu8 b) { return vqaddq_u8(a, b); }
VF32_INLINE vu8 vu8_sub_sat(vu8 a, vu8 b) { return vqsubq_u8(a, b); }
VF32_INLINE vu8 vu8_lookup(const void *table, vu8 a) { return vqtbl1q_u8(vld1q_u8((const uint8_t *)table), a & 15); }
VF32_INLINE vu8 vu8_popcount(vu8 a) { return vcntq_u8(a); }

#ifdef SIMDOP_NEONDOT
VF32_INLINE vi32 vi32_sum_u8(vi32 sum, vu8 a) { return (vi32)vdotq_u32((uint32x4_t)sum, a, vdupq_n_u8(1)); }
VF32_INLINE vi32 vi32_dot_i8(vi32 sum, vu8 a, vu8 b) { return vdotq_s32(sum, (int8x16_t)a, (int8x16_t)b); }
#else
VF32_INLINE vi32 vi32_sum_u8(vi32 sum, vu8 a) { return (vi32)vpadalq_u16((uint32x4_t)sum, vpaddlq_u8(a)); }
VF32_INLINE vi32 vi32_dot_i8(vi32 sum, vu8 a, vu8 b) {
	const int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
	const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y)), high = vmull_high_s8(x, y);
	return (vi32)((vi32_unsigned_)sum + (vi32_unsigned_)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)));
}
#endif

VF32_INLINE vi32 vi32_popcount(vi32 a) { return vi32_sum_u8((vi32){0}, vu8_popcount((vu8)a)); }

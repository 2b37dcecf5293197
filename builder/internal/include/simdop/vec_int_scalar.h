// The form of <simdop/vec_int.h> with one integer, or four bytes. That header describes it.

typedef int8_t vu8_mask __attribute__((vector_size(4)));

VF32_INLINE vi32_mask vi32_eq(vi32 a, vi32 b) { return a == b; }
VF32_INLINE vi32_mask vi32_lt(vi32 a, vi32 b) { return a < b; }
VF32_INLINE vi32 vi32_select(vi32_mask m, vi32 a, vi32 b) { return m ? a : b; }
VF32_INLINE vi32 vi32_min(vi32 a, vi32 b) { return a < b ? a : b; }
VF32_INLINE vi32 vi32_max(vi32 a, vi32 b) { return a > b ? a : b; }
VF32_INLINE vi32 vi32_from_f32(vf32 a) { return a >= 0x1p31f ? INT32_MAX : a >= -0x1p31f ? (int32_t)a : a < 0 ? INT32_MIN : 0; }
VF32_INLINE vf32 vf32_from_i32(vi32 a) { return (float)a; }
VF32_INLINE int32_t vi32_reduce_sum(vi32 a) { return a; }

VF32_INLINE vu8_mask vu8_eq(vu8 a, vu8 b) { return (vu8_mask)(a == b); }
VF32_INLINE vu8_mask vu8_lt(vu8 a, vu8 b) { return (vu8_mask)(a < b); }
VF32_INLINE vu8 vu8_select(vu8_mask m, vu8 a, vu8 b) { return ((vu8)m & a) | (~(vu8)m & b); }
VF32_INLINE vu8 vu8_min(vu8 a, vu8 b) { return vu8_select(vu8_lt(a, b), a, b); }
VF32_INLINE vu8 vu8_max(vu8 a, vu8 b) { return vu8_select(vu8_lt(a, b), b, a); }
VF32_INLINE vu8 vu8_add_sat(vu8 a, vu8 b) { return a + vu8_min(b, ~a); }
VF32_INLINE vu8 vu8_sub_sat(vu8 a, vu8 b) { return a - vu8_min(a, b); }

VF32_INLINE vu8 vu8_lookup(const void *table, vu8 a) {
	const uint8_t *bytes = (const uint8_t *)table;
	return (vu8){bytes[a[0] & 15], bytes[a[1] & 15], bytes[a[2] & 15], bytes[a[3] & 15]};
}

// This counts within each 2 bits, then each 4, then each 8.
VF32_INLINE vu8 vu8_popcount(vu8 a) {
	uint32_t x = (uint32_t)a;
	x -= x >> 1 & 0x55555555;
	x = (x & 0x33333333) + (x >> 2 & 0x33333333);
	return (vu8)((x + (x >> 4)) & 0x0f0f0f0f);
}

VF32_INLINE vi32 vi32_sum_u8(vi32 sum, vu8 a) { return (vi32)((uint32_t)sum + a[0] + a[1] + a[2] + a[3]); }
VF32_INLINE vi32 vi32_dot_i8(vi32 sum, vu8 a, vu8 b) {
	uint32_t total = (uint32_t)sum;
	for (int i = 0; i < 4; i++)
		total += (uint32_t)((int8_t)a[i] * (int8_t)b[i]);
	return (vi32)total;
}
VF32_INLINE vi32 vi32_popcount(vi32 a) { return vi32_sum_u8(0, vu8_popcount((vu8)a)); }

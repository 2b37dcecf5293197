// The vector layer with one lane. Include <simdop/vec.h>, which describes it.

#define VF32_LANES 1
typedef float vf32;
typedef int vf32_mask;

VF32_INLINE vf32 vf32_set(float x) { return x; }
VF32_INLINE vf32 vf32_load(const float *p) { return *p; }
VF32_INLINE void vf32_store(float *p, vf32 a) { *p = a; }

VF32_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
VF32_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
VF32_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return __builtin_sqrtf(a); }
VF32_INLINE vf32 vf32_abs(vf32 a) { return __builtin_fabsf(a); }
VF32_INLINE vf32 vf32_neg(vf32 a) { return -a; }
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return __builtin_fmaf(a, b, c); }
VF32_INLINE vf32 vf32_min(vf32 a, vf32 b) { return a < b ? a : b; }
VF32_INLINE vf32 vf32_max(vf32 a, vf32 b) { return a > b ? a : b; }

VF32_INLINE vf32_mask vf32_lt(vf32 a, vf32 b) { return a < b; }
VF32_INLINE vf32_mask vf32_le(vf32 a, vf32 b) { return a <= b; }
VF32_INLINE vf32_mask vf32_eq(vf32 a, vf32 b) { return a == b; }
VF32_INLINE vf32 vf32_select(vf32_mask m, vf32 a, vf32 b) { return m ? a : b; }

VF32_INLINE float vf32_reduce_sum(vf32 a) { return a; }
VF32_INLINE float vf32_reduce_min(vf32 a) { return a; }
VF32_INLINE float vf32_reduce_max(vf32 a) { return a; }

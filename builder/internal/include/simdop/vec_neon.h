// The NEON form of the vector layer. Include <simdop/vec.h>, which describes it.
#include <arm_neon.h>

#define VF32_LANES 4
typedef float32x4_t vf32;
typedef uint32x4_t vf32_mask;

VF32_INLINE vf32 vf32_set(float x) { return vdupq_n_f32(x); }
VF32_INLINE vf32 vf32_load(const float *p) { return vld1q_f32(p); }
VF32_INLINE void vf32_store(float *p, vf32 a) { vst1q_f32(p, a); }

VF32_INLINE vf32 vf32_add(vf32 a, vf32 b) { return vaddq_f32(a, b); }
VF32_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return vsubq_f32(a, b); }
VF32_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return vmulq_f32(a, b); }
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return vdivq_f32(a, b); }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return vsqrtq_f32(a); }
VF32_INLINE vf32 vf32_abs(vf32 a) { return vabsq_f32(a); }
VF32_INLINE vf32 vf32_neg(vf32 a) { return vnegq_f32(a); }
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }

VF32_INLINE vf32_mask vf32_lt(vf32 a, vf32 b) { return vcltq_f32(a, b); }
VF32_INLINE vf32_mask vf32_le(vf32 a, vf32 b) { return vcleq_f32(a, b); }
VF32_INLINE vf32_mask vf32_eq(vf32 a, vf32 b) { return vceqq_f32(a, b); }
VF32_INLINE vf32 vf32_select(vf32_mask m, vf32 a, vf32 b) { return vbslq_f32(m, a, b); }

// Not vminq_f32 and vmaxq_f32, which differ from x86 on NaN and -0.
VF32_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(vf32_lt(a, b), a, b); }
VF32_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(vf32_lt(b, a), a, b); }

VF32_INLINE float vf32_reduce_sum(vf32 a) { return vaddvq_f32(a); }
VF32_INLINE float vf32_reduce_min(vf32 a) { return vminvq_f32(a); }
VF32_INLINE float vf32_reduce_max(vf32 a) { return vmaxvq_f32(a); }

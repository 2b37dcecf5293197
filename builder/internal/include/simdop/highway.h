// Google's Highway, set to the target that is being compiled. hn is its namespace.
//
//     HWY_BEFORE_NAMESPACE();
//     SIMDOP_EXPORT size_t lanes() { return hn::Lanes(hn::ScalableTag<float>()); }
//     HWY_AFTER_NAMESPACE();
#ifndef SIMDOP_HIGHWAY_H
#define SIMDOP_HIGHWAY_H

#include <simdop/op.h>

#if !defined(__cplusplus)
#error "Highway is C++; give the source a name that ends in .cc"
#elif defined(HWY_STATIC_TARGET)
#error "Highway has already chosen its target; include <simdop/highway.h> before any <hwy/...> header"
#elif !__has_include(<hwy/highway.h>)
#error "Highway is missing. Install 1.2 or later (libhwy on conda-forge, libhwy-dev on Debian 13, highway on Homebrew) where pkg-config libhwy finds it, or give -I with a clone of github.com/google/highway"
#else

// simdop picks among variants, so each holds one of Highway's targets.
#define HWY_COMPILE_ONLY_STATIC

// Highway's checks of itself, which -O0 turns on, call its library.
#ifndef HWY_IS_DEBUG_BUILD
#define HWY_IS_DEBUG_BUILD 0
#endif

#ifdef SIMDOP_NO_LIBRARY_
#define HWY_NO_LIBCXX
#endif

#ifdef SIMDOP_STANDS_ALONE_
// Where x86 has no instruction for them, the compiler's 16-bit floats are calls, and Highway's own are inline.
#define HWY_SSE2_HAVE_SCALAR_BF16_TYPE 0
#if defined(__x86_64__) && !defined(__F16C__)
#define HWY_HAVE_SCALAR_F16_TYPE 0
#endif
#endif

// Left alone, Highway takes AVX2 only beside BMI2 and AES, and else quietly SSSE3. Its AVX3_DL
// and NEON cannot do without GFNI and AES, which only a package from --asm checks for.
// Where no target is set here, Highway takes the best that the architecture's baseline has.
#if defined(SIMDOP_HIGHWAY_TARGET_) // which --asm takes from the target's row
#define HWY_BASELINE_TARGETS SIMDOP_HIGHWAY_TARGET_
#elif defined(__AVX512__)
#define HWY_BASELINE_TARGETS HWY_AVX3
#elif defined(__AVX256__)
#define HWY_BASELINE_TARGETS HWY_AVX2
#endif

#include <hwy/detect_targets.h>

#if !defined(HWY_NEON_BF16) // which came with 1.2
#error "this Highway is too old. Install 1.2 or later where pkg-config libhwy finds it, or give -I with a clone of github.com/google/highway"
#elif defined(SIMDOP_STANDS_ALONE_) || !(defined(__AVX512__) || defined(__AVX256__))
#include <hwy/highway.h>
#else
#include <simdop/highway_x86_library.h>
#endif

namespace hn = hwy::HWY_NAMESPACE;

#endif
#endif

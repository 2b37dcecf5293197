// The <stdlib.h> of an op that stands alone.
#ifndef SIMDOP_STDLIB_H
#define SIMDOP_STDLIB_H

#include <alloca.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C++" {
inline int abs(int x) { return __builtin_abs(x); }
inline long abs(long x) { return __builtin_labs(x); }
inline long long abs(long long x) { return __builtin_llabs(x); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
}
#else
#define abs(x) __builtin_abs(x)
#endif
#define labs(x) __builtin_labs(x)
#define llabs(x) __builtin_llabs(x)

// Nothing defines these. They are declared so that the error can say what to do instead.
SIMDOP_C_ void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), *aligned_alloc(size_t, size_t);
SIMDOP_C_ void free(void *), abort(void), exit(int), qsort(void *, size_t, size_t, int (*)(const void *, const void *));
SIMDOP_C_ int rand(void);

#endif

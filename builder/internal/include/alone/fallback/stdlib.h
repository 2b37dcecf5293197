#ifndef SIMDOP_STDLIB_H
#define SIMDOP_STDLIB_H

#include <alloca.h>
#include <simdop_c.h>

SIMDOP_C_ int abs(int), rand(void);
SIMDOP_C_ long labs(long);
SIMDOP_C_ long long llabs(long long);
SIMDOP_C_ void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), *aligned_alloc(size_t, size_t);
SIMDOP_C_ void free(void *), qsort(void *, size_t, size_t, int (*)(const void *, const void *));
SIMDOP_C_ __attribute__((noreturn)) void abort(void), exit(int);

#ifdef __cplusplus
extern "C++" {
inline long abs(long x) { return __builtin_labs(x); }
inline long long abs(long long x) { return __builtin_llabs(x); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
}
#endif

#endif

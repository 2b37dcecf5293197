#include <simdop_c.h>

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
SIMDOP_C_ __attribute__((noreturn)) void __assert_fail(const char *, const char *, unsigned, const char *);
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
#ifndef __cplusplus
#define static_assert _Static_assert
#endif

// The <assert.h> of an op that stands alone. Nothing defines __assert_fail.
#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
SIMDOP_C_ void __assert_fail(void);
#define assert(condition) ((condition) ? (void)0 : __assert_fail())
#endif
#ifndef __cplusplus
#define static_assert _Static_assert
#endif

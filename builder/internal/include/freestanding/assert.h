// The <assert.h> of an op that stands alone. Nothing defines __assert_fail.
#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
void __assert_fail(void);
#define assert(condition) ((condition) ? (void)0 : __assert_fail())
#endif
#define static_assert _Static_assert

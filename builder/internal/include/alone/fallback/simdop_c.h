// The headers of this folder stand in for a C library that the compiler lacks. They declare what simdop supplies,
// and a few functions that it does not, so that an error can say what to do instead.
#include <stddef.h>

// SIMDOP_C_ declares a function of the C library, whose name C++ must not mangle.
#ifdef __cplusplus
#define SIMDOP_C_ extern "C"
#else
#define SIMDOP_C_
#endif

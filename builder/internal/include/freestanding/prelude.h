// Read before each source. With every symbol hidden, code reaches another source's
// functions and constants by their distance, and needs no table of addresses.
#pragma GCC visibility push(hidden)

#define SIMDOP_STANDS_ALONE_

// SIMDOP_C_ declares a function of the C library, whose name C++ must not mangle.
#ifdef __cplusplus
#define SIMDOP_C_ extern "C"
#else
#define SIMDOP_C_
#endif

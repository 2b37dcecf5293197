#include <simdop/op.h>

// no_frame returns x.
SIMDOP_EXPORT SIMDOP_NOESCAPE int32_t no_frame(int32_t x) { return x; }

// large_frame returns x from a frame of 2 KB.
SIMDOP_EXPORT SIMDOP_NOESCAPE int32_t large_frame(int32_t x) {
	char frame[2048];
	__asm__ volatile("" : : "r"(frame) : "memory");
	return x;
}

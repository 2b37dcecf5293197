#include <simdop/op.h>

// product multiplies complex numbers whose parts are interleaved.
SIMDOP_EXPORT void product(size_t n, const float a[restrict 2 * n], const float b[restrict 2 * n], float c[restrict 2 * n]) {
	for (size_t i = 0; i < n; i++) {
		c[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
		c[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
	}
}

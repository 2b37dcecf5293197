#include <simdop/op.h>

// remember keeps the address of window, and so has no SIMDOP_NOESCAPE.
SIMDOP_EXPORT void remember(const uint8_t window[8], uint64_t state[1]) { state[0] = (uintptr_t)window; }

// recall returns the first byte of that window.
SIMDOP_EXPORT SIMDOP_NOESCAPE uint8_t recall(const uint64_t state[1]) { return *(const uint8_t *)(uintptr_t)state[0]; }

// The functions that every plain op of TestCalls has beside its random ones.

// remember keeps the address of x, as a streaming compressor does that of its last input.
SIMDOP_EXPORT void remember(const uint8_t x[8], uint64_t state[1]) { state[0] = (uintptr_t)x; }
SIMDOP_EXPORT void remember_string(SIMDOP_STRING s[8], uint64_t state[1]) { state[0] = (uintptr_t)s; }
SIMDOP_EXPORT uint8_t recall(const uint64_t state[1]) { return *(const uint8_t *)(uintptr_t)state[0]; }

typedef struct { int32_t first, last; } ends;
enum { FRAME = 1024 };

SIMDOP_EXPORT SIMDOP_STACK(4 * FRAME) SIMDOP_NOESCAPE ends marked(size_t n, const ends x[n]) { return (ends){x[0].first, x[n - 1].last}; }
SIMDOP_EXPORT ends unmarked(size_t n, const ends x[n]) { return marked(n, x); }

SIMDOP_EXPORT size_t windows(size_t n, size_t k, const float y[n - k + 1], uint32_t u, const float z[(u - 2) % 4]) {
	(void)y, (void)z;
	return n + k + u;
}

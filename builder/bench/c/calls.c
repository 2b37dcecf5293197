#include <simdop/op.h>
#include <string.h>

// The empty assembly keeps the compiler from merging the calls, or from learning their sizes.
#define REPEAT(call) \
	while (calls--) { \
		__asm__ volatile("" : "+r"(n) : : "memory"); \
		call; \
	}

// copies calls memcpy so many times.
SIMDOP_EXPORT SIMDOP_NOESCAPE void copies(size_t n, uint8_t to[n], const uint8_t from[n], size_t calls) { REPEAT(memcpy(to, from, n)) }

// moves calls memmove so many times.
SIMDOP_EXPORT SIMDOP_NOESCAPE void moves(size_t n, uint8_t to[n], const uint8_t from[n], size_t calls) { REPEAT(memmove(to, from, n)) }

// clears calls memset so many times.
SIMDOP_EXPORT SIMDOP_NOESCAPE void clears(size_t n, uint8_t to[n], size_t calls) { REPEAT(memset(to, 0, n)) }

static void count_down(size_t rounds) {
	while (rounds--)
		__asm__ volatile("");
}

// busy takes a time that grows with rounds.
SIMDOP_EXPORT void busy(size_t rounds) { count_down(rounds); }

// busy_long does the same in a long call.
SIMDOP_EXPORT SIMDOP_LONG_FROM(0) void busy_long(size_t rounds) { count_down(rounds); }

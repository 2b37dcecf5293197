// The <string.h> of an op that stands alone. The first four are in runtime.c.
#ifndef SIMDOP_STRING_H
#define SIMDOP_STRING_H

#include <stddef.h>

SIMDOP_C_ void *memcpy(void *, const void *, size_t);
SIMDOP_C_ void *memmove(void *, const void *, size_t);
SIMDOP_C_ void *memset(void *, int, size_t);
SIMDOP_C_ int memcmp(const void *, const void *, size_t);

// Nothing defines these. They are declared so that the error can say what to do instead.
SIMDOP_C_ void *memchr(const void *, int, size_t);
SIMDOP_C_ size_t strlen(const char *);
SIMDOP_C_ int strcmp(const char *, const char *);

// So that a copy of a few bytes is an instruction.
#define memcpy(...) __builtin_memcpy(__VA_ARGS__)
#define memmove(...) __builtin_memmove(__VA_ARGS__)
#define memset(...) __builtin_memset(__VA_ARGS__)
#define memcmp(...) __builtin_memcmp(__VA_ARGS__)

#endif

#include <simdop_c.h>

SIMDOP_C_ int printf(const char *, ...), snprintf(char *, size_t, const char *, ...), puts(const char *);

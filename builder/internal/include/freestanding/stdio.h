// Nothing defines these. They are declared so that the error can say what to do instead.
#include <stddef.h>

SIMDOP_C_ int printf(const char *, ...), snprintf(char *, size_t, const char *, ...), puts(const char *);

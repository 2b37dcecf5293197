#include <simdop_c.h>

SIMDOP_C_ void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
SIMDOP_C_ void *memset(void *, int, size_t), *memchr(const void *, int, size_t);
SIMDOP_C_ int memcmp(const void *, const void *, size_t), strcmp(const char *, const char *), strncmp(const char *, const char *, size_t);
SIMDOP_C_ size_t strlen(const char *), strnlen(const char *, size_t), strspn(const char *, const char *), strcspn(const char *, const char *);
SIMDOP_C_ char *strchr(const char *, int), *strrchr(const char *, int), *strpbrk(const char *, const char *), *strstr(const char *, const char *);
SIMDOP_C_ char *strcpy(char *, const char *), *strncpy(char *, const char *, size_t), *strcat(char *, const char *), *strncat(char *, const char *, size_t);

// The <stdlib.h> of an op that stands alone.
#include <alloca.h>
#include <stddef.h>

#define abs(x) __builtin_abs(x)
#define labs(x) __builtin_labs(x)
#define llabs(x) __builtin_llabs(x)

// Nothing defines these. They are declared so that the error can say what to do instead.
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), *aligned_alloc(size_t, size_t);
void free(void *), abort(void), exit(int), qsort(void *, size_t, size_t, int (*)(const void *, const void *));
int rand(void);

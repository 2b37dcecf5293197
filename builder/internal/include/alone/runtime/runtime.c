// What simdop supplies to an op that stands alone. An image gets only the functions that it uses.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An op's own definition wins over each of these.
#define SUPPLIED __attribute__((weak))

typedef unsigned __int128 wide;

// One unit compiles sooner than many.
#include "failure.c"

#include "arithmetic.c"
#include "cxx.c"
#include "math.c"
#include "memory.c"
#include "string.c"
#ifdef __x86_64__
#include "x86.c"
#endif

#include <simdop/highway.h>
#include <time.h>

// VQSort seeds its choice of pivots from the clock, and keeps that seed for each thread. Here all
// goroutines share one. A race on it changes only the pivots, and never the result.
#define VQSORT_ONLY_STATIC 1
#define thread_local static
#define clock() 0
#include <hwy/contrib/sort/vqsort-inl.h>

HWY_BEFORE_NAMESPACE();

// The stack is for VQSort's 50 levels of recursion, each of which takes 5 KB with SSE2.

// sort puts x in ascending order.
SIMDOP_EXPORT SIMDOP_NOESCAPE SIMDOP_LONG_FROM(65536) SIMDOP_STACK(307200)
void sort(size_t n, int32_t x[SIMDOP_LEN(n)]) { hn::VQSortStatic(x, n, hwy::SortAscending()); }

HWY_AFTER_NAMESPACE();

// Ends a file that has a portable kernel named by PORTABLE, a function by_hand of the same
// type, and CALL(kernel), which calls either on the n bytes of a and b and gives a number.

// repeat runs one of the pair in a loop, so that the cost of a call from Go does not count.
SIMDOP_EXPORT double repeat(uint8_t hand, size_t repeats, size_t n, uint8_t a[n], uint8_t b[n]) {
	__typeof__(by_hand) *volatile kernel = hand ? by_hand : PORTABLE;
	double result = 0;
	(void)b;
	while (repeats-- > 0)
		result = (double)(CALL(kernel));
	return result;
}

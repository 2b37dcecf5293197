// Read before each source. With every symbol hidden, code reaches another source's
// functions and constants by their distance, and needs no table of addresses.
#pragma GCC visibility push(hidden)

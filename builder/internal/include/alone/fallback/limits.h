// gcc's own <limits.h> has all that an op needs, but includes the C library's too.

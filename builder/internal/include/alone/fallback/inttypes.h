// The types of <inttypes.h>. An op that stands alone prints nothing.
#include <stdint.h>

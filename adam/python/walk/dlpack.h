// The parts of DLPack's ABI, major version 1, through which a tensor is read.
#ifndef SIMDOP_DLPACK_H
#define SIMDOP_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1, DL_CPU = 1, DL_FLOAT = 2, DL_COMPLEX = 5 };

// A capsule named "dltensor" points to a struct that starts with this one.
struct dl_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t dimensions;
	uint8_t code, bits;
	uint16_t lanes;
	int64_t *shape, *strides; // in elements
	uint64_t byte_offset;
};

// A capsule named "dlpack_exchange_api" points to a struct that starts with this one.
struct dl_exchange {
	uint32_t major_version, minor_version;
	void *earlier_version;
	void (*unused[3])(void);
	int (*borrow)(void *object, struct dl_tensor *to); // may be null; sets an exception unless it returns 0
};

#endif

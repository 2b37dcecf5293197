// The native module simdop._walk. It walks an optimizer's groups, tensors and state, and hands their
// addresses to Go. It knows no formula, uses only CPython's stable ABI, and links nothing of PyTorch's.
//
// A tensor is plain if Go can use its memory as it lies. For any other, the walk asks Python's
// Staging for a plain stand-in. Staging also makes missing state, and words what is wrong.
#ifndef SIMDOP_WALK_H
#define SIMDOP_WALK_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../entry/entry.h"

// ---- tensor.c: reading one tensor

// PyTorch's own operations take no more.
enum { MOST_DIMENSIONS = 64 };

// A type is DLPack's code of a real number, times 256, plus its bits.
enum { INT64 = 64, FLOAT32 = 2 * 256 + 32, FLOAT64 = 2 * 256 + 64 };

// A view is where the numbers of a tensor on the CPU lie. Complex numbers are a last dimension of two real ones.
struct view {
	char *data;
	uintptr_t record; // an address within PyTorch's own record of the tensor
	int64_t length, bytes;
	int type;
	bool is_complex;
	int dimensions;
	int64_t shape[MOST_DIMENSIONS + 1], strides[MOST_DIMENSIONS + 1];
};

// A sighting is a tensor whose memory has been checked. It holds no reference, which would keep that memory alive.
struct sighting {
	const void *tensor, *data;
	int64_t bytes;
	uintptr_t record, storage_record; // only to prefetch
};

bool tensors_start(PyObject *torch);

// These answer false with or without an exception. None runs Python's bytecode for a tensor of PyTorch's own classes.
bool read_view(PyObject *tensor, struct view *view);
bool is_dense(const struct view *view);
bool lies_like(const struct view *view, const struct view *other);
bool is_negated(PyObject *tensor, const struct view *view);
bool has_memory(PyObject *tensor, const struct view *view);
PyObject *grad_of(PyObject *tensor);

// storage_record returns the address of PyTorch's own record of a tensor's storage, or 0.
uintptr_t storage_record(PyObject *tensor);

// raise_versions tells autograd of writes that it has not seen.
bool raise_versions(PyObject *tensors);

// ---- plan.c: what stays the same from step to step

struct hyperparameter {
	PyObject *key; // in a group; None for one that is always 0
	int item;      // of a sequence such as betas, or -1
	int is_flag;
};

// An array is one of a parameter's tensors.
struct array {
	PyObject *key; // in its state
	int role, type, format;
	int option; // the hyperparameter that turns it on, or -1
};

enum { MOST_LAYOUTS = 8, MOST_GRADIENTS = 2 };

// A layout is the tensors that a value of one type has.
struct layout {
	struct array value, gradients[MOST_GRADIENTS], state[SIMDOP_ROLES];
	int gradient_count, state_count;
};

// A parameter's tensors are numbered by role. Then come its count, and the rows of a sparse gradient.
enum { COUNT = SIMDOP_ROLES, ROWS, TENSORS };
typedef struct sighting sightings[TENSORS];

struct plan {
	PyObject *description; // owns the keys
	PyObject *fixed;       // pairs of a key and the only value that a group may give it
	bool takes_dense;      // gradients
	struct simdop_options options;
	struct hyperparameter hyperparameters[SIMDOP_HYPERPARAMETERS];
	struct layout layouts[MOST_LAYOUTS];
	int hyperparameter_count, layout_count;

	sightings *seen; // of each parameter in the last step
	Py_ssize_t seen_count;
};

PyObject *make_plan(PyObject *module, PyObject *description);
struct plan *plan_of(PyObject *capsule);
bool read_group(const struct plan *plan, PyObject *group, struct simdop_group *to);

// ---- states.c: optimizer.state, by a tensor's address

struct states {
	PyObject *keys, *values; // lists, which keep them alive
	struct state_entry {
		PyObject *key, *value;
	} *entries;
	size_t mask;
};

bool states_read(struct states *states, PyObject *mapping);
PyObject *states_find(const struct states *states, PyObject *key); // borrowed, or null
void states_free(struct states *states);

// ---- step.c: the walk

bool steps_start(PyObject *step_address);
PyObject *step(PyObject *module, PyObject *args);

#endif

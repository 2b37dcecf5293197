// What a caller hands to simdop_step. Both Go and the native module compile against this file.
#ifndef SIMDOP_ENTRY_H
#define SIMDOP_ENTRY_H

#include <stdbool.h>
#include <stdint.h>

// These have the values of Go's constants, as a test checks.
enum { SIMDOP_GRAD = 0, SIMDOP_VALUE = 1, SIMDOP_ROLES = 6, SIMDOP_HYPERPARAMETERS = 12 };

// The options of the whole optimizer.
struct simdop_options {
	int64_t rule, moments; // each is a place in Go's list
	int64_t threads;
	uint64_t seed;
	double max_norm; // 0 for no clipping
	bool has_master;
};

// The values of a group's hyperparameters, in the rule's order.
struct simdop_group {
	double values[SIMDOP_HYPERPARAMETERS];
};

// One parameter. Without has_grad, the rest is zeros.
struct simdop_param {
	void *arrays[SIMDOP_ROLES]; // by role; null for those that the step does not use
	void *count;                // of its steps: one float, or one double
	int64_t length;             // of each array

	// A sparse gradient has width elements for each of its rows, which may repeat. A dense one has a width of 0.
	int64_t *rows;
	int64_t row_count, width;

	int32_t group;
	uint8_t formats[SIMDOP_ROLES];
	bool has_grad, count_is_double;
	bool has_new_moment; // an optional moment was made for this step
};

// Why a step has failed. Only "panic" can have changed anything.
//
//   kind        index        field                other_index, other_field
//   "range"     a group      a hyperparameter
//   "conflict"  a group      a hyperparameter     the one that it does not go with
//   "packed"    a group      a hyperparameter     one that bears on it too, if any
//   "count"     a parameter  "step"
//   "overlap"   a parameter  an array             the array that it overlaps
//   "scale"
//   "other"                  what Go says; the caller has broken this file's contract
//   "panic"                  what Go says
struct simdop_fault {
	char kind[16]; // empty if the step has not failed
	int64_t index, other_index;
	char field[256], other_field[32];
};

struct simdop_step {
	uintptr_t session;  // from simdop_open
	uintptr_t parallel; // the address of GOMP_parallel, or 0 for Go's own threads
	struct simdop_options options;
	double scale; // gradients count as divided by it
	struct simdop_group *groups;
	struct simdop_param *params; // all of the optimizer's, in order
	int64_t group_count, param_count;

	// The result.
	double grad_norm;
	bool skipped;
	struct simdop_fault fault;
};

#endif

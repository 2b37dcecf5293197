#include "walk.h"

static const char capsule_name[] = "simdop._walk.plan";

// count_of returns the size of a tuple, or -1 with an exception.
static int count_of(PyObject *tuple, int most) {
	Py_ssize_t count = PyTuple_Size(tuple);
	if (count > most)
		PyErr_Format(PyExc_ValueError, "a plan has room for %d entries of a kind, and got %zd", most, count);
	return PyErr_Occurred() ? -1 : (int)count;
}

static bool parse_array(PyObject *from, struct array *a) {
	return PyArg_ParseTuple(from, "Uiiii", &a->key, &a->role, &a->type, &a->format, &a->option);
}

static bool parse_arrays(PyObject *from, struct array *arrays, int most, int *count) {
	*count = count_of(from, most);
	for (int i = 0; i < *count; i++) {
		if (!parse_array(PyTuple_GetItem(from, i), &arrays[i]))
			return false;
	}
	return *count >= 0;
}

static bool parse_layout(PyObject *from, struct layout *l) {
	PyObject *value, *gradients, *state;
	return PyArg_ParseTuple(from, "OOO", &value, &gradients, &state) &&
	       parse_array(value, &l->value) &&
	       parse_arrays(gradients, l->gradients, MOST_GRADIENTS, &l->gradient_count) &&
	       parse_arrays(state, l->state, SIMDOP_ROLES, &l->state_count);
}

static bool parse_plan(struct plan *plan) {
	int rule, moments, has_master, takes_dense;
	unsigned long long seed;
	PyObject *hyperparameters, *layouts;
	if (!PyArg_ParseTuple(plan->description, "iipKpOO!O", &rule, &moments, &has_master, &seed, &takes_dense, &hyperparameters, &PyTuple_Type, &plan->fixed, &layouts))
		return false;
	plan->takes_dense = takes_dense;
	plan->options = (struct simdop_options){.rule = rule, .moments = moments, .has_master = has_master, .seed = seed};

	plan->hyperparameter_count = count_of(hyperparameters, SIMDOP_HYPERPARAMETERS);
	for (int i = 0; i < plan->hyperparameter_count; i++) {
		struct hyperparameter *h = &plan->hyperparameters[i];
		if (!PyArg_ParseTuple(PyTuple_GetItem(hyperparameters, i), "Oip", &h->key, &h->item, &h->is_flag))
			return false;
	}
	plan->layout_count = count_of(layouts, MOST_LAYOUTS);
	for (int i = 0; i < plan->layout_count; i++) {
		if (!parse_layout(PyTuple_GetItem(layouts, i), &plan->layouts[i]))
			return false;
	}
	return !PyErr_Occurred();
}

static void free_plan(PyObject *capsule) {
	struct plan *plan = plan_of(capsule);
	Py_DECREF(plan->description);
	PyMem_Free(plan->seen);
	PyMem_Free(plan);
}

PyObject *make_plan(PyObject *Py_UNUSED(module), PyObject *description) {
	struct plan *plan = PyMem_Calloc(1, sizeof *plan);
	if (!plan)
		return PyErr_NoMemory();
	plan->description = description;
	PyObject *capsule = parse_plan(plan) ? PyCapsule_New(plan, capsule_name, free_plan) : NULL;
	if (capsule)
		Py_INCREF(description);
	else
		PyMem_Free(plan);
	return capsule;
}

struct plan *plan_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, capsule_name); }

static bool read_hyperparameter(const struct hyperparameter *h, PyObject *group, double *to) {
	PyObject *given = PyObject_GetItem(group, h->key);
	if (given && h->item >= 0) {
		PyObject *sequence = given;
		given = PySequence_GetItem(sequence, h->item);
		Py_DECREF(sequence);
	}
	if (!given)
		return false;
	*to = h->is_flag ? PyObject_IsTrue(given) : PyFloat_AsDouble(given);
	Py_DECREF(given);
	return *to != -1 || !PyErr_Occurred();
}

static bool keeps_fixed(PyObject *pair, PyObject *group) {
	PyObject *given = Py_XNewRef(PyDict_GetItemWithError(group, PyTuple_GetItem(pair, 0)));
	if (!given)
		return !PyErr_Occurred();
	bool is_equal = PyObject_RichCompareBool(given, PyTuple_GetItem(pair, 1), Py_EQ) == 1;
	Py_DECREF(given);
	return is_equal;
}

// read_group answers false, with or without an exception, of a group that Python must look at.
bool read_group(const struct plan *plan, PyObject *group, struct simdop_group *to) {
	for (int i = 0; i < plan->hyperparameter_count; i++) {
		const struct hyperparameter *h = &plan->hyperparameters[i];
		if (h->key != Py_None && !read_hyperparameter(h, group, &to->values[i]))
			return false;
	}
	for (Py_ssize_t i = 0; i < PyTuple_Size(plan->fixed); i++) {
		if (!keeps_fixed(PyTuple_GetItem(plan->fixed, i), group))
			return false;
	}
	return true;
}

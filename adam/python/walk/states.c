// Looking a tensor up in a dict would run its __hash__, which is Python code.
// So each step copies the dict into a table that goes by the key's address.
#include "walk.h"

// place returns the entry that has key, or else the free one where it belongs.
static struct state_entry *place(const struct states *states, PyObject *key) {
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	size_t i = (size_t)((uintptr_t)key * golden_ratio >> 32) & states->mask;
	while (states->entries[i].key && states->entries[i].key != key)
		i = (i + 1) & states->mask;
	return &states->entries[i];
}

bool states_read(struct states *states, PyObject *mapping) {
	states->keys = PyMapping_Keys(mapping);
	states->values = states->keys ? PyMapping_Values(mapping) : NULL;
	if (!states->values)
		return false;
	Py_ssize_t count = Py_MIN(PyList_Size(states->keys), PyList_Size(states->values));
	size_t size = 1;
	while (size <= 2 * (size_t)count)
		size *= 2;
	states->mask = size - 1;
	states->entries = PyMem_Calloc(size, sizeof *states->entries);
	if (!states->entries) {
		PyErr_NoMemory();
		return false;
	}
	for (Py_ssize_t i = 0; i < count; i++) {
		PyObject *key = PyList_GetItem(states->keys, i);
		*place(states, key) = (struct state_entry){key, PyList_GetItem(states->values, i)};
	}
	return true;
}

PyObject *states_find(const struct states *states, PyObject *key) { return place(states, key)->value; }

void states_free(struct states *states) {
	PyMem_Free(states->entries);
	Py_XDECREF(states->keys);
	Py_XDECREF(states->values);
}

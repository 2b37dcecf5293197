#include "walk.h"

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
	PyObject *torch, *step_address;
	if (!PyArg_ParseTuple(args, "OO", &torch, &step_address) || !tensors_start(torch) || !steps_start(step_address))
		return NULL;
	return Py_NewRef(Py_None);
}

// ../simdop/_walk.pyi describes these.
static PyMethodDef functions[] = {
	{"start", start, METH_VARARGS, NULL},
	{"plan", make_plan, METH_VARARGS, NULL},
	{"step", step, METH_VARARGS, NULL},
	{NULL, NULL, 0, NULL},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "simdop._walk", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__walk(void) { return PyModule_Create(&module); }

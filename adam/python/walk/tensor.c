#include "walk.h"

#include "dlpack.h"

// What is needed of PyTorch. The references last as long as the process.
static struct {
	PyObject *tensor, *parameter, *default_dispatch;
	PyObject *to_dlpack, *is_neg, *is_conj, *untyped_storage, *nbytes, *data_ptr, *increment_version;
	bool increments_lists;
	const struct dl_exchange *exchange; // null in older versions
} torch;

static PyObject *dispatch_name, *grad_name, *record_name;

static PyObject *call(PyObject *function, PyObject *argument) {
	return PyObject_CallFunctionObjArgs(function, argument, NULL);
}

// find looks up an attribute, or that attribute's own.
static bool find(PyObject **to, PyObject *owner, const char *name, const char *inner) {
	*to = PyObject_GetAttrString(owner, name);
	if (*to && inner) {
		PyObject *outer = *to;
		*to = PyObject_GetAttrString(outer, inner);
		Py_DECREF(outer);
	}
	return *to != NULL;
}

static const struct dl_exchange *find_exchange(void) {
	PyObject *capsule = PyObject_GetAttrString(torch.tensor, "__dlpack_c_exchange_api__");
	const struct dl_exchange *exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
	Py_XDECREF(capsule);
	PyErr_Clear();
	bool is_usable = exchange && exchange->major_version == DL_MAJOR_VERSION && exchange->borrow;
	return is_usable ? exchange : NULL;
}

// Before PyTorch 2.5, _increment_version takes one tensor.
static bool increments_lists(void) {
	PyObject *result = PyObject_CallFunction(torch.increment_version, "([])");
	Py_XDECREF(result);
	PyErr_Clear();
	return result != NULL;
}

bool tensors_start(PyObject *module) {
	bool has_all = find(&torch.tensor, module, "Tensor", NULL) &&
	               find(&torch.parameter, module, "nn", "Parameter") &&
	               find(&torch.default_dispatch, module, "Tensor", "__torch_dispatch__") &&
	               find(&torch.is_neg, module, "Tensor", "is_neg") &&
	               find(&torch.is_conj, module, "Tensor", "is_conj") &&
	               find(&torch.untyped_storage, module, "Tensor", "untyped_storage") &&
	               find(&torch.nbytes, module, "UntypedStorage", "nbytes") &&
	               find(&torch.data_ptr, module, "UntypedStorage", "data_ptr") &&
	               find(&torch.to_dlpack, module, "_C", "_to_dlpack") &&
	               find(&torch.increment_version, module, "_C", "_increment_version") &&
	               (dispatch_name = PyUnicode_InternFromString("__torch_dispatch__")) &&
	               (record_name = PyUnicode_InternFromString("_cdata")) &&
	               (grad_name = PyUnicode_InternFromString("grad"));
	if (has_all) {
		torch.exchange = find_exchange();
		torch.increments_lists = increments_lists();
	}
	return has_all;
}

// is_ordinary is false of a subclass that gives operations its own meaning, such as DTensor.
static bool is_ordinary(PyObject *tensor) {
	PyObject *class = (PyObject *)Py_TYPE(tensor);
	if (class == torch.tensor || class == torch.parameter)
		return true;
	if (!PyObject_TypeCheck(tensor, (PyTypeObject *)torch.tensor))
		return false;
	PyObject *dispatch = PyObject_GetAttr(class, dispatch_name);
	Py_XDECREF(dispatch);
	return dispatch == torch.default_dispatch;
}

static bool copy_view(const struct dl_tensor *from, struct view *view) {
	bool has_strides = from->strides || from->dimensions == 0;
	if (from->device_type != DL_CPU || from->lanes != 1 || from->dimensions > MOST_DIMENSIONS || !has_strides)
		return false;
	view->data = (char *)((uintptr_t)from->data + from->byte_offset);
	view->record = (uintptr_t)from->shape;
	view->is_complex = from->code == DL_COMPLEX;
	int bits = view->is_complex ? from->bits / 2 : from->bits;
	view->type = (view->is_complex ? DL_FLOAT : from->code) * 256 + bits;
	view->dimensions = from->dimensions;
	uint64_t parts = view->is_complex ? 2 : 1;
	uint64_t length = parts;
	for (int d = 0; d < view->dimensions; d++) {
		view->shape[d] = from->shape[d];
		view->strides[d] = (int64_t)((uint64_t)from->strides[d] * parts);
		length *= (uint64_t)view->shape[d];
	}
	if (view->is_complex) {
		view->shape[view->dimensions] = 2;
		view->strides[view->dimensions] = 1;
		view->dimensions++;
	}
	view->length = (int64_t)length;
	view->bytes = (int64_t)(length * (uint64_t)(bits / 8));
	return length <= INT64_MAX / sizeof(double); // an expanded tensor can have more bytes than can be counted
}

bool read_view(PyObject *tensor, struct view *view) {
	if (!is_ordinary(tensor))
		return false;
	if (torch.exchange) {
		struct dl_tensor borrowed;
		return torch.exchange->borrow(tensor, &borrowed) == 0 && copy_view(&borrowed, view);
	}
	PyObject *capsule = call(torch.to_dlpack, tensor);
	const struct dl_tensor *exported = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : NULL;
	bool is_read = exported && copy_view(exported, view);
	Py_XDECREF(capsule);
	return is_read;
}

// is_dense reports whether the numbers fill their memory, in any order of dimensions.
bool is_dense(const struct view *view) {
	for (int64_t filled = 1; filled < view->length;) {
		int d = view->dimensions - 1;
		while (d >= 0 && (view->strides[d] != filled || view->shape[d] == 1))
			d--;
		if (d < 0)
			return false;
		filled *= view->shape[d];
	}
	return true;
}

// lies_like reports whether two tensors have their elements in the same order.
bool lies_like(const struct view *view, const struct view *other) {
	if (view->dimensions != other->dimensions)
		return false;
	for (int d = 0; d < view->dimensions; d++) {
		bool stride_matters = view->shape[d] > 1 && view->length > 0;
		if (view->shape[d] != other->shape[d] || (stride_matters && view->strides[d] != other->strides[d]))
			return false;
	}
	return true;
}

static bool is_surely_false(PyObject *method, PyObject *tensor) {
	PyObject *answer = call(method, tensor);
	Py_XDECREF(answer);
	return answer == Py_False;
}

// is_negated reports whether some numbers are the negatives of those in memory. DLPack does not show that.
bool is_negated(PyObject *tensor, const struct view *view) {
	return !is_surely_false(torch.is_neg, tensor) || (view->is_complex && !is_surely_false(torch.is_conj, tensor));
}

static bool ask_number(PyObject *method, PyObject *storage, size_t *number) {
	PyObject *answer = call(method, storage);
	*number = answer ? PyLong_AsSize_t(answer) : (size_t)-1;
	Py_XDECREF(answer);
	return *number != (size_t)-1;
}

// has_memory reports whether a dense tensor lies within its storage, which may have been freed or shrunk under it.
bool has_memory(PyObject *tensor, const struct view *view) {
	if (view->length == 0)
		return true;
	size_t start, size;
	PyObject *storage = call(torch.untyped_storage, tensor);
	bool is_known = storage && ask_number(torch.data_ptr, storage, &start) && ask_number(torch.nbytes, storage, &size);
	Py_XDECREF(storage);
	if (!is_known || start == 0)
		return false;
	size_t offset = (size_t)view->data - start;
	return offset <= size && (size_t)view->bytes <= size - offset;
}

uintptr_t storage_record(PyObject *tensor) {
	PyObject *storage = call(torch.untyped_storage, tensor);
	PyObject *number = storage ? PyObject_GetAttr(storage, record_name) : NULL;
	void *record = number ? PyLong_AsVoidPtr(number) : NULL;
	Py_XDECREF(storage);
	Py_XDECREF(number);
	PyErr_Clear();
	return (uintptr_t)record;
}

PyObject *grad_of(PyObject *tensor) { return PyObject_GetAttr(tensor, grad_name); }

static bool increment(PyObject *argument) {
	PyObject *result = call(torch.increment_version, argument);
	Py_XDECREF(result);
	return result != NULL;
}

bool raise_versions(PyObject *tensors) {
	if (torch.increments_lists)
		return increment(tensors);
	for (Py_ssize_t i = 0; i < PyList_Size(tensors); i++) {
		if (!increment(PyList_GetItem(tensors, i)))
			PyErr_Clear(); // it was made in inference mode, and has no version
	}
	return true;
}

#include "walk.h"

static void (*simdop_step)(struct simdop_step *);
static PyObject *params_key, *step_key, *grad_norm_name, *skipped_name;

bool steps_start(PyObject *step_address) {
	simdop_step = (void (*)(struct simdop_step *))(uintptr_t)PyLong_AsSize_t(step_address);
	return !PyErr_Occurred() &&
	       (params_key = PyUnicode_InternFromString("params")) &&
	       (step_key = PyUnicode_InternFromString("step")) &&
	       (grad_norm_name = PyUnicode_InternFromString("grad_norm")) &&
	       (skipped_name = PyUnicode_InternFromString("skipped"));
}

// A walk is one step in the making.
struct walk {
	struct plan *plan;
	PyObject *staging;
	struct simdop_step request;
	struct states states;
	PyObject *groups, *lists; // copies of param_groups, and of each group's parameters
	PyObject *stepped;        // the parameters that have a gradient
	bool has_stand_ins;       // of a value or its state
	bool has_run_staging;

	// By the parameter's index.
	sightings *seen;
	struct arrays {
		PyObject *grad;               // the parameter's own, or None
		PyObject *tensors[TENSORS];   // by role; they live until the walk ends
		int64_t bytes[TENSORS];
	} *held;
};

// A cursor is the parameter that the walk has come to.
struct cursor {
	struct simdop_param *param;
	struct sighting *seen;
	struct arrays *held;
	const double *hyperparameters;
	const struct layout *layout;
	struct view value;
};

// is_only_odd clears an exception that says no more than that a tensor is not plain. Ctrl-C is not one.
static bool is_only_odd(void) {
	if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
		return false;
	PyErr_Clear();
	return true;
}

// hold checks what DLPack does not show of a dense tensor, and keeps the tensor alive.
//
// Asking takes most of a step's time, so for state it is done only when the tensor, its address or its size is new.
// A value can be negated in place, by assigning its data. A new gradient often looks like the last in all three.
static bool hold(struct cursor *c, int role, PyObject *tensor, const struct view *view) {
	struct sighting *seen = &c->seen[role];
	bool is_gradient = role == SIMDOP_GRAD || role == ROWS;
	bool is_new = is_gradient || seen->tensor != tensor || seen->data != view->data || seen->bytes != view->bytes;
	seen->tensor = NULL;
	if ((is_new || role == SIMDOP_VALUE) && is_negated(tensor, view))
		return false;
	if (is_new && !has_memory(tensor, view))
		return false;
	// A gradient that keeps moving was made just now, and is in the cache.
	bool needs_record = is_gradient ? !seen->data : is_new;
	uintptr_t storage = needs_record ? storage_record(tensor) : seen->storage_record;
	*seen = (struct sighting){tensor, view->data, view->bytes, view->record, storage};
	Py_XDECREF(c->held->tensors[role]);
	c->held->tensors[role] = Py_NewRef(tensor);
	c->held->bytes[role] = view->bytes;
	return true;
}

static bool take_array(struct cursor *c, const struct array *a, PyObject *tensor, const struct view *view) {
	if (view->type != a->type || !lies_like(view, &c->value) || !hold(c, a->role, tensor, view))
		return false;
	c->param->arrays[a->role] = view->data;
	return true;
}

static bool take_value(struct cursor *c, const struct plan *plan, PyObject *value) {
	if (!read_view(value, &c->value) || !is_dense(&c->value))
		return false;
	for (int i = 0; i < plan->layout_count; i++) {
		c->layout = &plan->layouts[i];
		if (c->layout->value.type == c->value.type) {
			c->param->length = c->value.length;
			c->param->formats[SIMDOP_VALUE] = (uint8_t)c->layout->value.format;
			return take_array(c, &c->layout->value, value, &c->value);
		}
	}
	return false;
}

// take_grad_numbers takes a gradient's memory, in whichever shape.
static bool take_grad_numbers(struct cursor *c, PyObject *grad, const struct view *view) {
	for (int i = 0; i < c->layout->gradient_count; i++) {
		const struct array *a = &c->layout->gradients[i];
		if (a->type == view->type) {
			c->param->formats[SIMDOP_GRAD] = (uint8_t)a->format;
			c->param->arrays[SIMDOP_GRAD] = view->data;
			return hold(c, SIMDOP_GRAD, grad, view);
		}
	}
	return false;
}

static bool take_dense_grad(struct cursor *c, PyObject *grad) {
	struct view view;
	return read_view(grad, &view) &&
	       view.is_complex == c->value.is_complex &&
	       lies_like(&view, &c->value) &&
	       take_grad_numbers(c, grad, &view);
}

// take_sparse_grad takes Staging's pair of a matrix and its rows' numbers. Go checks those against the value.
static bool take_sparse_grad(struct cursor *c, PyObject *pair) {
	PyObject *matrix, *rows;
	struct view m, r;
	if (!PyArg_ParseTuple(pair, "OO", &matrix, &rows) || !read_view(matrix, &m) || !read_view(rows, &r))
		return false;
	bool fit = m.dimensions == 2 && m.shape[0] == r.length && m.shape[1] > 0 && r.type == INT64;
	if (!fit || !is_dense(&m) || !is_dense(&r))
		return false;
	c->param->rows = (int64_t *)r.data;
	c->param->row_count = r.length;
	c->param->width = m.shape[1];
	return hold(c, ROWS, rows, &r) && take_grad_numbers(c, matrix, &m);
}

static bool take_staged_grad(struct cursor *c, PyObject *grad) {
	c->seen[ROWS].tensor = NULL;
	return PyTuple_Check(grad) ? take_sparse_grad(c, grad) : take_dense_grad(c, grad);
}

static bool take_count(struct cursor *c, PyObject *count) {
	const float widened_from = 1 << 23; // by Staging, well before a float32 stops counting
	struct view view;
	if (!read_view(count, &view) || view.length != 1 || !hold(c, COUNT, count, &view))
		return false;
	c->param->count = view.data;
	c->param->count_is_double = view.type == FLOAT64;
	return view.type == FLOAT64 || (view.type == FLOAT32 && *(float *)view.data < widened_from);
}

static bool take_state(struct cursor *c, PyObject *state) {
	if (!state || !PyDict_Check(state))
		return false;
	for (int i = 0; i < c->layout->state_count; i++) {
		const struct array *a = &c->layout->state[i];
		c->param->formats[a->role] = (uint8_t)a->format;
		if (a->option >= 0 && c->hyperparameters[a->option] == 0)
			continue;
		struct view view;
		PyObject *tensor = Py_XNewRef(PyDict_GetItemWithError(state, a->key));
		bool is_plain = tensor && read_view(tensor, &view) && take_array(c, a, tensor, &view);
		Py_XDECREF(tensor);
		if (!is_plain)
			return false;
	}
	PyObject *count = Py_XNewRef(PyDict_GetItemWithError(state, step_key));
	bool is_plain = count && take_count(c, count);
	Py_XDECREF(count);
	return is_plain;
}

static bool refuse_stand_in(Py_ssize_t index) {
	if (!PyErr_Occurred())
		PyErr_Format(PyExc_RuntimeError, "parameter %zd has a tensor whose memory simdop cannot find", index);
	return false;
}

// take_grad_stand_in serves a parameter of which only the gradient is odd.
static bool take_grad_stand_in(struct walk *w, struct cursor *c, Py_ssize_t index, PyObject *p, PyObject *grad) {
	w->has_run_staging = true;
	PyObject *group = PyList_GetItem(w->groups, c->param->group);
	PyObject *stand_in = PyObject_CallMethod(w->staging, "gradient", "nOOO", index, group, p, grad);
	bool is_taken = stand_in && take_staged_grad(c, stand_in);
	Py_XDECREF(stand_in);
	return is_taken || refuse_stand_in(index);
}

static bool take_stand_ins(struct walk *w, struct cursor *c, Py_ssize_t index, PyObject *p, PyObject *grad) {
	w->has_stand_ins = true;
	w->has_run_staging = true;
	PyObject *group = PyList_GetItem(w->groups, c->param->group);
	PyObject *stand_ins = PyObject_CallMethod(w->staging, "parameter", "nOOO", index, group, p, grad);
	PyObject *value, *state;
	int has_new_moment = 0;
	bool is_taken = stand_ins && PyArg_ParseTuple(stand_ins, "OOOp", &value, &grad, &state, &has_new_moment) &&
	                take_value(c, w->plan, value) && take_state(c, state) && take_staged_grad(c, grad);
	c->param->has_new_moment = has_new_moment;
	Py_XDECREF(stand_ins);
	return is_taken || refuse_stand_in(index);
}

static bool take_parameter(struct walk *w, Py_ssize_t index, int32_t group, PyObject *p, PyObject *grad) {
	struct cursor c;
	c.param = &w->request.params[index];
	c.seen = w->seen[index];
	c.held = &w->held[index];
	c.hyperparameters = w->request.groups[group].values;
	c.param->has_grad = true;
	c.param->group = group;
	if (PyList_Append(w->stepped, p) != 0)
		return false;
	if (!take_value(&c, w->plan, p) || !take_state(&c, states_find(&w->states, p)))
		return is_only_odd() && take_stand_ins(w, &c, index, p, grad);
	bool was_sparse = c.seen[ROWS].tensor; // PyTorch takes 200 µs to say that it cannot show such a tensor
	if (w->plan->takes_dense && !was_sparse && take_dense_grad(&c, grad))
		return true;
	return is_only_odd() && take_grad_stand_in(w, &c, index, p, grad);
}

enum { LOOK_AHEAD = 3, CACHE_LINE = 64 };

// prefetch asks for the records of a later parameter's tensors, where the last step saw them. Waiting
// for those would take a third of a step over thousands of tensors. An address that is out of date does no harm.
//
// It must be inlined: gcc drops a call of a function that only prefetches.
__attribute__((always_inline)) static inline void prefetch(const struct walk *w, Py_ssize_t index, int last_role) {
	for (int role = 0; role <= last_role && index + LOOK_AHEAD < w->request.param_count; role++) {
		const struct sighting *seen = &w->seen[index + LOOK_AHEAD][role];
		if (!seen->tensor)
			continue;
		__builtin_prefetch(seen->tensor);
		__builtin_prefetch((const void *)seen->storage_record);
		__builtin_prefetch((const void *)(seen->storage_record + CACHE_LINE));
		for (uintptr_t line = 0; line < 4; line++) // the record starts about a line before its sizes
			__builtin_prefetch((const void *)(seen->record + (line - 1) * CACHE_LINE));
	}
}

// open_group reads a group's hyperparameters, and finds its gradients. Either can run the user's code.
static bool open_group(struct walk *w, int32_t group, Py_ssize_t *index) {
	if (!read_group(w->plan, PyList_GetItem(w->groups, group), &w->request.groups[group])) {
		if (is_only_odd())
			Py_XDECREF(PyObject_CallMethod(w->staging, "refuse_group", "i", group)); // which raises
		return false;
	}
	PyObject *params = PyList_GetItem(w->lists, group);
	for (Py_ssize_t i = 0, count = PyList_Size(params); i < count; i++, ++*index) {
		prefetch(w, *index, SIMDOP_VALUE);
		w->held[*index].grad = grad_of(PyList_GetItem(params, i));
		if (!w->held[*index].grad)
			return false;
	}
	return true;
}

static bool take_group(struct walk *w, int32_t group, Py_ssize_t *index) {
	PyObject *params = PyList_GetItem(w->lists, group);
	for (Py_ssize_t i = 0, count = PyList_Size(params); i < count; i++, ++*index) {
		prefetch(w, *index, COUNT);
		PyObject *grad = w->held[*index].grad;
		if (grad != Py_None && !take_parameter(w, *index, group, PyList_GetItem(params, i), grad))
			return false;
	}
	return true;
}

static bool for_each_group(struct walk *w, bool (*visit)(struct walk *, int32_t group, Py_ssize_t *index)) {
	Py_ssize_t index = 0;
	for (int32_t group = 0; group < w->request.group_count; group++) {
		if (!visit(w, group, &index))
			return false;
	}
	return true;
}

// check_unmoved looks at every tensor again. While Staging ran, so could a signal's handler,
// a finalizer or a tensor's subclass, and free memory whose address the walk had taken.
static bool check_unmoved(struct walk *w) {
	for (int64_t i = 0; i < w->request.param_count; i++) {
		for (int role = 0; role < TENSORS; role++) {
			PyObject *tensor = w->held[i].tensors[role];
			const struct sighting *seen = &w->seen[i][role];
			struct view view;
			if (!tensor || (read_view(tensor, &view) && view.data == seen->data && view.bytes == seen->bytes))
				continue;
			if (is_only_odd())
				Py_XDECREF(PyObject_CallMethod(w->staging, "refuse_moved", "L", (long long)i)); // which raises
			return false;
		}
	}
	return true;
}

// list_parameters copies the lists, since Python code may run while the walk is in them.
static bool list_parameters(struct walk *w, PyObject *groups) {
	if (!(w->groups = PySequence_List(groups)) || !(w->lists = PyList_New(0)) || !(w->stepped = PyList_New(0)))
		return false;
	w->request.group_count = PyList_Size(w->groups);
	for (Py_ssize_t i = 0; i < w->request.group_count; i++) {
		PyObject *given = PyObject_GetItem(PyList_GetItem(w->groups, i), params_key);
		PyObject *list = given ? PySequence_List(given) : NULL;
		bool is_listed = list && PyList_Append(w->lists, list) == 0;
		if (is_listed)
			w->request.param_count += PyList_Size(list);
		Py_XDECREF(given);
		Py_XDECREF(list);
		if (!is_listed)
			return false;
	}
	return true;
}

// allocate takes the plan's sightings for the time of the walk, since another thread may start one too.
static bool allocate(struct walk *w) {
	size_t count = (size_t)w->request.param_count;
	if (w->plan->seen && w->plan->seen_count == w->request.param_count) {
		w->seen = w->plan->seen;
		w->plan->seen = NULL;
	} else {
		w->seen = PyMem_Calloc(count, sizeof *w->seen);
	}
	w->held = PyMem_Calloc(count, sizeof *w->held);
	w->request.params = PyMem_Calloc(count, sizeof *w->request.params);
	w->request.groups = PyMem_Calloc((size_t)w->request.group_count, sizeof *w->request.groups);
	if (w->seen && w->held && w->request.params && w->request.groups)
		return true;
	PyErr_NoMemory();
	return false;
}

static void end_walk(struct walk *w) {
	if (w->seen) {
		PyMem_Free(w->plan->seen);
		w->plan->seen = w->seen;
		w->plan->seen_count = w->request.param_count;
	}
	for (int64_t i = 0; w->held && i < w->request.param_count; i++) {
		Py_XDECREF(w->held[i].grad);
		for (int role = 0; role < TENSORS; role++)
			Py_XDECREF(w->held[i].tensors[role]);
	}
	PyMem_Free(w->held);
	PyMem_Free(w->request.params);
	PyMem_Free(w->request.groups);
	states_free(&w->states);
	Py_XDECREF(w->groups);
	Py_XDECREF(w->lists);
	Py_XDECREF(w->stepped);
}

// check_originals shows Staging where every array lies. Go sees only the stand-ins, so it cannot
// know whether the tensors that they stand for overlap anything.
static bool check_originals(struct walk *w) {
	struct extent {
		int64_t start, end;
	};
	Py_ssize_t size = (Py_ssize_t)sizeof(struct extent) * SIMDOP_ROLES * w->request.param_count;
	PyObject *table = PyByteArray_FromStringAndSize(NULL, size);
	if (!table)
		return false;
	struct extent *extent = (struct extent *)PyByteArray_AsString(table);
	for (int64_t i = 0; i < w->request.param_count; i++) {
		for (int role = 0; role < SIMDOP_ROLES; role++) {
			int64_t start = (int64_t)(uintptr_t)w->request.params[i].arrays[role];
			*extent++ = (struct extent){start, start + w->held[i].bytes[role]};
		}
	}
	PyObject *result = PyObject_CallMethod(w->staging, "check_originals", "Ni", table, SIMDOP_ROLES);
	Py_XDECREF(result);
	return result != NULL;
}

// commit makes the calls that Staging has put off: it writes stand-ins back, and installs new state.
// Those run no bytecode, so no signal's handler can run between Go's work and theirs.
static bool commit(PyObject *staging) {
	PyObject *calls = PyObject_GetAttrString(staging, "commits");
	bool is_done = calls != NULL;
	for (Py_ssize_t i = 0; is_done && i < PyList_Size(calls); i++) {
		PyObject *function, *first, *second;
		is_done = PyArg_ParseTuple(PyList_GetItem(calls, i), "OOO", &function, &first, &second);
		PyObject *result = is_done ? PyObject_CallFunctionObjArgs(function, first, second, NULL) : NULL;
		is_done = result != NULL;
		Py_XDECREF(result);
	}
	Py_XDECREF(calls);
	return is_done;
}

static bool report(const struct simdop_step *request, PyObject *optimizer) {
	PyObject *norm = PyFloat_FromDouble(request->grad_norm);
	bool is_set = norm && PyObject_SetAttr(optimizer, grad_norm_name, norm) == 0 &&
	              PyObject_SetAttr(optimizer, skipped_name, request->skipped ? Py_True : Py_False) == 0;
	Py_XDECREF(norm);
	return is_set;
}

static bool gather(struct walk *w, PyObject *groups, PyObject *state) {
	return list_parameters(w, groups) &&
	       allocate(w) &&
	       for_each_group(w, open_group) &&
	       states_read(&w->states, state) &&
	       for_each_group(w, take_group) &&
	       (!w->has_stand_ins || check_originals(w)) &&
	       (!w->has_run_staging || check_unmoved(w));
}

// run returns None, or Go's fault.
static PyObject *run(struct walk *w, PyObject *optimizer) {
	Py_BEGIN_ALLOW_THREADS
	simdop_step(&w->request);
	Py_END_ALLOW_THREADS
	const struct simdop_fault *f = &w->request.fault;
	if (f->kind[0])
		return Py_BuildValue("sLyLy", f->kind, (long long)f->index, f->field, (long long)f->other_index, f->other_field);
	if (!w->request.skipped) {
		if ((w->has_stand_ins && !commit(w->staging)) || !raise_versions(w->stepped))
			return NULL;
	}
	return optimizer == Py_None || report(&w->request, optimizer) ? Py_NewRef(Py_None) : NULL;
}

PyObject *step(PyObject *Py_UNUSED(module), PyObject *args) {
	struct walk w = {0};
	PyObject *plan, *groups, *state, *optimizer;
	unsigned long long session, parallel;
	double max_norm;
	int threads;
	if (!PyArg_ParseTuple(args, "OKOOOOddiK", &plan, &session, &groups, &state, &w.staging, &optimizer, &max_norm, &w.request.scale, &threads, &parallel))
		return NULL;
	if (!(w.plan = plan_of(plan)))
		return NULL;
	w.request.session = (uintptr_t)session;
	w.request.parallel = (uintptr_t)parallel;
	w.request.options = w.plan->options;
	w.request.options.max_norm = max_norm;
	w.request.options.threads = threads;
	PyObject *result = gather(&w, groups, state) ? run(&w, optimizer) : NULL;
	end_walk(&w);
	return result;
}

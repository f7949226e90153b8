/* orthon._native: the library's calls for Python, over the stable ABI.
 *
 * An array is an object with the buffer protocol, or a tuple (address, type, device, shape, strides, unit),
 * where `unit` is the stride from one element to the next in memory: 1, or its size in bytes. The leading
 * axes are the batch. None stands for an output that is left out. */
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "call.h"
#include "xla.h"

enum { MAX_AXES = 64 };

typedef struct {
    void *data;
    int64_t type, device, unit;
    int axes;
    int64_t shape[MAX_AXES], strides[MAX_AXES];
} array;

typedef enum { FAILED, READY, NEEDS_COPY } outcome;

static PyObject *raise_for(orthon_status status)
{
    PyObject *kind = status == ORTHON_OUT_OF_MEMORY  ? PyExc_MemoryError
                     : status < ORTHON_OUT_OF_MEMORY ? PyExc_ValueError
                                                     : PyExc_RuntimeError;
    PyErr_SetString(kind, orthon_message());
    return NULL;
}

static outcome read_tuple(PyObject *tuple, array *a)
{
    enum { ADDRESS, ELEMENT_TYPE, DEVICE, SHAPE, STRIDES, UNIT };
    PyObject *unit = PyTuple_GetItem(tuple, UNIT);
    if (!unit)
        return FAILED;
    PyObject *shape = PyTuple_GetItem(tuple, SHAPE);
    PyObject *strides = PyTuple_GetItem(tuple, STRIDES);
    if (PyTuple_Size(shape) > MAX_AXES) {
        PyErr_SetString(PyExc_ValueError, "a has more than 64 dimensions");
        return FAILED;
    }
    a->data = PyLong_AsVoidPtr(PyTuple_GetItem(tuple, ADDRESS));
    a->type = PyLong_AsLongLong(PyTuple_GetItem(tuple, ELEMENT_TYPE));
    a->device = PyLong_AsLongLong(PyTuple_GetItem(tuple, DEVICE));
    a->unit = PyLong_AsLongLong(unit);
    a->axes = (int)PyTuple_Size(shape);
    for (int axis = 0; axis < a->axes; axis++) {
        a->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        a->strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    return PyErr_Occurred() ? FAILED : READY;
}

/* The adapter has made the elements native floating-point numbers, and aligned. */
static outcome read_buffer(PyObject *object, Py_buffer *buffer, array *a)
{
    if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) != 0)
        return FAILED;
    const bool is_complex = strchr(buffer->format, 'Z');
    const bool is_double = strchr(buffer->format, 'd');
    a->data = buffer->buf;
    a->type = (is_complex ? ORTHON_COMPLEX64 : ORTHON_FLOAT32) + is_double;
    a->device = ORTHON_HOST;
    a->unit = buffer->itemsize;
    a->axes = buffer->ndim;
    for (int axis = 0; axis < a->axes; axis++) {
        a->shape[axis] = buffer->shape[axis];
        a->strides[axis] = buffer->strides[axis];
    }
    return READY;
}

static outcome count_strides_in_elements(array *a)
{
    for (int axis = 0; axis < a->axes && a->unit > 1; axis++) {
        if (a->shape[axis] > 1 && a->strides[axis] % a->unit != 0)
            return NEEDS_COPY;
        a->strides[axis] /= a->unit;
    }
    return READY;
}

/* Joins all but the last `own_axes` axes into the batch, if one stride reaches all their matrices. */
static outcome make_view(const array *a, int own_axes, orthon_view *view)
{
    const int first = a->axes - own_axes;
    if (first < 0 || a->axes > MAX_AXES) {
        PyErr_SetString(PyExc_ValueError, "an array has too few dimensions, or too many");
        return FAILED;
    }
    const bool is_matrix = own_axes == 2;
    *view = (orthon_view){a->data, a->type,           a->device,
                          1,       a->shape[first],   is_matrix ? a->shape[first + 1] : 1,
                          0,       a->strides[first], is_matrix ? a->strides[first + 1] : 1};
    bool is_even = true;
    for (int axis = first - 1; axis >= 0; axis--) {
        if (a->shape[axis] == 1)
            continue;
        if (view->batch == 1)
            view->batch_stride = a->strides[axis];
        is_even &= a->strides[axis] == view->batch * view->batch_stride;
        view->batch *= a->shape[axis];
    }
    return is_even || view->batch == 0 || view->rows == 0 || view->columns == 0 ? READY : NEEDS_COPY;
}

static outcome read_view(PyObject *object, int own_axes, Py_buffer *buffer, orthon_view *view)
{
    array a = {.data = NULL};
    outcome state = PyTuple_Check(object) ? read_tuple(object, &a) : read_buffer(object, buffer, &a);
    if (state == READY)
        state = count_strides_in_elements(&a);
    return state == READY ? make_view(&a, own_axes, view) : state;
}

static bool read_route(PyObject *route, orthon_context *context)
{
    Py_ssize_t length = 0;
    if (route == Py_None)
        return true;
    if (!PyUnicode_Check(route)) {
        PyErr_Format(PyExc_TypeError, "route must be a string or None, not %R", route);
        return false;
    }
    context->route = PyUnicode_AsUTF8AndSize(route, &length);
    if (context->route && strlen(context->route) != (size_t)length)
        PyErr_Format(PyExc_ValueError, "route %R is unknown", route);
    return !PyErr_Occurred();
}

/* Workspace from a framework. Its allocators reuse freed memory in stream order, as the library asks. */
typedef struct {
    PyObject *allocate; /* from bytes and device to (address, owner of the memory) */
    PyObject *loans;    /* a list of its results, kept until the call returns */
} lender;

/* If this fails, the framework's exception stays set. */
static void *borrow(void *user, size_t bytes, int64_t device, void *stream)
{
    (void)stream;
    lender *from = user;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (!from->loans)
        from->loans = PyList_New(0);
    PyObject *loan = from->loans
                         ? PyObject_CallFunction(from->allocate, "nL", (Py_ssize_t)bytes, (long long)device)
                         : NULL;
    PyObject *address = loan && PyList_Append(from->loans, loan) == 0 ? PyTuple_GetItem(loan, 0) : NULL;
    void *memory = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(loan);
    PyGILState_Release(gil);
    return memory;
}

/* Loans end when the call has the GIL again. */
static void keep(void *user, void *memory, int64_t device, void *stream)
{
    (void)user, (void)memory, (void)device, (void)stream;
}

static PyObject *decompose(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    enum { OPERATION = ARRAY_COUNT, UPPER, ROUTE, STREAM, ALLOCATE, ARGUMENT_COUNT };
    (void)module;
    if (count != ARGUMENT_COUNT)
        return PyErr_Format(PyExc_TypeError, "decompose takes %d arguments", ARGUMENT_COUNT);
    orthon_context context = {.stream = PyLong_AsVoidPtr(arguments[STREAM])};
    lender framework = {arguments[ALLOCATE], NULL};
    if (framework.allocate != Py_None)
        context.allocator = (orthon_allocator){borrow, keep, &framework};
    const long operation = PyLong_AsLong(arguments[OPERATION]);
    const orthon_triangle triangle = arguments[UPPER] == Py_True ? ORTHON_UPPER : ORTHON_LOWER;
    outcome state = !PyErr_Occurred() && read_route(arguments[ROUTE], &context) ? READY : FAILED;

    Py_buffer buffers[ARRAY_COUNT] = {0};
    orthon_view views[ARRAY_COUNT];
    orthon_view *given[ARRAY_COUNT] = {NULL};
    for (int i = 0; i < ARRAY_COUNT && state == READY; i++) {
        if (arguments[i] == Py_None)
            continue;
        given[i] = &views[i];
        state = read_view(arguments[i], i == VALUES ? 1 : 2, &buffers[i], given[i]);
    }
    orthon_status status = ORTHON_OK;
    if (state == READY) {
        PyThreadState *thread = PyEval_SaveThread();
        status = call_library(&context, operation, triangle, given);
        PyEval_RestoreThread(thread);
    }
    for (int i = 0; i < ARRAY_COUNT; i++)
        PyBuffer_Release(&buffers[i]);
    Py_XDECREF(framework.loans);
    if (PyErr_Occurred())
        return NULL;
    return status == ORTHON_OK ? PyBool_FromLong(state == READY) : raise_for(status);
}

static PyObject *explain(PyObject *module, PyObject *arguments)
{
    (void)module;
    int operation = 0;
    long long type = 0;
    long long device = 0;
    long long sizes[3];
    PyObject *route = NULL;
    orthon_context context = {.stream = NULL};
    if (!PyArg_ParseTuple(arguments, "iLLLLLO", &operation, &type, &device, &sizes[0], &sizes[1], &sizes[2],
                          &route) ||
        !read_route(route, &context))
        return NULL;
    const orthon_view a = orthon_row_major(NULL, type, device, sizes[0], sizes[1], sizes[2]);
    orthon_plan plan;
    const orthon_status status = orthon_explain(&context, operation, &a, &plan);
    if (status != ORTHON_OK)
        return raise_for(status);
    return Py_BuildValue("ssKN", plan.route, plan.reason, (unsigned long long)plan.workspace_bytes,
                         PyBool_FromLong(plan.waits));
}

static PyObject *route_name(PyObject *module, PyObject *arguments)
{
    (void)module;
    int operation = 0;
    int index = 0;
    if (!PyArg_ParseTuple(arguments, "ii", &operation, &index))
        return NULL;
    return Py_BuildValue("z", orthon_route_name(operation, index));
}

static PyObject *xla_handlers(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return Py_BuildValue("{sNsN}", "cpu", PyCapsule_New(xla_on_host, NULL, NULL), "CUDA",
                         PyCapsule_New(xla_on_cuda, NULL, NULL));
}

static PyMethodDef methods[] = {
    {"decompose", (PyCFunction)(void (*)(void))decompose, METH_FASTCALL,
     "Fill the outputs and return True, or return False if `a` needs a contiguous copy first."},
    {"explain", explain, METH_VARARGS, "The route, the reason, the workspace and whether the call waits."},
    {"route_name", route_name, METH_VARARGS, "A route's name by its number, or None past the last."},
    {"xla_handlers", xla_handlers, METH_NOARGS, "The handler of XLA's FFI for each platform."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "orthon._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) // NOLINT(bugprone-reserved-identifier)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "VERSION", ORTHON_VERSION) != 0)
        Py_CLEAR(module);
    return module;
}

/* orthon._native: the library's calls for Python, over the stable ABI. _native.pyi has the arguments. */
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "call.h"
#include "functions.h"
#include "tuning.h"
#include "xla.h"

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
static void *borrow(void *user, size_t bytes, int64_t device, void *)
{
    lender *from = user;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (!from->loans)
        from->loans = PyList_New(0);
    PyObject *loan = from->loans
                         ? PyObject_CallFunction(from->allocate, "nL", (Py_ssize_t)bytes, (long long)device)
                         : nullptr;
    PyObject *address = loan && PyList_Append(from->loans, loan) == 0 ? PyTuple_GetItem(loan, 0) : nullptr;
    void *memory = address ? PyLong_AsVoidPtr(address) : nullptr;
    Py_XDECREF(loan);
    PyGILState_Release(gil);
    return memory;
}

/* Loans end when the call has the GIL again. */
static void keep(void *, void *, int64_t, void *)
{
}

/* The members of a framework's tuple. */
enum { EMPTY, ADDRESS_OF, ALLOCATE };

/* glibc keeps twice as much free memory as its largest freed block, up to 32 MiB. Two results of one size are
 * just more than that, so a loop would fault on fresh pages in every call, which takes longer than a batch of
 * small QRs. Freeing one untouched block with room for all makes it treat them as it would a single array. */
static void announce_to_malloc(size_t bytes)
{
    static size_t largest = 64 << 10;
    if (bytes <= largest || bytes > 20 << 20)
        return;
    largest = bytes;
    void *volatile block = malloc(bytes + bytes / 2);
    free(block);
}

static size_t host_bytes(const orthon_view *view)
{
    static const size_t sizes[] = {4, 8, 8, 16};
    const bool counts = view->device == ORTHON_HOST && (uint64_t)view->type <= ORTHON_COMPLEX128;
    return counts ? (size_t)(view->batch * view->rows * view->columns) * sizes[view->type] : 0;
}

/* A tuple of the results that `plans` asks for, with None for the others. Their views go in `views`. */
static PyObject *new_results(PyObject *plans, PyObject *framework, orthon_view views[MAX_RESULTS])
{
    const Py_ssize_t count = PyTuple_Size(plans);
    PyObject *results = PyTuple_New(count < MAX_RESULTS ? count : MAX_RESULTS);
    size_t bytes = 0;
    for (Py_ssize_t i = 0; results && i < PyTuple_Size(results); i++) {
        PyObject *plan = PyTuple_GetItem(plans, i);
        PyObject *result = plan == Py_None ? Py_NewRef(Py_None)
                                           : new_result(plan, PyTuple_GetItem(framework, EMPTY),
                                                        PyTuple_GetItem(framework, ADDRESS_OF), &views[i]);
        if (!result || PyTuple_SetItem(results, i, result) != 0)
            Py_CLEAR(results);
        else if (plan != Py_None)
            bytes += host_bytes(&views[i]);
    }
    announce_to_malloc(bytes);
    return results;
}

static bool read_context(PyObject *framework, PyObject *route, PyObject *stream, lender *workspace,
                         orthon_context *context)
{
    *workspace = (lender){PyTuple_GetItem(framework, ALLOCATE), nullptr};
    *context = (orthon_context){.stream = PyLong_AsVoidPtr(stream), .progress = heeding_signals};
    if (workspace->allocate != Py_None)
        context->allocator = (orthon_allocator){borrow, keep, workspace};
    return !PyErr_Occurred() && read_route(route, context);
}

/* Ends a call that was made without the GIL. */
static PyObject *results_or_error(PyThreadState *thread, orthon_status status, PyObject *results,
                                  lender *workspace)
{
    PyEval_RestoreThread(thread);
    Py_XDECREF(workspace->loans);
    if (status == ORTHON_OK)
        return results;
    Py_DECREF(results);
    return PyErr_Occurred() ? nullptr : raise_for(status);
}

static PyObject *decompose(PyObject *, PyObject *const *arguments, Py_ssize_t count)
{
    enum { INPUT, PLANS, FRAMEWORK, OPERATION, UPPER, ROUTE, STREAM, ARGUMENT_COUNT };
    if (count != ARGUMENT_COUNT)
        return PyErr_Format(PyExc_TypeError, "decompose takes %d arguments", ARGUMENT_COUNT);
    const long operation = PyLong_AsLong(arguments[OPERATION]);
    const orthon_triangle triangle = arguments[UPPER] == Py_True ? ORTHON_UPPER : ORTHON_LOWER;
    lender workspace;
    orthon_context context;
    if (!read_context(arguments[FRAMEWORK], arguments[ROUTE], arguments[STREAM], &workspace, &context))
        return nullptr;

    Py_buffer buffer = {};
    orthon_view views[LEFT + MAX_RESULTS];
    orthon_view *given[ARRAY_COUNT] = {[A] = &views[A]};
    const outcome state = read_input(arguments[INPUT], &buffer, given[A]);
    PyObject *results =
        state == READY ? new_results(arguments[PLANS], arguments[FRAMEWORK], views + LEFT) : nullptr;
    if (results) {
        for (int i = LEFT; i < ARRAY_COUNT; i++)
            given[i] = PyTuple_GetItem(results, i - LEFT) == Py_None ? nullptr : &views[i];
        PyThreadState *thread = PyEval_SaveThread();
        results =
            results_or_error(thread, call_library(&context, operation, triangle, given), results, &workspace);
    }
    PyBuffer_Release(&buffer);
    return state == NEEDS_COPY ? Py_NewRef(Py_None) : results;
}

static function_options read_options(PyObject *options)
{
    enum { UPPER, FLAG, FIRST, SECOND };
    if (!PyTuple_GetItem(options, SECOND))
        return (function_options){.upper = false};
    return (function_options){PyTuple_GetItem(options, UPPER) == Py_True,
                              PyTuple_GetItem(options, FLAG) == Py_True,
                              PyFloat_AsDouble(PyTuple_GetItem(options, FIRST)),
                              PyFloat_AsDouble(PyTuple_GetItem(options, SECOND))};
}

/* The library takes pivots without strides. */
static bool is_contiguous(const orthon_view *pivots)
{
    return pivots->batch == 0 || pivots->columns == 0 ||
           ((pivots->columns == 1 || pivots->column_stride == 1) &&
            (pivots->batch == 1 || pivots->batch_stride == pivots->columns));
}

static PyObject *compute(PyObject *, PyObject *const *arguments, Py_ssize_t count)
{
    enum { OPERATION, INPUTS, PLANS, OPTIONS, ROUTE, FRAMEWORK, STREAM, ARGUMENT_COUNT };
    if (count != ARGUMENT_COUNT)
        return PyErr_Format(PyExc_TypeError, "compute takes %d arguments", ARGUMENT_COUNT);
    const long operation = PyLong_AsLong(arguments[OPERATION]);
    const function_options options = read_options(arguments[OPTIONS]);
    const Py_ssize_t inputs = PyList_Size(arguments[INPUTS]);
    lender workspace;
    orthon_context context;
    if (!read_context(arguments[FRAMEWORK], arguments[ROUTE], arguments[STREAM], &workspace, &context))
        return nullptr;

    Py_buffer buffers[MAX_INPUTS] = {};
    orthon_view in[MAX_INPUTS] = {};
    orthon_view out[MAX_RESULTS] = {};
    outcome state = READY;
    int read = 0;
    for (; state == READY && read < inputs && read < MAX_INPUTS; read++) {
        state = read_input(PyList_GetItem(arguments[INPUTS], read), &buffers[read], &in[read]);
        if (state == READY && operation == ORTHON_LU_SOLVE && read == 1 && !is_contiguous(&in[read]))
            state = NEEDS_COPY;
    }
    PyObject *results = state == READY ? new_results(arguments[PLANS], arguments[FRAMEWORK], out) : nullptr;
    if (results) {
        PyThreadState *thread = PyEval_SaveThread();
        results = results_or_error(thread, call_function(&context, operation, options, in, out), results,
                                   &workspace);
    }
    for (int i = 0; i < read; i++)
        PyBuffer_Release(&buffers[i]);
    return state == NEEDS_COPY ? PyLong_FromLong(read - 1) : results;
}

static PyObject *explain(PyObject *, PyObject *arguments)
{
    int operation = 0;
    long long type = 0;
    long long device = 0;
    long long sizes[3];
    PyObject *route = nullptr;
    int is_relative = 0;
    long long right_hand_sides = 0;
    orthon_context context = {.stream = nullptr};
    if (!PyArg_ParseTuple(arguments, "iLLLLLOpL", &operation, &type, &device, &sizes[0], &sizes[1], &sizes[2],
                          &route, &is_relative, &right_hand_sides) ||
        !read_route(route, &context))
        return nullptr;
    context.accuracy = is_relative ? ORTHON_ACCURACY_RELATIVE : ORTHON_ACCURACY_NORM;
    const orthon_view a = orthon_row_major(nullptr, type, device, sizes[0], sizes[1], sizes[2]);
    orthon_plan plan;
    const orthon_status status = orthon_explain_solve(&context, operation, &a, right_hand_sides, &plan);
    if (status != ORTHON_OK)
        return raise_for(status);
    PyObject *runners_up = PyList_New(plan.runner_count);
    for (int i = 0; runners_up && i < plan.runner_count; i++) {
        PyObject *runner = Py_BuildValue("sd", plan.runners_up[i].route, plan.runners_up[i].seconds);
        if (!runner || PyList_SetItem(runners_up, i, runner) != 0)
            Py_CLEAR(runners_up);
    }
    return Py_BuildValue("ssKNdNN", plan.route, plan.reason, (unsigned long long)plan.workspace_bytes,
                         PyBool_FromLong(plan.waits), plan.seconds, runners_up,
                         PyUnicode_DecodeUTF8(plan.origin, (Py_ssize_t)strlen(plan.origin), "replace"));
}

static PyObject *route_name(PyObject *, PyObject *arguments)
{
    int operation = 0;
    int index = 0;
    if (!PyArg_ParseTuple(arguments, "ii", &operation, &index))
        return nullptr;
    return Py_BuildValue("z", orthon_route_name(operation, index));
}

static PyObject *xla_handlers(PyObject *, PyObject *)
{
    return Py_BuildValue("{sNsN}", "cpu", PyCapsule_New(xla_on_host, nullptr, nullptr), "CUDA",
                         PyCapsule_New(xla_on_cuda, nullptr, nullptr));
}

static PyMethodDef methods[] = {
    {"decompose", (PyCFunction)(void (*)(void))decompose, METH_FASTCALL,
     "The results, or None if `a` needs a contiguous copy first."},
    {"compute", (PyCFunction)(void (*)(void))compute, METH_FASTCALL,
     "The results, or the number of an input that needs a contiguous copy first."},
    {"explain", explain, METH_VARARGS, "The members of an orthon_plan."},
    {"route_name", route_name, METH_VARARGS, "A route's name by its number, or None past the last."},
    {"xla_handlers", xla_handlers, METH_NOARGS, "The handler of XLA's FFI for each platform."},
    {nullptr, nullptr, 0, nullptr},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "orthon._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) // NOLINT(bugprone-reserved-identifier)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "VERSION", ORTHON_VERSION) != 0 ||
                   PyModule_AddFunctions(module, tuning_methods) != 0))
        Py_CLEAR(module);
    return module;
}

#include "tuning.h"

PyObject *raise_for(orthon_status status)
{
    PyObject *kind = status == ORTHON_OUT_OF_MEMORY  ? PyExc_MemoryError
                     : status == ORTHON_FILE_ERROR   ? PyExc_OSError
                     : status < ORTHON_OUT_OF_MEMORY ? PyExc_ValueError
                                                     : PyExc_RuntimeError;
    if (!PyErr_Occurred())
        PyErr_SetString(kind, orthon_message());
    return nullptr;
}

/* `listener` is a function of `done` and `total`, or null. */
static int report_progress(void *listener, int64_t done, int64_t total)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (PyErr_CheckSignals() == 0 && listener)
        Py_XDECREF(PyObject_CallFunction(listener, "LL", (long long)done, (long long)total));
    const bool has_raised = PyErr_Occurred() != nullptr;
    PyGILState_Release(gil);
    return has_raised;
}

const orthon_progress heeding_signals = {report_progress, nullptr};

static PyObject *tune(PyObject *, PyObject *arguments)
{
    long long device = 0;
    int is_thorough = 0;
    PyObject *listener = nullptr;
    if (!PyArg_ParseTuple(arguments, "LpO", &device, &is_thorough, &listener))
        return nullptr;
    const orthon_context context = {.progress = {report_progress, listener}};
    orthon_tuning_report report;
    PyThreadState *thread = PyEval_SaveThread();
    const orthon_status status = orthon_tune(&context, device, is_thorough, &report);
    PyEval_RestoreThread(thread);
    return status == ORTHON_OK ? PyUnicode_DecodeFSDefault(report.summary) : raise_for(status);
}

static PyObject *time_route(PyObject *, PyObject *arguments)
{
    int operation = 0;
    long long n[5];
    orthon_context context = {.progress = heeding_signals};
    if (!PyArg_ParseTuple(arguments, "iLLLLLz", &operation, &n[0], &n[1], &n[2], &n[3], &n[4],
                          &context.route))
        return nullptr;
    const orthon_view a = orthon_row_major(nullptr, n[0], n[1], n[2], n[3], n[4]);
    double seconds = 0;
    PyThreadState *thread = PyEval_SaveThread();
    const orthon_status status = orthon_time(&context, operation, &a, &seconds);
    PyEval_RestoreThread(thread);
    return status == ORTHON_OK ? PyFloat_FromDouble(seconds) : raise_for(status);
}

static PyObject *set_placement(PyObject *, PyObject *number)
{
    const long placement = PyLong_AsLong(number);
    return PyErr_Occurred() ? nullptr : PyLong_FromLong(orthon_set_placement((orthon_placement)placement));
}

static PyObject *resources(PyObject *, PyObject *)
{
    return Py_BuildValue("ii", orthon_threads(), orthon_gpu_count());
}

PyMethodDef tuning_methods[] = {
    {"tune", tune, METH_VARARGS, "Tunes a device, and returns the summary."},
    {"time", time_route, METH_VARARGS, "The seconds of a call on random matrices."},
    {"set_placement", set_placement, METH_O, "Returns the previous placement."},
    {"resources", resources, METH_NOARGS, "The numbers of CPU threads and of GPUs."},
    {nullptr, nullptr, 0, nullptr},
};

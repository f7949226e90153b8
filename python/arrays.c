#include "arrays.h"

#include <string.h>

enum { MAX_AXES = 64 };

typedef struct {
    void *data;
    int64_t type, device, unit;
    int axes;
    int64_t shape[MAX_AXES], strides[MAX_AXES];
} array;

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

/* Joins all but the last two axes into the batch, if one stride reaches all their matrices. */
static outcome make_view(const array *a, orthon_view *view)
{
    const int first = a->axes - 2;
    if (first < 0) {
        PyErr_SetString(PyExc_ValueError, "a has fewer than two dimensions");
        return FAILED;
    }
    *view = orthon_row_major(a->data, a->type, a->device, 1, a->shape[first], a->shape[first + 1]);
    view->row_stride = a->strides[first];
    view->column_stride = a->strides[first + 1];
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

outcome read_input(PyObject *a, Py_buffer *buffer, orthon_view *view)
{
    array input = {.data = nullptr};
    outcome state = PyTuple_Check(a) ? read_tuple(a, &input) : read_buffer(a, buffer, &input);
    if (state == READY)
        state = count_strides_in_elements(&input);
    return state == READY ? make_view(&input, view) : state;
}

static void *memory_of(PyObject *result, PyObject *address_of)
{
    void *memory = nullptr;
    Py_buffer buffer;
    if (address_of != Py_None) {
        PyObject *address = PyObject_CallFunctionObjArgs(address_of, result, nullptr);
        memory = address ? PyLong_AsVoidPtr(address) : nullptr;
        Py_XDECREF(address);
    } else if (PyObject_GetBuffer(result, &buffer, PyBUF_WRITABLE) == 0) {
        memory = buffer.buf; /* it stays, because no one else has the result yet */
        PyBuffer_Release(&buffer);
    }
    return memory;
}

PyObject *new_result(PyObject *plan, PyObject *empty, PyObject *address_of, orthon_view *view)
{
    int64_t *const members[] = {&view->type,    &view->device,       &view->batch,      &view->rows,
                                &view->columns, &view->batch_stride, &view->row_stride, &view->column_stride};
    PyObject *numbers = PyTuple_GetItem(plan, 1);
    for (size_t i = 0; numbers && i < sizeof members / sizeof *members; i++)
        *members[i] = PyLong_AsLongLong(PyTuple_GetItem(numbers, (Py_ssize_t)i));
    PyObject *result = PyErr_Occurred() ? nullptr : PyObject_CallObject(empty, PyTuple_GetItem(plan, 0));
    view->data = result ? memory_of(result, address_of) : nullptr;
    if (PyErr_Occurred())
        Py_CLEAR(result);
    return result;
}

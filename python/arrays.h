/* The views of a call's input and results, from Python's objects. A failure leaves an exception set. */
#pragma once

#include <Python.h>

#include "orthon.h"

typedef enum { FAILED, READY, NEEDS_COPY } outcome;

/* `a` has the buffer protocol, or is a tuple (address, type, device, shape, strides, unit), where `unit` is
 * the stride from one element to the next in memory: 1, or its size in bytes. The leading axes are the batch.
 * The caller releases `buffer`, which starts as {}. */
outcome read_input(PyObject *a, Py_buffer *buffer, orthon_view *view);

/* `plan` is (arguments, the view's members after `data`), and the result is `empty(*arguments)`. Its memory
 * is at `address_of(result)`, or if `address_of` is None, where the buffer protocol says. */
PyObject *new_result(PyObject *plan, PyObject *empty, PyObject *address_of, orthon_view *view);

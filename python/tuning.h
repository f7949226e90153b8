/* The extension's functions for tuning and placement, and its way to hear of signals during a long call. */
#pragma once

#include <Python.h>

#include "orthon.h"

/* Cancels the call once a signal's handler has raised an exception, which stays set. */
extern const orthon_progress heeding_signals;

/* Sets the exception for a status, unless one is set already. Returns null. */
PyObject *raise_for(orthon_status status);

extern PyMethodDef tuning_methods[];

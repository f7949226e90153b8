/* The back-transformation stage: X = Q X, with Q's reflectors taken in wide panels. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Room for `count` reflectors of each matrix. Vector j has `rows` entries, and zeros above entry j. */
reflectors take_reflectors(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows, int64_t count);

orthon_status clear_reflectors(const queue *q, const reflectors *h);

size_t apply_reflectors_bytes(const reflectors *h, int64_t columns);

/* Whether this stage is quicker for so many columns than the kernels that take a reflector at a time. */
bool products_pay(const reflectors *h, int64_t columns);

/* X = Q X, the same for an X with zeros below its diagonal, or X = Qᴴ X. */
typedef enum { BY_Q, BY_Q_ON_TRIANGLE, BY_ADJOINT } reflection;

/* x is row-major or column-major. */
orthon_status apply_reflectors(const queue *q, const reflectors *h, reflection how, orthon_view x, arena scratch);

/* The back-transformation stage: X = Q X, with Q's reflectors taken in wide panels. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Room for `count` reflectors of each matrix. Vector j has `rows` entries, and zeros above entry j. */
reflectors take_reflectors(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows,
                           int64_t count);

orthon_status clear_reflectors(const queue *q, const reflectors *h);

size_t apply_reflectors_bytes(const reflectors *h, int64_t columns);

/* Whether this stage is quicker for so many columns than the kernels that take a reflector at a time. */
bool products_pay(const reflectors *h, int64_t columns);

/* X = Q X. Also for a diagonal X, or one that has no more nonzero rows than columns or reflectors. */
typedef enum { BY_Q, BY_Q_ON_DIAGONAL, BY_Q_ON_TOP } reflection;

/* x is row-major or column-major. */
orthon_status apply_reflectors(const queue *q, const reflectors *h, reflection how, orthon_view x,
                               arena scratch);

/* The same in two steps, for reflectors that are applied more than once. A panel's product is I - V T Vᴴ. */
typedef struct {
    reflectors h;
    bool is_adjoint;    /* whether Qᴴ takes the place of Q */
    int64_t panels;     /* of a matrix */
    orthon_view t;      /* with a matrix for each panel */
    orthon_view y;      /* V T, for the adjoint */
    size_t split_bytes; /* the most room for split operands, which the caller may lower */
} panel_set;

panel_set take_panels(arena *scratch, const reflectors *h, bool is_adjoint);

size_t prepare_panels_bytes(const panel_set *p);
orthon_status prepare_panels(const queue *q, const panel_set *p, arena scratch);

size_t apply_panels_bytes(const panel_set *p, int64_t columns);
orthon_status apply_panels(const queue *q, const panel_set *p, reflection how, orthon_view x, arena scratch);

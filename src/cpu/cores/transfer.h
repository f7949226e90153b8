/* The load and store stages: between a matrix of a view and a panel. */
#pragma once

#include <stdatomic.h>

#include "cpu/cores/algebra.h"
#include "math/scaling.h"

/* A matrix in a view or in a panel: its real part, and how far the imaginary part lies from that. */
typedef struct {
    grid reals;
    int64_t part_stride;
} anywhere;

INLINE anywhere in_view(const orthon_view *view, int64_t index)
{
    return (anywhere){{(real *)matrix_at(view, index), PARTS * view->row_stride, PARTS * view->column_stride},
                      1};
}

INLINE bool is_in_view(anywhere a)
{
    return a.part_stride == 1;
}

INLINE anywhere in_panel(panel a)
{
    return (anywhere){as_grid(a), a.pitch / 2};
}

/* The matrix whose rows are the panel's columns. */
INLINE anywhere in_rows(panel a)
{
    return (anywhere){transposed(as_grid(a)), a.pitch / 2};
}

INLINE anywhere starting_at(anywhere a, int64_t i, int64_t j)
{
    return (anywhere){grid_from(a.reals, i, j), a.part_stride};
}

#define transfer TYPED(cpu_transfer)
#define load_scaled TYPED(cpu_load_scaled)
#define normalize_sign TYPED(cpu_normalize_sign)

void transfer(int64_t rows, int64_t columns, anywhere from, anywhere to);

/* Within this factor of 1, a magnitude may count as 1, which saves a pass over the matrix. */
#define MODERATE REAL(64)

INLINE bool is_moderate(uint32_t magnitude)
{
    return magnitude >= real_magnitude(1 / MODERATE) && magnitude <= real_magnitude(MODERATE);
}

typedef enum { HERMITIAN, AS_A_WHOLE, BY_COLUMNS } loading;

/* Loads, pads the rows, and scales by scaling_for(magnitudes[0]), or BY_COLUMNS each column by its own. A
 * Hermitian matrix gets its lower triangle, whole grains on its diagonal, and zeros in the rest of each
 * SQUARE there. Returns whether the matrix is finite. */
bool load_scaled(const crew *c, const orthon_view *view, int64_t index, loading how, panel a,
                 atomic_uint_least32_t *magnitudes);

/* Makes a unit vector obey math/sign_rule.h, and returns the factor that did it. */
scalar normalize_sign(int64_t rows, panel x);

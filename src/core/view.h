/* Strided views of a batch of matrices: their types, their parts, and whether they are sound. */
#pragma once

#include "core/common.h"

BEGIN_C

static inline int64_t element_bytes(int64_t type)
{
    return type == ORTHON_FLOAT32 ? 4 : type == ORTHON_COMPLEX128 ? 16 : 8;
}

/* The type of the eigenvalues or singular values of a matrix of `type`. */
static inline int64_t real_type(int64_t type)
{
    return type == ORTHON_FLOAT32 || type == ORTHON_COMPLEX64 ? ORTHON_FLOAT32 : ORTHON_FLOAT64;
}

static inline bool view_is_empty(const orthon_view *view)
{
    return view->batch == 0 || view->rows == 0 || view->columns == 0;
}

const char *type_name(int64_t type);
orthon_view view_transposed(orthon_view view);

/* Matrices first, ..., first + count - 1 of the batch. */
orthon_view view_slice(orthon_view view, int64_t first, int64_t count);

/* The block of each matrix that starts at (row, column). */
orthon_view view_block(orthon_view view, int64_t row, int64_t column, int64_t rows, int64_t columns);

/* Checks the type, the device number and the sizes. Afterwards small multiples of the view's size in bytes,
 * or of one matrix's, cannot overflow. */
orthon_status view_check_shape(const orthon_view *view, const char *name);

/* Checks the pointer and the strides of a view whose shape has been checked. */
orthon_status view_check_memory(const orthon_view *view, const char *name);

END_C

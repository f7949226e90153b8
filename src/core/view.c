#include "core/view.h"

#include <inttypes.h>
#include <stdckdint.h>

#include "core/status.h"

/* No machine addresses more than this, and 64 times it still fits in an int64_t. */
constexpr int64_t MAX_BYTES = (int64_t)1 << 56;

/* A product that wraps where it overflows, which view_check_shape then reports. */
static int64_t wrapping_product(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

orthon_view orthon_row_major(void *data, int64_t type, int64_t device, int64_t batch, int64_t rows,
                             int64_t columns)
{
    return (orthon_view){data,    type, device, batch, rows, columns, wrapping_product(rows, columns),
                         columns, 1};
}

orthon_view orthon_column_major(void *data, int64_t type, int64_t device, int64_t batch, int64_t rows,
                                int64_t columns)
{
    return (orthon_view){data, type, device, batch, rows, columns, wrapping_product(rows, columns), 1, rows};
}

const char *type_name(int64_t type)
{
    static const char *const names[TYPE_COUNT] = {"float32", "float64", "complex64", "complex128"};
    return names[type];
}

orthon_view view_transposed(orthon_view view)
{
    orthon_view transposed = view;
    transposed.rows = view.columns;
    transposed.columns = view.rows;
    transposed.row_stride = view.column_stride;
    transposed.column_stride = view.row_stride;
    return transposed;
}

orthon_view view_slice(orthon_view view, int64_t first, int64_t count)
{
    if (!view_is_empty(&view))
        view.data = (char *)view.data + first * view.batch_stride * element_bytes(view.type);
    view.batch = count;
    return view;
}

orthon_view view_block(orthon_view view, int64_t row, int64_t column, int64_t rows, int64_t columns)
{
    const int64_t offset = row * view.row_stride + column * view.column_stride;
    view.data = (char *)view.data + offset * element_bytes(view.type);
    view.rows = rows;
    view.columns = columns;
    return view;
}

orthon_status view_check_shape(const orthon_view *view, const char *name)
{
    if (!view)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s is NULL", name);
    if (view->type < 0 || view->type >= TYPE_COUNT)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s has the unknown type %" PRId64, name, view->type);
    if (view->device < 0)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s has the unknown device %" PRId64, name, view->device);

    const int64_t sizes[] = {view->batch, view->rows, view->columns};
    int64_t bytes = element_bytes(view->type);
    for (int axis = 0; axis < COUNT(sizes); axis++) {
        if (sizes[axis] < 0)
            return FAIL(ORTHON_BAD_ARGUMENT, "%s has the negative size %" PRId64, name, sizes[axis]);
        if (ckd_mul(&bytes, bytes, MAX(sizes[axis], 1)) || bytes > MAX_BYTES)
            return FAIL(ORTHON_TOO_LARGE,
                        "%s is too large: %" PRId64 " x %" PRId64 " x %" PRId64
                        " elements overflow the limit of 2^56 bytes",
                        name, view->batch, view->rows, view->columns);
    }
    return ORTHON_OK;
}

orthon_status view_check_memory(const orthon_view *view, const char *name)
{
    if (view_is_empty(view))
        return ORTHON_OK;
    if (!view->data)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s has elements, but its data is NULL", name);

    /* A GPU moves a complex element in one access. */
    const int64_t alignment = element_bytes(view->device == ORTHON_HOST ? real_type(view->type) : view->type);
    if ((uintptr_t)view->data & (uintptr_t)(alignment - 1))
        return FAIL(ORTHON_BAD_ARGUMENT, "the data of %s is not aligned to %" PRId64 " bytes", name,
                    alignment);

    const int64_t sizes[] = {view->batch, view->rows, view->columns};
    const int64_t strides[] = {view->batch_stride, view->row_stride, view->column_stride};
    for (int axis = 0; axis < COUNT(sizes); axis++) {
        int64_t reach = 0;
        if (ckd_mul(&reach, (sizes[axis] - 1) * element_bytes(view->type), strides[axis]) ||
            reach > MAX_BYTES || reach < -MAX_BYTES)
            return FAIL(ORTHON_TOO_LARGE, "the stride %" PRId64 " of %s overflows the limit of 2^56 bytes",
                        strides[axis], name);
    }
    return ORTHON_OK;
}

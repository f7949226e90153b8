#include "support/array.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "support/check.h"
#include "support/device.h"

enum { GUARD_BYTES = 1024, PATTERN = 0xFF };

const char *const layout_names[LAYOUT_COUNT] = {"row-major", "column-major", "sliced", "reversed",
                                                "batch-innermost"};
const char *const type_names[TYPE_COUNT] = {"f32", "f64", "c64", "c128"};

bool type_is_complex(int64_t type)
{
    return real_type(type) != type;
}

bool type_is_double(int64_t type)
{
    return real_type(type) == ORTHON_FLOAT64;
}

double type_epsilon(int64_t type)
{
    return type_is_double(type) ? DBL_EPSILON : (double)FLT_EPSILON;
}

/* Sets the strides, and returns the number of elements spanned. */
static int64_t lay_out(orthon_view *v, layout how)
{
    const int64_t m = v->rows;
    const int64_t n = v->columns;
    const int64_t strides[LAYOUT_COUNT][3] = {
        [ROW_MAJOR] = {m * n, n, 1},
        [COLUMN_MAJOR] = {m * n, 1, m},
        [SLICED] = {m * (2 * n + 3) + 1, 2 * n + 3, 2},
        [REVERSED] = {-m * n, -1, -m},
        [BATCH_INNERMOST] = {1, n * v->batch, v->batch},
    };
    v->batch_stride = strides[how][0];
    v->row_stride = strides[how][1];
    v->column_stride = strides[how][2];
    return v->batch * (how == SLICED ? v->batch_stride : m * n);
}

array array_new(int64_t type, int64_t device, int64_t batch, int64_t rows, int64_t columns, layout how)
{
    array a = {.view = {nullptr, type, device, batch, rows, columns, 0, 0, 0}};
    const int64_t span = lay_out(&a.view, how);
    a.bytes = (size_t)(span * element_bytes(type)) + (size_t)2 * GUARD_BYTES;
    a.mirror = malloc(a.bytes);
    if (!a.mirror)
        give_up("no memory for an array of %zu bytes", a.bytes);
    memset(a.mirror, PATTERN, a.bytes);
    a.memory = device == ORTHON_HOST ? a.mirror : device_allocate(a.bytes);
    a.view.data = a.memory + GUARD_BYTES + (how == REVERSED ? (span - 1) * element_bytes(type) : 0);
    array_upload(&a);
    return a;
}

void array_free(array *a)
{
    if (a->memory != a->mirror)
        device_free(a->memory);
    free(a->mirror);
}

void array_upload(const array *a)
{
    if (a->memory != a->mirror)
        device_copy(a->memory, a->mirror, a->bytes);
}

void array_download(const array *a)
{
    if (a->memory != a->mirror)
        device_copy(a->mirror, a->memory, a->bytes);
}

char *array_element(const array *a, int64_t index, int64_t i, int64_t j)
{
    const orthon_view *v = &a->view;
    const int64_t offset = index * v->batch_stride + i * v->row_stride + j * v->column_stride;
    return a->mirror + ((char *)v->data - a->memory) + offset * element_bytes(v->type);
}

/* The bytes from an element to the one below it. */
static int64_t row_step(const array *a)
{
    return a->view.row_stride * element_bytes(a->view.type);
}

void array_set(const array *a, int64_t index, matrix value)
{
    const int64_t type = a->view.type;
    const int64_t step = row_step(a);
    for (int64_t j = 0; j < value.columns; j++) {
        char *element = array_element(a, index, 0, j);
        for (int64_t i = 0; i < value.rows; i++, element += step) {
            const double complex x = AT(value, i, j);
            if (type == ORTHON_FLOAT32)
                *(float *)element = (float)creal(x);
            else if (type == ORTHON_FLOAT64)
                *(double *)element = creal(x);
            else if (type == ORTHON_COMPLEX64)
                *(float complex *)element = (float complex)x;
            else
                *(double complex *)element = x;
        }
    }
}

matrix array_get(const array *a, int64_t index)
{
    const int64_t type = a->view.type;
    const int64_t step = row_step(a);
    const matrix value = matrix_new(a->view.rows, a->view.columns);
    for (int64_t j = 0; j < value.columns; j++) {
        const char *element = array_element(a, index, 0, j);
        for (int64_t i = 0; i < value.rows; i++, element += step)
            AT(value, i, j) = type == ORTHON_FLOAT32     ? (double)*(const float *)element
                              : type == ORTHON_FLOAT64   ? *(const double *)element
                              : type == ORTHON_COMPLEX64 ? (double complex) * (const float complex *)element
                                                         : *(const double complex *)element;
    }
    return value;
}

static int64_t count_written(const char *bytes, int64_t words)
{
    int64_t count = 0;
    for (int64_t i = 0; i < words; i++) {
        uint32_t word = 0;
        memcpy(&word, bytes + i * (int64_t)sizeof word, sizeof word);
        count += word != PATTERN * 0x01010101U;
    }
    return count;
}

/* Nothing else is written if the elements hold all the words that differ from the pattern. */
bool array_is_exactly_written(const array *a)
{
    const orthon_view *v = &a->view;
    const int64_t words = element_bytes(v->type) / (int64_t)sizeof(uint32_t);
    const int64_t step = v->column_stride * element_bytes(v->type);
    int64_t in_elements = 0;
    for (int64_t index = 0; index < v->batch; index++) {
        for (int64_t i = 0; i < v->rows; i++) {
            const char *element = array_element(a, index, i, 0);
            for (int64_t j = 0; j < v->columns; j++, element += step) {
                const int64_t written = count_written(element, words);
                if (written == 0)
                    return false;
                in_elements += written;
            }
        }
    }
    return in_elements == count_written(a->mirror, (int64_t)(a->bytes / sizeof(uint32_t)));
}

bool array_has_guard_bands(const array *a)
{
    const int64_t words = GUARD_BYTES / sizeof(uint32_t);
    return count_written(a->mirror, words) + count_written(a->mirror + a->bytes - GUARD_BYTES, words) == 0;
}

bool array_same_bits(const array *a, const array *b, int64_t index)
{
    const size_t size = (size_t)element_bytes(a->view.type);
    for (int64_t i = 0; i < a->view.rows; i++)
        for (int64_t j = 0; j < a->view.columns; j++)
            if (memcmp(array_element(a, index, i, j), array_element(b, index, i, j), size) != 0)
                return false;
    return true;
}

/* A batch of matrices in one of several layouts, on the host or the GPU, with a mirror on the host. All
 * memory around and between its elements holds a pattern, a NaN, and so do the elements until
 * they are set. */
#pragma once

#include "support/matrix.h"

typedef enum { ROW_MAJOR, COLUMN_MAJOR, SLICED, REVERSED, BATCH_INNERMOST, LAYOUT_COUNT } layout;

extern const char *const layout_names[LAYOUT_COUNT];
extern const char *const type_names[TYPE_COUNT];

bool type_is_complex(int64_t type);
bool type_is_double(int64_t type);
double type_epsilon(int64_t type);

typedef struct {
    orthon_view view;
    char *memory, *mirror; /* the same on the host */
    size_t bytes;
} array;

array array_new(int64_t type, int64_t device, int64_t batch, int64_t rows, int64_t columns, layout how);
void array_free(array *a);
void array_upload(const array *a);
void array_download(const array *a);

/* The rest use the mirror. */
char *array_element(const array *a, int64_t index, int64_t i, int64_t j);
void array_set(const array *a, int64_t index, matrix value);
matrix array_get(const array *a, int64_t index);

/* Whether every element has been written, and nothing else. */
bool array_is_exactly_written(const array *a);

/* Whether the memory before the first element and after the last is unwritten. */
bool array_has_guard_bands(const array *a);

/* Whether matrix `index` has the same bits in two arrays of one shape. */
bool array_same_bits(const array *a, const array *b, int64_t index);

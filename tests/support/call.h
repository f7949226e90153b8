/* One call of the library, with all its arrays. */
#pragma once

#include "support/array.h"

enum { OPERATION_COUNT = ORTHON_QR_R + 1 };

extern const char *const operation_names[OPERATION_COUNT];

bool is_eigh(orthon_operation operation);
bool is_qr(orthon_operation operation);
bool has_vectors(orthon_operation operation);

/* eigvalsh for eigh, and so on; and the smallest form with vectors. */
orthon_operation without_vectors(orthon_operation operation);
orthon_operation with_vectors(orthon_operation operation);

typedef struct {
    orthon_operation operation;
    int64_t type, device, batch, m, n;
    layout input_layout, output_layout;
    orthon_triangle triangle;
} call_shape;

/* Outputs that the operation does not have are empty. `info` holds int32_t. */
typedef struct {
    call_shape shape;
    array a, left, values, right, info;
} call;

call call_new(call_shape shape);
void call_free(call *c);

/* Sets a matrix in the mirror. For eigh, all that is not to be read stays or becomes NaN. */
void call_set_input(const call *c, int64_t index, matrix a);

/* Sets and uploads every matrix, from a family (families.h). */
void call_fill(const call *c, int family, generator *g);

/* The matrix as the library sees it: rounded, and for eigh Hermitian. */
matrix call_get_input(const call *c, int64_t index);

orthon_status call_run(const call *c, const orthon_context *context);
void call_download(const call *c);
int32_t call_info(const call *c, int64_t index);
bool call_same_bits(const call *a, const call *b, int64_t index);

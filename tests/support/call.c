#include "support/call.h"

#include <math.h>
#include <string.h>

#include "core/view.h"
#include "support/families.h"

const char *const operation_names[OPERATION_COUNT] = {"eigh",    "eigvalsh", "svd",         "svd_full",
                                                      "svdvals", "qr",       "qr_complete", "qr_r"};

bool is_eigh(orthon_operation operation)
{
    return operation == ORTHON_EIGH || operation == ORTHON_EIGVALSH;
}

bool is_qr(orthon_operation operation)
{
    return operation >= ORTHON_QR_REDUCED;
}

bool has_vectors(orthon_operation operation)
{
    return operation != without_vectors(operation);
}

orthon_operation without_vectors(orthon_operation operation)
{
    return is_eigh(operation) ? ORTHON_EIGVALSH : is_qr(operation) ? ORTHON_QR_R : ORTHON_SVDVALS;
}

orthon_operation with_vectors(orthon_operation operation)
{
    return is_eigh(operation) ? ORTHON_EIGH : is_qr(operation) ? ORTHON_QR_REDUCED : ORTHON_SVD_THIN;
}

call call_new(call_shape s)
{
    const int64_t k = MIN(s.m, s.n);
    const int64_t sizes[OPERATION_COUNT][3] = {
        /* columns of left, values, rows of right */
        [ORTHON_EIGH] = {k, k, 0},
        [ORTHON_EIGVALSH] = {0, k, 0},
        [ORTHON_SVD_THIN] = {k, k, k},
        [ORTHON_SVD_FULL] = {s.m, k, s.n},
        [ORTHON_SVDVALS] = {0, k, 0},
        [ORTHON_QR_REDUCED] = {k, 0, k},
        [ORTHON_QR_COMPLETE] = {s.m, 0, s.m},
        [ORTHON_QR_R] = {0, 0, k},
    };
    const int64_t *size = sizes[s.operation];
    return (call){
        .shape = s,
        .a = array_new(s.type, s.device, s.batch, s.m, s.n, s.input_layout),
        .left = array_new(s.type, s.device, s.batch, s.m, size[0], s.output_layout),
        .values = array_new(real_type(s.type), s.device, s.batch, size[1], 1, s.output_layout),
        .right = array_new(s.type, s.device, s.batch, size[2], s.n, s.output_layout),
        .info = array_new(ORTHON_FLOAT32, s.device, s.batch, 1, 1, ROW_MAJOR),
    };
}

void call_free(call *c)
{
    array_free(&c->a);
    array_free(&c->left);
    array_free(&c->values);
    array_free(&c->right);
    array_free(&c->info);
}

static bool is_unread(const call *c, int64_t i, int64_t j)
{
    return c->shape.triangle == ORTHON_LOWER ? i < j : i > j;
}

void call_set_input(const call *c, int64_t index, matrix a)
{
    const matrix stored = matrix_copy(a);
    for (int64_t j = 0; is_eigh(c->shape.operation) && j < a.columns; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            double *parts = (double *)&AT(stored, i, j);
            if (is_unread(c, i, j))
                parts[0] = (double)NAN;
            if (is_unread(c, i, j) || i == j)
                parts[1] = (double)NAN;
        }
    }
    array_set(&c->a, index, stored);
    matrix_free(stored);
}

void call_fill(const call *c, int family, generator *g)
{
    const call_shape s = c->shape;
    for (int64_t index = 0; index < s.batch; index++) {
        const matrix a = family_member(family, (family_shape){s.type, s.m, s.n, is_eigh(s.operation)}, g);
        call_set_input(c, index, a);
        matrix_free(a);
    }
    array_upload(&c->a);
}

matrix call_get_input(const call *c, int64_t index)
{
    const matrix a = array_get(&c->a, index);
    for (int64_t j = 0; is_eigh(c->shape.operation) && j < a.columns; j++)
        for (int64_t i = 0; i < a.rows; i++)
            AT(a, i, j) = i == j ? creal(AT(a, i, j)) : is_unread(c, i, j) ? conj(AT(a, j, i)) : AT(a, i, j);
    return a;
}

orthon_status call_run(const call *c, const orthon_context *context)
{
    const bool vectors = has_vectors(c->shape.operation);
    const orthon_view *left = vectors ? &c->left.view : nullptr;
    int32_t *info = c->info.view.data;
    if (is_eigh(c->shape.operation))
        return orthon_eigh(context, &c->a.view, c->shape.triangle, &c->values.view, left, info);
    if (is_qr(c->shape.operation))
        return orthon_qr(context, &c->a.view, left, &c->right.view, info);
    return orthon_svd(context, &c->a.view, left, &c->values.view, vectors ? &c->right.view : nullptr, info);
}

void call_download(const call *c)
{
    array_download(&c->left);
    array_download(&c->values);
    array_download(&c->right);
    array_download(&c->info);
}

int32_t call_info(const call *c, int64_t index)
{
    int32_t info = 0;
    memcpy(&info, array_element(&c->info, index, 0, 0), sizeof info);
    return info;
}

bool call_same_bits(const call *a, const call *b, int64_t index)
{
    return array_same_bits(&a->left, &b->left, index) && array_same_bits(&a->values, &b->values, index) &&
           array_same_bits(&a->right, &b->right, index) && array_same_bits(&a->info, &b->info, index);
}

/* Householder QR of any shape, on matrices in the workspace. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Room for matrices of `rows`, in the layout that the functions below need. The view has some more rows, which
 * must be zeros. */
orthon_view take_qr_matrices(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows, int64_t columns);

typedef struct {
    orthon_view a;     /* from take_qr_matrices, with columns of magnitude near 1 */
    int64_t rows;      /* without the padding */
    int64_t q_columns; /* 0 if Q is not needed */
} qr_job;

typedef struct {
    size_t bytes;
    bool needs_products;
    bool takes_any_q; /* whether form_q takes any view, and not only one from take_qr_matrices */
} qr_needs;

qr_needs blocked_qr_needs(const qr_job *job);

/* Leaves R in a's upper triangle, with a real diagonal of either sign, and Q in the arena. */
orthon_status blocked_qr(const queue *q, const qr_job *job, arena scratch);

/* X = Q X, for a diagonal X, from the same arena. */
orthon_status form_q(const queue *q, const qr_job *job, orthon_view x, arena scratch);

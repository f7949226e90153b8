/* Householder QR of any shape, on matrices in the workspace. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

typedef struct {
    orthon_view a; /* to be filled with columns of magnitude near 1, and with zeros as padding */
    reflectors h;
    int64_t q_columns; /* 0 if Q is not needed */
    bool is_relayed;   /* by factor_slabs, with `a` row-major, and otherwise by teams */
    int64_t panels;    /* that update the other columns by products */
    int64_t width;     /* of those */
    bool forms_by_products;
    int64_t blocks; /* in a team */
    uint32_t *counts;
    size_t cleared_bytes; /* from there on */
    void *squares;
    orthon_view x; /* room for Q, if that is formed by products */
    arena updating, forming;
} qr_plan;

/* For matrices like `a`. */
qr_plan plan_qr(const queue *q, arena scratch, const orthon_view *a, int64_t q_columns);

/* Where its use of the arena ends. */
size_t qr_bytes(const qr_plan *plan);

/* Leaves R in a's upper triangle, with a real diagonal of either sign. */
orthon_status blocked_qr(const queue *q, const qr_plan *plan);

/* X = Q X, for a diagonal X. If that is by products, X is laid out as in a workspace. It overwrites `a`. */
orthon_status form_q(const queue *q, const qr_plan *plan, orthon_view x);

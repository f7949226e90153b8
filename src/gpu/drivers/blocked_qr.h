/* Householder QR of any shape, on matrices in the workspace. */
#pragma once

#include "gpu/drivers/apply_reflectors.h"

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
    orthon_view x; /* room for a slab of Q's columns, if that is formed by products. It overlaps `a`. */
    arena between; /* past the reflectors: free once R has been read, and until Q is formed */
    arena updating, forming;
} qr_plan;

/* For matrices like `a`. */
qr_plan plan_qr(const queue *q, arena scratch, const orthon_view *a, int64_t q_columns);

/* Where its use of the arena ends, and where that of forming Q does. */
size_t qr_bytes(const qr_plan *plan);
size_t forming_bytes(const qr_plan *plan);

/* Leaves R in a's upper triangle, with a real diagonal of either sign. */
orthon_status blocked_qr(const queue *q, const qr_plan *plan);

/* Once, before form_q. */
orthon_status prepare_q(const queue *q, const qr_plan *plan);

/* X = Q X. If that is by products, X is no wider than the plan's, and laid out as in a workspace. */
orthon_status form_q(const queue *q, const qr_plan *plan, reflection how, orthon_view x);

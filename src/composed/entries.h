/* The steps between a composed function's decompositions. Each computes the entries of one view, all
 * independently, so one definition (math/entry_rules.h) serves the CPU's threads and the GPU's. */
#pragma once

#include "gpu/products.h"

BEGIN_C

/* The value of entry (i, j). `values` is real and has one column, as have the targets from POWERS on. The
 * cutoff is max(first · values(0), second · scale). */
typedef enum {
    COPY,       /* x(i, j) values(j) scale */
    PRODUCT,    /* Σ x(i, l) values(l) y(l, j) scale */
    DIFFERENCE, /* (x - y) scale */
    QUOTIENT,   /* x(i, j) / values(i) above the cutoff, and otherwise 0 */
    IDENTITY,
    CHOICE,    /* x at full rank, or if its column is finite and fewer `values` than the rank pass the cutoff;
                  otherwise y */
    SIGNED,    /* x(i, j), turned as the sign rule says by the leading entry y(j) of its column */
    LEADERS,   /* that entry of column i of x */
    SQUARES,   /* Σ |x(l, j)|² over every so many rows from row i on as the target has. This is real */
    SUMS,      /* the same without squares, of a real x, and times the scale */
    POWERS,    /* as orthon_hermitian_power says, with `first` and `second` for p and eps. The values have the
                  scale, and the powers get it */
    REFLECTED, /* values(i), and negated if it is the last and the determinant x is negative */
    NORMALIZERS, /* the power of two that takes the norm of column i of x near 1, or 0 for a zero column */
    RANKS, /* an integer: the values above the cutoff, or at full rank at least `ranks`; -1 unless they are
              finite */
    INFOS, /* an integer: the target if that is not 0, and otherwise `first` if values(0) is NaN */

    /* These set an integer to 1 or leave it, so many entries may share one. */
    HUGE_ENTRY,   /* if a part of x(i, j) is finite and above `first` */
    LOW_VALUE,    /* if the last of the values does not pass the cutoff */
    HIGH_PRODUCT, /* unless x(i) y(i), which are real, is below `first` */
    MARKED        /* if `only` lets it */
} entry_rule;

/* A factor for the matrices that are marked. Others have 1. */
typedef struct {
    const int32_t *marks; /* may be null */
    double factor;
} matrix_scales;

typedef struct {
    entry_rule rule;
    orthon_view target, x, y, values; /* values without columns count as ones */
    bool conjugates_x, conjugates_y;
    bool is_hermitian;    /* entries above the diagonal are the conjugates of those below */
    const int32_t *ranks; /* full rank is where this is `full_rank`. May be null */
    int64_t full_rank;
    double first, second;
    matrix_scales scales;
    const int32_t *only; /* unless it is null, the targets of matrices without a mark here are left alone */
} entry_job;

/* Jobs on the same batch, where each needs of the earlier ones only what they did for the same matrix. As
 * many fit in a kernel's arguments. */
enum { MAX_ENTRY_JOBS = 8 };

typedef struct {
    int count;
    entry_job jobs[MAX_ENTRY_JOBS];
} entry_list;

typedef orthon_status entry_runner(const queue *q, const entry_job *job);
typedef orthon_status entry_launcher(const queue *q, const entry_list *list);
entry_runner EACH_TYPE(entries_on_host);
entry_launcher EACH_TYPE(entries_on_gpu);

/* On the queue's device, for a job whose scalars have this type. */
orthon_status run_entries(const queue *q, int64_t type, const entry_job *job);

/* Sets C, which is on the host. */
typedef orthon_status host_multiplier(const queue *q, const blas_product *p);
host_multiplier EACH_TYPE(product_on_host);

END_C

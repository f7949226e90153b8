/* The kernels that only the SVD of large matrices has. stage_launchers.h has their conventions.
 *
 * The matrix of a `reduction` is stored transposed here, so that the rows of A are contiguous. */
#pragma once

#include "gpu/stage_launchers.h"

BEGIN_C

load_launcher EACH_TYPE(load_square);

/* A launch whose steps end at the last row also makes that row's entry real. In a grid, a matrix's mail
 * takes relay_bytes. */
#define EACH_BIDIAGONAL_CLASS(name)                                                                          \
    EACH_TYPE(name##_0), EACH_TYPE(name##_1), EACH_TYPE(name##_2), EACH_TYPE(name##_3), EACH_TYPE(name##_4), \
        EACH_TYPE(name##_5)
extern const resident_class EACH_BIDIAGONAL_CLASS(resident_bidiagonal);

/* How a team adds up a row to which each block contributes. The first blocks each own a slice of it. They get
 * that slice from every block, and of the pivot row, and pass on the sums and the pivot row to all. */
typedef struct {
    int pack_bits; /* a slice has 2^pack_bits packs of 16 bytes */
    int owners;
    int inbox_packs; /* what an owner gets */
    int row_packs;   /* of all slices */
    int mail_packs;  /* all inboxes, and the two rows */
} relay;

static inline relay relay_for(int64_t row_bytes, int blocks)
{
    const int packs = (int)DIVIDE_UP(row_bytes, 16);
    relay r;
    r.pack_bits = bits_for(DIVIDE_UP(packs, blocks));
    r.owners = DIVIDE_UP(packs, 1 << r.pack_bits);
    r.inbox_packs = (blocks + 1) << r.pack_bits;
    r.row_packs = r.owners << r.pack_bits;
    r.mail_packs = r.owners * r.inbox_packs + 2 * r.row_packs;
    return r;
}

static inline int64_t relay_bytes(int64_t row_bytes, int blocks)
{
    return (int64_t)16 * relay_for(row_bytes, blocks).mail_packs;
}

/* PANEL_STEPS steps of the bidiagonalization of one matrix that stays in memory, on the whole GPU. It leaves
 * the update A -= terms[OF_ROWS]ᵀ terms[OF_COLUMNS] to the caller. */
enum { OF_ROWS, OF_COLUMNS };

typedef struct {
    reduction r;
    orthon_view terms[2]; /* zeros before: 2 PANEL_STEPS elements for each row, and for each column */
    void *x;              /* zeros: a padded row */
    void *numbers;        /* zeros: 2 elements, and 4 PANEL_STEPS for each multiprocessor */
    uint32_t *arrivals;   /* zero */
    orthon_view sums;     /* scratch: a column for each multiprocessor */
} bidiagonal_panel_job;
typedef orthon_status bidiagonal_panel_launcher(const queue *q, const bidiagonal_panel_job *job);
bidiagonal_panel_launcher EACH_TYPE(bidiagonal_panel);

/* These give singular values, which descend. The terms of multisection take twice the room. In divide and
 * conquer, the vectors and factors of the right side, for the whole batch, are followed by those of the left.
 */
multisection_launcher EACH_REAL_TYPE(multisect_bidiagonal);
level_launcher EACH_REAL_TYPE(solve_bidiagonal_leaves), EACH_REAL_TYPE(merge_bidiagonal_halves);

END_C

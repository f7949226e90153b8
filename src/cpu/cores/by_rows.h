/* QR of a matrix with few columns and at least as many rows, held row by row.
 *
 * The rows are cut into chunks, which threads take, and those into blocks that fit the cache. A chunk's first
 * block gives a triangle R, which then absorbs each further block. Then the chunks' triangles absorb each
 * other in pairs. Q is formed in the reverse order. Until then a block's reflectors wait where its rows of Q
 * will be, so the matrix is read once and needs no copy. */
#pragma once

#include "core/problem.h"
#include "cpu/cores/transfer.h"

/* Row i of a matrix is column i of its panel here. */
typedef struct {
    int64_t m, n, q_columns, chunks;
    int64_t leading, blocks; /* the rows of a chunk's first block, and how many blocks follow it */
    panel only;              /* the block, if there is just one */
    panel triangles, tops;   /* each chunk's R or reflectors, and its rows of the Q of all those */
    real *notes;
    real *magnitudes;   /* of each chunk's columns */
    real *apply, *undo; /* the scaling of each column */
    bool is_scaled;
    anywhere a, q;
} row_factors;

#define suits_rows TYPED(cpu_suits_rows)
#define take_row_factors TYPED(cpu_take_row_factors)
#define row_factoring_bytes TYPED(cpu_row_factoring_bytes)
#define factor_by_rows TYPED(cpu_factor_by_rows)
#define store_q_by_rows TYPED(cpu_store_q_by_rows)

bool suits_rows(const problem *p);

void take_row_factors(arena *scratch, const problem *p, row_factors *f);

/* Of a thread's scratch. */
size_t row_factoring_bytes(const row_factors *f);

/* Returns the matrix's magnitude. If that is finite, the first triangle is the R of the scaled columns. */
uint32_t factor_by_rows(const crew *c, const problem *p, int64_t index, row_factors *f);

/* Stores Q [X 0; 0 I] as the left factor. X has taken the place of R. */
void store_q_by_rows(const crew *c, const row_factors *f, bool is_triangular);

/* Reductions in two stages, for the values of a matrix beyond the caches. The first makes a band of WIDTH
 * off-diagonals with products of blocks, and so reads the matrix WIDTH times less often than reduce.h does.
 * The second chases that band down to one off-diagonal. Its reflectors are not kept: applying them to vectors
 * would take longer than the first stage saves. */
#pragma once

#include "cpu/cores/reflectors.h"
#include "cpu/cores/transfer.h"

enum { WIDTH = SQUARE };

typedef struct {
    int64_t m, n;
    bool is_hermitian;

    /* Entry (i, j) is where a panel has it, but there is room only within 2 WIDTH of the diagonal. A
     * Hermitian band is below the diagonal, and any other above. It goes on with zeros for 2 WIDTH more
     * columns. */
    panel band;

    /* The first stage's. Their rows are numbered as the matrix's. */
    panel next, left, right, triangles, grams;
    scalar *taus;

    /* The second stage's: a column and a τ for each sweep. */
    panel chased;
    scalar *chased_taus;
} two_stages;

#define take_two_stages TYPED(cpu_take_two_stages)
#define two_stages_bytes TYPED(cpu_two_stages_bytes)
#define reduce_to_band TYPED(cpu_reduce_to_band)
#define chase_band TYPED(cpu_chase_band)

two_stages take_two_stages(arena *scratch, int64_t m, int64_t n, bool is_hermitian);

/* Of a thread's scratch. */
size_t two_stages_bytes(void);

/* Destroys a, which lies as transfer.h loads it. */
void reduce_to_band(const crew *c, const two_stages *s, panel a);

void chase_band(const crew *c, const two_stages *s, real *d, real *e);

INLINE void reduce_in_two_stages(const crew *c, const two_stages *s, panel a, real *d, real *e)
{
    reduce_to_band(c, s, a);
    chase_band(c, s, d, e);
}

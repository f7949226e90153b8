/* Reductions in two stages, for a matrix beyond the caches. The first makes a band of WIDTH off-diagonals
 * with products of blocks, and so reads the matrix WIDTH times less often than reduce.h does. The second
 * chases that band down to one off-diagonal. Its reflectors take 2n³ operations to apply to a side's vectors,
 * so with vectors two stages pay only at larger sizes. */
#pragma once

#include "cpu/cores/reflectors.h"
#include "cpu/cores/transfer.h"

enum { WIDTH = SQUARE };

typedef struct {
    int64_t m, n;
    bool is_hermitian, keeps_reflectors;

    /* Entry (i, j) is where a panel has it, but there is room only within 2 WIDTH of the diagonal. A
     * Hermitian band is below the diagonal, and any other above. It goes on with zeros for 2 WIDTH more
     * columns. */
    panel band;

    /* The first stage's. Their rows are numbered as the matrix's. */
    panel next, left, right, triangles, grams;
    scalar *taus;

    /* The second stage's: a column and a τ for each sweep, and all of each side's reflectors if they are
     * kept. */
    panel chased;
    scalar *chased_taus;
    panel kept[2];
} two_stages;

#define take_two_stages TYPED(cpu_take_two_stages)
#define two_stages_bytes TYPED(cpu_two_stages_bytes)
#define reduce_to_band TYPED(cpu_reduce_to_band)
#define chase_band TYPED(cpu_chase_band)
#define take_chased TYPED(cpu_take_chased)
#define keep_chased TYPED(cpu_keep_chased)
#define couple_chased TYPED(cpu_couple_chased)
#define unchasing_bytes TYPED(cpu_unchasing_bytes)
#define apply_chased TYPED(cpu_apply_chased)

two_stages take_two_stages(arena *scratch, int64_t m, int64_t n, bool is_hermitian, bool keeps_reflectors);

/* Of a thread's scratch. */
size_t two_stages_bytes(void);

/* Destroys a, which lies as transfer.h loads it. Reflectors that are kept go to h[side]. The right ones start
 * at row WIDTH. */
void reduce_to_band(const crew *c, const two_stages *s, panel a, const reflectors h[2]);

void chase_band(const crew *c, const two_stages *s, real *d, real *e);

/* The rest are for the reflectors of the chase. */
panel take_chased(arena *scratch, int64_t n);
void keep_chased(const two_stages *s, int side, int64_t top, int64_t sweep, panel v, scalar tau);

/* Readies a side's for apply_chased. */
void couple_chased(const crew *c, const two_stages *s, int side);

/* X = Q X in its first n rows, for up to SLAB columns and the product Q of a side's reflectors of those
 * sweeps. They start at a whole run, and end at one or at n. */
enum { SWEEPS_A_RUN = 16 * STAGGER };
void apply_chased(arena scratch, const two_stages *s, int side, span sweeps, panel x, int64_t columns);
size_t unchasing_bytes(int64_t n, int64_t columns);

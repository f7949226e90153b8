/* What eigh and the SVD of one matrix share: it is loaded, reduced to a real band in one stage or two, and
 * the band is solved. The vectors are then the band's, with the reduction's reflectors applied to a slab at a
 * time. eigh has only the side RIGHT.
 *
 * The reflectors that come first act on the lower half of the rows alone. Before the band's last merge only
 * half of its vectors have entries there, so real ones are applied then, which saves an eighth of the
 * operations. */
#pragma once

#include "core/problem.h"
#include "cpu/cores/divide.h"
#include "cpu/cores/reduce.h"
#include "cpu/cores/two_stages.h"

typedef struct {
    int64_t m, n;
    panel a;
    reflectors h[2];
    int64_t below[2]; /* the row at which they start */
    int64_t early[2]; /* the reflector, or with two stages the sweep, from which on they are applied early */
    bool has_two_stages;
    reduction_scratch one;
    two_stages two;
    band b;
} band_solver;

typedef struct {
    /* Fills `a`, scaled as for the magnitude. Returns whether the matrix is finite. */
    bool (*load)(const crew *c, const problem *p, int64_t index, void *state,
                 atomic_uint_least32_t *magnitude);
    void (*store_vectors)(const crew *c, const problem *p, int64_t index, void *state);
} outer_stages;

#define take_band_solver TYPED(cpu_take_band_solver)
#define band_solving_bytes TYPED(cpu_band_solving_bytes)
#define solve_through_band TYPED(cpu_solve_through_band)
#define back_transform TYPED(cpu_back_transform)

/* `a` has m rows and padded(n) columns. */
void take_band_solver(arena *scratch, const problem *p, panel a, int64_t m, band_solver *s);

/* Of a thread's scratch, with room for a slab of so many columns before back_transform's. */
size_t band_solving_bytes(const band_solver *s, int64_t columns);

/* Stores the values, and the vectors if they are wanted. Returns the info. */
int solve_through_band(const crew *c, const problem *p, int64_t index, const band_solver *s,
                       const outer_stages *outer, void *state);

/* Turns up to SLAB of the band's vectors into the matrix's. */
void back_transform(arena scratch, const band_solver *s, int side, panel slab, int64_t columns);

INLINE slicing slabs_of_vectors(const crew *c, const band_solver *s, int64_t columns)
{
    return slabs_for(c->size, columns, s->has_two_stages ? SQUARE / PARTS : SLAB_UNIT);
}

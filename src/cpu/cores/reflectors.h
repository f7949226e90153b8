/* Products of reflectors, Q = H_0 H_1 ..., with H_j = I - τ_j v_j v_jᴴ.
 *
 * v_j is column j of a panel, written out with its 1 and with zeros above that, from the top of its block on.
 * A block of them is I - V T Vᴴ, with T upper triangular. */
#pragma once

#include "cpu/cores/algebra.h"

typedef struct {
    panel v, t;         /* a block's T is in the same columns as its V. */
    bool has_triangles; /* or else they are applied one by one */
    scalar *taus;
    int64_t rows, count, block;
    int64_t slope; /* if not 0, v_j is zero from row slope (j + 1) on */
} reflectors;

/* The rows on which the reflectors before `end` act. */
INLINE int64_t reach_of(const reflectors *h, int64_t end)
{
    return h->slope ? MIN(h->slope * end, h->rows) : h->rows;
}

/* v = (x - β e) · inverse_head, and Hᴴ x = β e. For H = I, `tau` and `inverse_head` are zero. */
typedef struct {
    real beta;
    scalar tau, inverse_head;
} reflection;

#define take_reflectors TYPED(cpu_take_reflectors)
#define reflecting_bytes TYPED(cpu_reflecting_bytes)
#define form_triangle TYPED(cpu_form_triangle)
#define form_triangles TYPED(cpu_form_triangles)
#define apply_block TYPED(cpu_apply_block)
#define apply_reflectors TYPED(cpu_apply_reflectors)

/* For vectors that will be in `v`. */
reflectors take_reflectors(arena *scratch, panel v, int64_t rows, int64_t count, int64_t max_block);

/* The scratch that a thread needs below, for `count` reflectors and so many columns. */
size_t reflecting_bytes(int64_t count, int64_t columns);

/* Turns x, from row `top` on, into v, and clears it from row `clear_from` to there. */
INLINE reflection turn_into_reflector(panel x, int64_t clear_from, int64_t top, int64_t rows)
{
    const int64_t first = grain_below(top);
    scalar scalars[2];
    clear_grains(x, (span){clear_from, first});
    const real beta = on_columns()->turn_into_reflector(padded(rows) - first, top - first,
                                                        from_entry(x, first, 0), (real *)scalars);
    return (reflection){beta, scalars[0], scalars[1]};
}

/* T for the reflectors `which`, the first of which is at a grain. */
void form_triangle(arena scratch, const reflectors *h, span which);

/* The same for all blocks. */
void form_triangles(const crew *c, const reflectors *h);

/* C = B C or Bᴴ C, for the block B whose T was formed last in those columns. */
void apply_block(arena scratch, const reflectors *h, span which, bool is_adjoint, panel c, int64_t columns);

/* C = Q C. Column j of C is zero below row `last_row` + j, so later reflectors leave it alone. */
void apply_reflectors(arena scratch, const reflectors *h, panel c, int64_t columns, int64_t last_row);

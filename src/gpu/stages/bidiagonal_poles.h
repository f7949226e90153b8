/* What a merge of bidiagonal matrices adds to poles.h.
 *
 * A block has all its rows but the last, except at the end of the matrix. So its last right vector is a null
 * vector, and its last left vector is that of the missing row. A merge adds the first half's last row, which
 * in the halves' bases is z beside the diagonal of values. That half's null vector is the pivot, and takes
 * over the z of the other's by a rotation. The pivot's pole must be exactly zero, so it changes places with
 * pole 0, unless all poles are deflated. A *slot* is a place among the halves' vectors. */
#pragma once

#include "gpu/stages/poles.h"
#include "math/rotation.h"

/* The new row, scaled. */
typedef struct {
    const real *edges; /* the entries of the halves' right vectors next to the cut */
    real d, e;
    int pivot, null; /* slots; the second is -1 at the end of the matrix */
} new_row;

INLINE coupling couple_slot(const new_row *row, int slot)
{
    const real z = row->edges[slot] * (slot > row->pivot ? row->e : row->d);
    const coupling c = {z, z * z, row->d * row->d + row->e * row->e + GRID_STEP * GRID_STEP,
                        slot != row->pivot && slot != row->null && absolute(z) > GRID_STEP};
    return c;
}

typedef struct {
    int slot;
    real z;
    real sign; /* of a deflated pivot's left vector, and 0 for a live one */
    rotation nulls;
} pivot;

/* The pivot is deflated only with all the others. */
INLINE pivot pivot_for(const new_row *row, bool any_is_live)
{
    const real own = couple_slot(row, row->pivot).z;
    const real of_null = row->null < 0 ? 0 : couple_slot(row, row->null).z;
    const bool turns = absolute(of_null) > GRID_STEP;
    const givens turn = make_givens(own, of_null);
    const real z = turns ? turn.length : own;
    const pivot p = {
        row->pivot, z, any_is_live ? 0 : with_sign_of(1, z), {turns ? turn.g.c : 1, turns ? -turn.g.s : 0}};
    return p;
}

/* The slot of pole k, and also the pole of slot k. `first` is the slot of pole 0. */
INLINE int swapped(int first, int k)
{
    return k == 0 ? first : k == first ? 0 : k;
}

INLINE int first_slot(const pivot *p)
{
    return p->sign == 0 ? p->slot : 0;
}

/* A live pivot's z is kept from zero, and so are the other poles. That keeps the distances between squares in
 * single precision's range. */
INLINE void set_bidiagonal_pole(const merge *g, const new_row *row, const pivot *p, int k, scaling by)
{
    if (k == p->slot)
        array_of(g, VALUES)[k] = p->sign == 0 ? array_of(g, VALUES)[0] : absolute(p->z) * by.undo;
    const bool is_pivot = k == 0 && p->sign == 0;
    coupling c = couple_slot(row, swapped(first_slot(p), k));
    c.z = is_pivot ? at_least(GRID_STEP, p->z) : c.z;
    c.weight = c.z * c.z;
    c.is_live |= is_pivot;
    set_pole(g, k, c, by);
    array_of(g, POLES)[k] = is_pivot ? 0 : larger(array_of(g, POLES)[k], GRID_STEP);
}

/* A root, as far as its vectors need it. */
typedef struct {
    int origin;
    real from, mu;
    real deflated_sign;
    int pivot, first;       /* slots */
    real at_pivot, at_null; /* of the right vector */
} singular_root;

typedef struct {
    real right, left;
} entry_pair;

/* The left vector is the right one times the poles, with -1 for the pivot. */
INLINE entry_pair entries_of_pole(const merge *g, const singular_root *r, int j)
{
    const real right = vector_entry(g, j, r->origin, r->from, r->mu);
    const real pole = fused(REAL(j), g->fine_step, array_of(g, POLES)[j]);
    const entry_pair both = {right, r->mu == 0 ? right * r->deflated_sign : j == 0 ? -r->mu : right * pole};
    return both;
}

INLINE singular_root singular_root_of(const merge *g, const pivot *p)
{
    singular_root r;
    r.origin = origin_of(g, g->k);
    r.from = array_of(g, POLES)[r.origin];
    r.mu = array_of(g, OFFSETS)[g->k];
    r.deflated_sign = p->sign != 0 && g->k == p->slot ? p->sign : 1;
    r.pivot = p->slot;
    r.first = first_slot(p);
    r.at_pivot = entries_of_pole(g, &r, swapped(r.first, p->slot)).right;
    r.at_null = entries_of_pole(g, &r, g->size - 1).right;
    rotate(p->nulls, &r.at_pivot, &r.at_null);
    return r;
}

/* The factors of the halves' vectors in a slot. */
INLINE entry_pair entries_of_slot(const merge *g, const singular_root *r, int slot)
{
    entry_pair both = entries_of_pole(g, r, swapped(r->first, slot));
    both.right = slot == r->pivot ? r->at_pivot : slot == g->size - 1 ? r->at_null : both.right;
    return both;
}

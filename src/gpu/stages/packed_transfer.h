/* The load and store stages of packed matrices. */
#pragma once

#include "gpu/stages/packed.h"
#include "gpu/stages/tile.h"
#include "math/sign_rule.h"

/* A matrix of a view, turned so that neighbouring teams take neighbouring entries: `own` is the team's in the
 * first line. */
typedef struct {
    scalar *own;
    int64_t line_stride;
    bool lines_are_rows;
} line_walk;

INLINE line_walk walk_lines(const seat *s, const orthon_view *view)
{
    const bool by_rows = rows_are_contiguous(view);
    const line_walk w = {matrix_at(view, s->t.index) +
                             s->k * (by_rows ? view->column_stride : view->row_stride),
                         by_rows ? view->row_stride : view->column_stride, by_rows};
    return w;
}

/* Multiplies the team's column by `factor`, or with `clears` makes it zero. */
INLINE void scale_own(const seat *s, int side, scalar factor, bool clears)
{
    pack *column = on_side(*s, s->t, side).own;
    UNROLL_BY(2)
    for (int i = s->t.lane; i < packs_of(s); i += s->t.lanes) {
        pack packed = column[i];
        UNROLL
        for (int e = 0; e < PACK; e++)
            packed.at[e] = choose(clears, zero(), mul(factor, packed.at[e]));
        column[i] = packed;
    }
}

/* Fills the columns with the matrix's rows, and for the SVD their left sides with its columns: scaled, or
 * zeros if it is not finite. Returns its magnitude. */
INLINE uint32_t load_packed(const seat *s, const problem *p)
{
    const line_walk w = walk_lines(s, &p->a);
    const seat straight = on_side(*s, s->t, w.lines_are_rows ? RIGHT : LEFT);
    const seat mirrored = on_side(*s, s->t, w.lines_are_rows ? LEFT : RIGHT);
    const int first = IS_SVD || !w.lines_are_rows ? 0 : s->k;
    const int end = IS_SVD || w.lines_are_rows ? s->n : s->k + 1;
    UNROLL_BY(4)
    for (int line = s->t.lane; line < s->n; line += s->t.lanes)
        if ((line >= first) & (line < end))
            start_copy(&UNPACKED(column_of(&straight, line), s->k), w.own + line * w.line_stride,
                       sizeof(scalar));
    if (s->k == 0 && leads(s))
        s->memory->matrix_magnitude = s->memory->band_magnitude = s->memory->coupling_magnitude = 0;
    finish_copies();
    block_barrier();

    /* For eigh, what has come is one triangle of the matrix or of its conjugate. */
    const real sign = w.lines_are_rows != p->conjugated ? 1 : -1;
    uint32_t magnitude = 0;
    UNROLL_BY(4)
    for (int line = first + s->t.lane; line < end; line += s->t.lanes) {
        scalar *entry = &UNPACKED(column_of(&straight, line), s->k);
        const real im = choose_real(line == s->k, 0, sign * imaginary_part(*entry));
        const scalar x = IS_SVD ? *entry : make_scalar(real_part(*entry), im);
        magnitude = include_magnitude(magnitude, x);
        if (IS_COMPLEX && !IS_SVD)
            *entry = x;
        UNPACKED(mirrored.own, line) = IS_SVD ? x : conjugate(x);
    }
    UNROLL_BY(1)
    for (int i = s->n + s->t.lane; i < packs_of(s) * PACK; i += s->t.lanes)
        UNPACKED(straight.own, i) = UNPACKED(mirrored.own, i) = zero();
    magnitude = largest_in(&s->memory->matrix_magnitude, magnitude);
    for (int side = 0; side < SIDES; side++)
        scale_own(s, side, from_real(scaling_for(magnitude).apply), !is_finite_magnitude(magnitude));
    return magnitude;
}

/* Applies the sign rule to the team's right vector, which the left one follows, and `poison` to both.
 * Returns the right one's factor. */
INLINE scalar turn_vectors(const seat *s, real poison)
{
    real largest = 0;
    UNROLL_BY(2)
    for (int i = s->t.lane; i < packs_of(s); i += s->t.lanes) {
        const pack packed = s->own[i];
        UNROLL
        for (int e = 0; e < PACK; e++)
            largest = larger(largest, abs2(packed.at[e]));
    }
    for (int mask = 1; mask < s->t.lanes; mask *= 2)
        largest = larger(largest, real_from_partner(largest, mask));
    int from_end = 0;
    UNROLL_BY(2)
    for (int i = packs_of(s) - 1 - s->t.lane; i >= 0; i -= s->t.lanes) {
        const pack packed = s->own[i];
        UNROLL
        for (int e = PACK - 1; e >= 0; e--)
            from_end = can_lead(packed.at[e], largest) ? s->n - 1 - (i * PACK + e) : from_end;
    }
    scalar *leading = &UNPACKED(s->own, s->n - 1 - (int)team_max(s->t, (uint32_t)from_end));
    const scalar factor = scale(poison, conjugate(phase_of(*leading)));
    team_barrier(s);
    scale_own(s, RIGHT, factor, false);
    if (IS_SVD)
        scale_own(s, LEFT, conjugate(factor), false);
    team_barrier(s);
    if (IS_COMPLEX && leads(s))
        *leading = from_real(real_part(*leading));
    return factor;
}

/* Stores each side of each column as column `place` of that side's view. The place is the team's to give. */
INLINE void store_packed(const seat *s, const orthon_view views[SIDES], int place)
{
    int *columns_by_place = (int *)band_line(s);
    if (leads(s))
        columns_by_place[place] = s->k;
    block_barrier();
    UNROLL_BY(1)
    for (int side = 0; side < SIDES; side++) {
        const seat from = on_side(*s, s->t, side);
        const line_walk w = walk_lines(s, &views[side]);
        if (!w.lines_are_rows) {
            UNROLL_BY(4)
            for (int line = s->t.lane; line < s->n; line += s->t.lanes)
                w.own[line * w.line_stride] = UNPACKED(column_of(&from, columns_by_place[line]), s->k);
            continue;
        }
        const pack *column = column_of(&from, columns_by_place[s->k]);
        UNROLL_BY(1)
        for (int i = s->t.lane; i < packs_of(s); i += s->t.lanes) {
            const pack packed = column[i];
            scalar *target = w.own + (int64_t)i * PACK * w.line_stride;
            UNROLL
            for (int e = 0; e < PACK; e++, target += w.line_stride)
                if (i * PACK + e < s->n)
                    *target = packed.at[e];
        }
    }
}

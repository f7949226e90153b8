/* A group is LANES matrices of a batch, held as one column-major matrix of vectors. Here are its load and
 * store stages. Lanes past the end of the batch repeat the last matrix and are not stored. No lane's bits
 * depend on another's. */
#pragma once

#include <stdlib.h>

#include "cpu/lanes_solver.h"
#include "cpu/panel.h"
#include "cpu/vectors.h"

typedef struct {
    scalar *at;
    int64_t pitch;
} group;

/* An odd pitch keeps a row's entries in different sets of the cache. */
INLINE group take_group(arena *scratch, int64_t rows, int64_t columns)
{
    return (group){arena_take(scratch, (rows | 1) * columns * (int64_t)sizeof(scalar)), rows | 1};
}

INLINE scalar *column_of(group g, int64_t j)
{
    return g.at + j * g.pitch;
}

/* A view's matrix as `lines` lines of `length` reals each, along its smaller stride. */
typedef struct {
    element *matrices[LANES];
    int stored; /* lanes */
    int64_t lines, length;
    int64_t line_stride, stride; /* in the view, in reals, between lines and between a line's entries */
    int64_t line_pitch, pitch;   /* likewise in the group */
    int parts;
} walk;

INLINE walk walk_over(const orthon_view *view, int64_t first, int64_t pitch, int parts)
{
    const bool by_rows = llabs(view->column_stride) <= llabs(view->row_stride);
    walk w = {
        .stored = (int)MIN(view->batch - first, LANES),
        .lines = by_rows ? view->rows : view->columns,
        .length = parts * (by_rows ? view->columns : view->rows),
        .line_stride = parts * (by_rows ? view->row_stride : view->column_stride),
        .stride = parts * (by_rows ? view->column_stride : view->row_stride),
        .line_pitch = parts * (by_rows ? 1 : pitch),
        .pitch = parts * (by_rows ? pitch : 1),
        .parts = parts,
    };
    for (int lane = 0; lane < LANES; lane++)
        w.matrices[lane] =
            (element *)view->data + (first + MIN(lane, w.stored - 1)) * view->batch_stride * parts;
    return w;
}

/* Real number `at` of a line, where entries lie `step` apart. */
INLINE int64_t offset_in_line(const walk *w, int64_t at, int64_t step)
{
    return at / w->parts * step + at % w->parts;
}

/* Moves the LANES reals from number `at` of `line` on, which lie side by side in the view. */
INLINE void move_block(const walk *w, real *g, int64_t line, int64_t at, bool is_load)
{
    const int64_t offset = line * w->line_stride + at;
    real *places[LANES];
    real *start = g + line * w->line_pitch;
    if (w->parts == 1 && at + LANES <= w->length) {
        UNROLL_LANES
        for (int i = 0; i < LANES; i++)
            places[i] = start + (at + i) * w->pitch;
    } else {
        UNROLL_LANES
        for (int i = 0; i < LANES; i++) {
            places[i] = start + offset_in_line(w, at, w->pitch);
            if (++at == w->length) {
                at = 0;
                start += w->line_pitch;
            }
        }
    }
    real block[LANES];
    UNROLL_LANES
    for (int i = 0; i < LANES; i++)
        memcpy(&block[i], is_load ? (void *)(w->matrices[i] + offset) : places[i], sizeof *block);
    transpose(block);
    UNROLL_LANES
    for (int i = 0; i < LANES; i++)
        if (is_load || i < w->stored)
            memcpy(is_load ? places[i] : (void *)(w->matrices[i] + offset), &block[i], sizeof *block);
}

INLINE void move_singly(const walk *w, real *g, bool is_load)
{
    for (int64_t line = 0; line < w->lines; line++) {
        for (int64_t at = 0; at < w->length; at++) {
            const int64_t offset = line * w->line_stride + offset_in_line(w, at, w->stride);
            element *place = (element *)(g + line * w->line_pitch + offset_in_line(w, at, w->pitch));
            for (int lane = 0; is_load && lane < LANES; lane++)
                place[lane] = w->matrices[lane][offset];
            for (int lane = 0; !is_load && lane < w->stored; lane++)
                w->matrices[lane][offset] = place[lane];
        }
    }
}

/* A contiguous run, which is a line or the whole matrix, goes in blocks, the last overlapping
 * the one before. In a long run the second does too, so that blocks do not straddle lines of the cache. */
INLINE void move(const orthon_view *view, int64_t first, real *g, int64_t pitch, int parts, bool is_load)
{
    const walk w = walk_over(view, first, pitch, parts);
    const int64_t lines_in_run = w.line_stride == w.length ? w.lines : 1;
    const int64_t run = lines_in_run * w.length;
    if (w.stride != parts || run < LANES) {
        move_singly(&w, g, is_load);
        return;
    }
    for (int64_t line = 0; line < w.lines; line += lines_in_run) {
        const uintptr_t address = (uintptr_t)(w.matrices[0] + line * w.line_stride);
        const int64_t skew = run / LANES < 8 ? 0 : (int64_t)(address / sizeof(element) % LANES);
        for (int64_t next = -skew; next < run; next += LANES) {
            const uint32_t at = (uint32_t)MIN(MAX(next, 0), run - LANES);
            move_block(&w, g, line + at / (uint32_t)w.length, at % (uint32_t)w.length, is_load);
        }
    }
}

OUT_OF_LINE void load_group(group g, const orthon_view *view, int64_t first)
{
    move(view, first, (real *)g.at, g.pitch, PARTS, true);
}

OUT_OF_LINE void store_group(const orthon_view *view, int64_t first, group g)
{
    move(view, first, (real *)g.at, g.pitch, PARTS, false);
}

/* Memory that will soon be needed: where a group's results go, and a later group's input. It is fetched a
 * line or two at a time between products, as longer bursts would stall them. */
typedef struct {
    const element *at[3];
    int64_t left[3];
    int count;
    int64_t step; /* what is fetched for each row that a block of reflectors visits */
} lookahead;

INLINE void add_group(lookahead *l, const orthon_view *view, int64_t first)
{
    const int64_t reals = view->rows * view->columns * PARTS;
    if (first >= view->batch || reals == 0 || view->batch_stride * PARTS != reals)
        return;
    l->at[l->count] = (element *)view->data + first * reals;
    l->left[l->count++] = reals * LANES;
}

/* A batch that may be in the cache gets none. */
INLINE lookahead look_ahead(const problem *p, int64_t first, int64_t later)
{
    enum { CACHED = (512 << 10) / PARTS / sizeof(element), MANY_VISITS = 24 };
    lookahead l = {.step = LANES << (p->a.columns < MANY_VISITS)};
    if (p->a.batch * p->a.rows * p->a.columns >= CACHED) {
        add_group(&l, &p->a, later);
        add_group(&l, &p->right, first);
        add_group(&l, &p->left, first);
    }
    return l;
}

/* Where to fetch during so many visits, or null. */
INLINE const element *next_to_fetch(lookahead *l, int64_t visits)
{
    if (l->count == 0)
        return nullptr;
    const int last = l->count - 1;
    const element *at = l->at[last];
    l->at[last] += visits * l->step;
    l->left[last] -= visits * l->step;
    l->count -= l->left[last] <= 0;
    return at;
}

INLINE void store_info(const problem *p, int64_t first, flag is_finite, flag has_converged)
{
    for (int lane = 0; p->info && lane < MIN(p->a.batch - first, LANES); lane++)
        p->info[first + lane] = !is_finite[lane]      ? ORTHON_INFO_NOT_FINITE
                                : has_converged[lane] ? ORTHON_INFO_OK
                                                      : ORTHON_INFO_NOT_CONVERGED;
}

/* As in math/scaling.h, a magnitude is the bits of |x|, which order as the numbers do, with NaN above all. */
INLINE flag include_magnitudes(flag magnitude, const scalar *x, int64_t count)
{
    const real *parts = (const real *)x;
    for (int64_t i = 0; i < PARTS * count; i++)
        magnitude = (flag)higher((real)magnitude, absolute(parts[i]));
    return magnitude;
}

INLINE flag is_finite_magnitude(flag magnitude)
{
    return magnitude < (flag)REAL(INFINITY);
}

/* The largest power of two that is not above the magnitude, within the normal numbers
 * whose reciprocals are. */
INLINE real power_below(flag magnitude)
{
    const real smallest = REAL(ROOT_OF_MIN * ROOT_OF_MIN);
    const real power = larger((real)(magnitude & (flag)REAL(INFINITY)), smallest);
    return choose_real(power > 1 / smallest, 1 / smallest, power);
}

INLINE void scale_column(real factor, scalar *x, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        x[i] = scale(factor, x[i]);
}

/* 1, or NaN in the lanes that failed. */
INLINE real poison_unless(flag is_good)
{
    return choose_real(is_good, REAL(1), NOT_A_NUMBER);
}

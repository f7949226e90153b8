/* The values and vectors of a group's bands, by implicit sweeps (math/chase.h).
 *
 * Each lane sweeps its own lowest unreduced block. A round goes over all the rows that any lane needs, and
 * outside its block a lane keeps its band and gets the identity for its rotation. Row numbers are held as
 * reals. */
#pragma once

#include "cpu/lanes/reflect.h"
#include "cpu/lanes/replay.h"
#include "math/chase.h"

typedef struct {
    bool is_bidiagonal;
    int64_t n, pitch;
    band_entry *band;   /* n + 1 entries */
    real *vectors[2];   /* left and right, n × n; null if not wanted */
    rotation *turns[2]; /* their recorded sweeps */
    real *values;
    flag is_finite;
    real undo; /* the scaling of the matrix */
} band_problem;

INLINE band_problem take_band_problem(arena *scratch, int64_t n, bool is_bidiagonal, bool wants_vectors)
{
    band_problem b = {.is_bidiagonal = is_bidiagonal, .n = n, .pitch = pitch_of_vectors(n)};
    b.band = arena_take(scratch, (n + 1) * (int64_t)sizeof *b.band);
    b.values = arena_take(scratch, n * (int64_t)sizeof(real));
    for (int side = 0; wants_vectors && side <= is_bidiagonal; side++) {
        b.vectors[side] = arena_take(scratch, n * b.pitch * (int64_t)sizeof(real));
        b.turns[side] = arena_take(scratch, n * RECORDED_SWEEPS * (int64_t)sizeof(rotation));
    }
    return b;
}

/* Scales the band to SWEEP_UNIT, or clears it in lanes that are not finite. Returns the factor that undoes
 * that. */
INLINE real normalize_band(const band_problem *b, flag is_finite)
{
    b->band[0].above = REAL(0);
    b->band[b->n] = (band_entry){REAL(0), REAL(0)};
    real *entries = (real *)b->band;
    real size = REAL(EPSILON * EPSILON); /* only the zero matrix has no entry above this */
    for (int64_t i = 0; i < 2 * b->n; i++)
        size = larger(absolute(entries[i]), size);
    const real undo = power_below((flag)size) / SWEEP_UNIT;
    const real factor = 1 / undo;
    for (int64_t i = 0; i < 2 * b->n; i++)
        entries[i] = choose_real(is_finite, entries[i] * factor, REAL(0));
    return undo;
}

/* Each lane's lowest unreduced block, with bottom 0 if it has none, and the entries that start its sweep. */
typedef struct {
    real top, bottom, first, beside, before_last;
    band_entry last;
} block;

/* Clears the negligible entries down to row `end`, and finds the blocks. */
INLINE block find_blocks(const band_problem *b, int64_t end, real floor, bool is_bidiagonal)
{
    block found = {REAL(0), REAL(0), REAL(1), REAL(1), REAL(1), {REAL(1), REAL(1)}};
    flag was_coupled = {};
    real row = REAL(0);
    for (int64_t k = 1; k <= end; k++, row += 1) {
        const band_entry entry = b->band[k];
        const real before = b->band[k - 1].diagonal;
        const flag is_coupled = absolute(entry.above) > split_threshold(entry.diagonal, floor, is_bidiagonal);
        const flag starts = is_coupled & ~was_coupled;
        b->band[k].above = blend(is_coupled, entry.above, REAL(0));
        found.top = blend(starts, row, found.top);
        found.first = blend(starts, before, found.first);
        found.beside = blend(starts, entry.above, found.beside);
        found.bottom = blend(is_coupled, row + 1, found.bottom);
        found.before_last = blend(is_coupled, before, found.before_last);
        found.last.above = blend(is_coupled, entry.above, found.last.above);
        found.last.diagonal = blend(is_coupled, entry.diagonal, found.last.diagonal);
        was_coupled = is_coupled;
    }
    return found;
}

INLINE void record_rotation(rotation *turns, int64_t at, flag is_inside, rotation g)
{
    if (turns)
        turns[at] = (rotation){blend(is_inside, g.c, REAL(1)), blend(is_inside, g.s, REAL(0))};
}

INLINE void set_where(flag condition, band_entry *entry, band_entry value)
{
    entry->above = blend(condition, value.above, entry->above);
    entry->diagonal = blend(condition, value.diagonal, entry->diagonal);
}

INLINE void take_step(const band_problem *b, const block *own, chase *c, int64_t k, real row,
                      bool is_bidiagonal, int sweep)
{
    const flag is_inside = (row >= own->top) & (row < own->bottom);
    chase moved = *c;
    chase_step step = advance_chase(&moved, b->band[k + 1].diagonal, b->band[k + 2].above, is_bidiagonal);
    c->f = blend(is_inside, moved.f, c->f);
    c->bulge = blend(is_inside, moved.bulge, c->bulge);
    c->upper = blend(is_inside, moved.upper, c->upper);
    c->beside = blend(is_inside, moved.beside, c->beside);

    step.done.above = choose_real(row == own->top, REAL(0), step.done.above);
    set_where(is_inside, &b->band[k], step.done);
    set_where(is_inside, &b->band[k + 1], end_of_chase(*c));
    record_rotation(b->turns[0], sweep * b->n + k, is_inside, step.left);
    if (is_bidiagonal)
        record_rotation(b->turns[1], sweep * b->n + k, is_inside, step.right);
}

INLINE void replay_all(const band_problem *b, int groups, record *r)
{
    for (int g = 0; g < groups; g++)
        for (int side = 0; side < 2; side++)
            if (b[g].turns[side])
                replay(r, b[g].turns[side], b->n, b[g].vectors[side]);
    r->below += r->count;
    r->count = 0;
}

/* Solves one group, or two side by side, each in the other's latency. The vectors are zero more than `below`
 * rows under their diagonal. Sets which lanes converged. */
INLINE void sweep_until_diagonal(const band_problem *b, int groups, bool is_bidiagonal, int64_t below,
                                 flag *has_converged)
{
    record r;
    r.count = 0;
    r.below = below;
    real sweeps[2] = {}; /* since a value last converged */
    real bottoms[2] = {REAL(b->n), REAL(b->n)};
    for (int64_t end = b->n - 1;;) {
        block own[2];
        chase c[2];
        real top = REAL(b->n);
        real bottom = REAL(0);
        UNROLL_LANES
        for (int g = 0; g < groups; g++) {
            own[g] = find_blocks(&b[g], end, floor_after(sweeps[g]), is_bidiagonal);
            sweeps[g] = choose_real(own[g].bottom == bottoms[g], sweeps[g] + 1, REAL(1));
            bottoms[g] = own[g].bottom;
            has_converged[g] = bottoms[g] == 0;
            const flag is_active = (bottoms[g] > 0) & (sweeps[g] <= REAL(MAX_SWEEPS_A_VALUE));
            own[g].bottom = choose_real(is_active, bottoms[g], REAL(0));
            top = choose_real(is_active & (own[g].top < top), own[g].top, top);
            bottom = larger(bottoms[g], bottom);
            c[g] = start_chase(own[g].first, own[g].beside, own[g].before_last, own[g].last, is_bidiagonal);
        }
        element start = (element)b->n;
        element last = 0;
        for (int lane = 0; lane < LANES; lane++) {
            start = MIN(start, top[lane]);
            last = MAX(last, bottom[lane]);
        }
        if (start >= last || r.count == RECORDED_SWEEPS)
            replay_all(b, groups, &r);
        if (start >= last)
            return;
        end = (int64_t)last;
        real row = REAL(start);
        for (int64_t k = (int64_t)start; k < end; k++, row += 1) {
            UNROLL_LANES
            for (int g = 0; g < groups; g++)
                take_step(&b[g], &own[g], &c[g], k, row, is_bidiagonal, r.count);
        }
        r.spans[r.count++] = (sweep_span){(int64_t)start, end};
    }
}

INLINE void swap_where(flag condition, real *restrict x, real *restrict y, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const real old_x = x[i];
        x[i] = blend(condition, y[i], old_x);
        y[i] = blend(condition, old_x, y[i]);
    }
}

INLINE void order_pair(const band_problem *b, int64_t i, int64_t j)
{
    const flag swaps = b->is_bidiagonal ? b->values[i] < b->values[j] : b->values[i] > b->values[j];
    swap_where(swaps, &b->values[i], &b->values[j], 1);
    if (!b->vectors[0] ||
        (b->is_bidiagonal && !is_in_any_lane(swaps))) /* singular values are nearly in order */
        return;
    for (int side = 0; side < 2 && b->vectors[side]; side++)
        swap_where(swaps, b->vectors[side] + i * b->pitch, b->vectors[side] + j * b->pitch, b->n);
}

/* Batcher's odd-even merge sort, whose comparisons are the same for all lanes. */
INLINE void sort_values(const band_problem *b)
{
    for (int64_t run = 1; run < b->n; run *= 2)
        for (int64_t gap = run; gap > 0; gap /= 2)
            for (int64_t first = gap & (run - 1); first + gap < b->n; first += 2 * gap)
                for (int64_t i = first; i < MIN(first + gap, b->n - gap); i++)
                    if ((i ^ (i + gap)) < 2 * run)
                        order_pair(b, i, i + gap);
}

/* Stores the group's info and values. Returns the poison for its vectors. */
INLINE real store_band(const band_problem *b, const problem *p, int64_t first, real undo_band,
                       flag has_converged)
{
    for (int64_t j = 0; j < b->n; j++) {
        const real value = b->band[j].diagonal;
        b->values[j] = b->is_bidiagonal ? absolute(value) : value;
        for (int64_t i = 0; b->is_bidiagonal && b->vectors[0] && i < b->n; i++)
            b->vectors[0][i + j * b->pitch] *= with_sign_of(REAL(1), value);
    }
    sort_values(b);
    const real poison = poison_unless(b->is_finite & has_converged);
    for (int64_t j = 0; j < b->n; j++)
        b->values[j] = b->values[j] * undo_band * (b->undo * poison);
    move(&p->values, first, b->values, b->n, 1, false);
    store_info(p, first, b->is_finite, has_converged);
    return poison;
}

/* Solves the bands of so many groups, and stores their info and values. Sets the poisons for their vectors.
 */
INLINE void solve_bands(const band_problem *b, int64_t groups, bool is_bidiagonal, const problem *p,
                        int64_t first, real *poisons)
{
    real undo[2];
    for (int64_t g = 0; g < groups; g++) {
        undo[g] = normalize_band(&b[g], b[g].is_finite);
        for (int side = 0; side < 2 && b[g].vectors[side]; side++) {
            memset(b[g].vectors[side], 0, (size_t)(b->n * b->pitch) * sizeof(real));
            for (int64_t j = 0; j < b->n; j++)
                b[g].vectors[side][j + j * b->pitch] = REAL(1);
        }
    }
    flag has_converged[2];
    if (groups == 1)
        sweep_until_diagonal(b, 1, is_bidiagonal, 0, has_converged);
    else
        sweep_until_diagonal(b, 2, is_bidiagonal, 0, has_converged);
    for (int64_t g = 0; g < groups; g++)
        poisons[g] = store_band(&b[g], p, first + g * LANES, undo[g], has_converged[g]);
}

/* How many groups a call takes from matrix `first` on. */
INLINE int64_t groups_from(const problem *p, int64_t first)
{
    return first + LANES < p->a.batch ? groups_a_call(p) : 1;
}

/* y = Q [Z 0; 0 I], with `columns` columns, for the band's vectors Z on one side. Adding zero to Z clears the
 * signs of its zeros, which identity rotations on behalf of other lanes may have changed. */
INLINE void back_transform(const band_problem *b, int side, reflectors h, group y, int64_t columns,
                           real poison, lookahead *l)
{
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < h.rows; i++)
            column_of(y, j)[i] =
                from_real(poison * (i < b->n && j < b->n ? b->vectors[side][i + j * b->pitch] + REAL(0)
                                                         : REAL(i == j)));
    for (int64_t j = 0; j + TOGETHER <= h.count; j += TOGETHER)
        couple_block(&h, j);
    apply_reflectors(&h, y, columns, false, l);
}

/* Reflectors on a group. A reflector's u lies in the column that it was made from, with its head in place,
 * and its γ is kept apart. */
#pragma once

#include "cpu/lanes/group.h"
#include "math/reflector.h"

/* As many columns as have their sums and operands in 16 registers. */
enum { TOGETHER = 4 };

/* Long sums go in runs of so many terms, or the roundings of equal terms would add up. */
enum { RUN = 64 };

/* uᴴ y for `count` columns that lie `pitch` apart, at once. */
INLINE void inner_products(scalar *sums, const scalar *u, int64_t length, const scalar *y, int64_t pitch,
                           int count)
{
    for (int64_t first = 0; first < length; first += RUN) {
        scalar parts[TOGETHER];
        for (int c = 0; c < count; c++)
            parts[c] = mul(conjugate(u[first]), y[first + c * pitch]);
        for (int64_t i = first + 1; i < MIN(first + RUN, length); i++)
            for (int c = 0; c < count; c++)
                parts[c] = add_inner(parts[c], u[i], y[i + c * pitch]);
        for (int c = 0; c < count; c++)
            sums[c] = add(sums[c], parts[c]);
    }
}

INLINE scalar inner_product(const scalar *x, const scalar *y, int64_t length)
{
    scalar sum = zero();
    inner_products(&sum, x, length, y, 0, 1);
    return sum;
}

/* Turns x into u. Returns β. */
INLINE real turn_into_reflector(scalar *x, int64_t length, scalar *gamma)
{
    real beta;
    const reflector h = make_reflector(x[0], real_part(inner_product(x + 1, x + 1, length - 1)), &beta);
    x[0] = h.head;
    *gamma = h.gamma;
    return beta;
}

/* y = (I - γ u uᴴ) y for `count` columns that lie `pitch` apart, at once. */
INLINE void reflect_together(scalar gamma, const scalar *u, int64_t length, scalar *restrict y, int64_t pitch,
                             int count)
{
    scalar weights[TOGETHER] = {};
    inner_products(weights, u, length, y, pitch, count);
    for (int c = 0; c < count; c++)
        weights[c] = mul(gamma, weights[c]);
    for (int64_t i = 0; i < length; i++)
        for (int c = 0; c < count; c++)
            y[i + c * pitch] = subtract_product(y[i + c * pitch], weights[c], u[i]);
}

/* The same for any number of columns. */
OUT_OF_LINE void reflect_columns(scalar gamma, const scalar *u, int64_t length, scalar *y, int64_t pitch,
                                 int64_t count)
{
    int64_t c = 0;
    for (; c + TOGETHER <= count; c += TOGETHER)
        reflect_together(gamma, u, length, y + c * pitch, pitch, TOGETHER);
    for (; c < count; c++)
        reflect_together(gamma, u, length, y + c * pitch, pitch, 1);
}

/* One step of QR on the m × n matrix a: reflector j, applied to the later columns. Returns β. */
INLINE real eliminate_column(group a, int64_t m, int64_t n, int64_t j, scalar *gammas)
{
    scalar *u = column_of(a, j) + j;
    const real beta = turn_into_reflector(u, m - j, &gammas[j]);
    if (j + 1 < n)
        reflect_columns(conjugate(gammas[j]), u, m - j, u + a.pitch, a.pitch, n - j - 1);
    return beta;
}

/* A block is TOGETHER reflectors from a multiple of that on. It is applied with one store for each entry, as
 * some CPUs store a vector in the time of four products. */
enum { BLOCK_COLUMNS = REGISTERS / 8 / PARTS };

/* Reflectors 0, ..., count - 1 of vectors with `rows` entries. Number j starts in row j + `below` of column
 * j. */
typedef struct {
    group vectors;
    scalar *gammas;
    scalar (*couplings)[TOGETHER]; /* u_jᴴ u_h, for the earlier h of j's block */
    int64_t rows, count, below;
} reflectors;

INLINE reflectors take_reflectors(arena *scratch, int64_t rows, int64_t columns, int64_t below)
{
    reflectors h = {take_group(scratch, rows, columns), .rows = rows, .count = MIN(rows, columns) - below,
                    .below = below};
    h.gammas = arena_take(scratch, h.count * (int64_t)sizeof *h.gammas);
    h.couplings = arena_take(scratch, h.count * (int64_t)sizeof *h.couplings);
    return h;
}

/* Readies the block from reflector j on. */
OUT_OF_LINE void couple_block(const reflectors *h, int64_t j)
{
    UNROLL_LANES
    for (int g = 1; g < TOGETHER; g++) {
        const int64_t top = j + g + h->below;
        scalar sums[TOGETHER] = {};
        inner_products(sums, column_of(h->vectors, j + g) + top, h->rows - top,
                       column_of(h->vectors, j) + top, h->vectors.pitch, g);
        memcpy(h->couplings[j + g], sums, sizeof sums);
    }
}

typedef scalar block_weights[TOGETHER][BLOCK_COLUMNS];

/* Row i of `count` columns of y meets the first `reached` reflectors of u. */
INLINE void visit_row(block_weights w, group u, int reached, group y, int count, int64_t i, bool updates)
{
    UNROLL_LANES
    for (int c = 0; c < count; c++) {
        scalar entry = column_of(y, c)[i];
        UNROLL_LANES
        for (int g = 0; g < reached; g++) {
            if (updates)
                entry = subtract_product(entry, column_of(u, g)[i], w[g][c]);
            else
                w[g][c] = add_inner(w[g][c], column_of(u, g)[i], entry);
        }
        if (updates)
            column_of(y, c)[i] = entry;
    }
}

INLINE void visit_rows(block_weights w, group u, group y, int count, int64_t first, int64_t end, bool updates,
                       lookahead *l)
{
    const element *wanted = next_to_fetch(l, end - MAX(first, TOGETHER - 1));
    const int64_t step = wanted ? l->step : 0;
    wanted = wanted ? wanted : (const element *)y.at;
    if (first == 0) {
        UNROLL_LANES
        for (int i = 0; i < TOGETHER - 1; i++)
            visit_row(w, u, i + 1, y, count, i, updates);
    }
    const scalar *last = y.at + end;
    u.at += MAX(first, TOGETHER - 1);
    for (y.at += MAX(first, TOGETHER - 1); y.at < last; u.at++, y.at++, wanted += step) {
        __asm__("" : "+r"(u.at), "+r"(y.at)); /* or GCC keeps a pointer for each column, on the stack */
        __builtin_prefetch(wanted, 0, 2);
        __builtin_prefetch(wanted + step / 2, 0, 2);
        visit_row(w, u, TOGETHER, y, count, 0, updates);
    }
}

/* From the products s_g = u_gᴴ y, w_g = γ_g (s_g - Σ (u_gᴴ u_k) w_k) over the k that are applied before g. */
INLINE void solve_for_weights(block_weights w, const reflectors *h, int64_t j, bool is_adjoint, int count)
{
    UNROLL_LANES
    for (int i = 0; i < TOGETHER; i++) {
        const int g = is_adjoint ? i : TOGETHER - 1 - i;
        UNROLL_LANES
        for (int c = 0; c < count; c++) {
            UNROLL_LANES
            for (int before = 0; before < i; before++) {
                const int k = is_adjoint ? before : TOGETHER - 1 - before;
                const scalar coupling =
                    is_adjoint ? h->couplings[j + g][k] : conjugate(h->couplings[j + k][g]);
                w[g][c] = subtract_product(w[g][c], coupling, w[k][c]);
            }
            w[g][c] = mul(is_adjoint ? conjugate(h->gammas[j + g]) : h->gammas[j + g], w[g][c]);
        }
    }
}

INLINE void reflect_by_block(const reflectors *h, int64_t j, bool is_adjoint, group y, int count,
                             lookahead *l)
{
    const int64_t length = h->rows - j - h->below;
    const group u = {column_of(h->vectors, j) + j + h->below, y.pitch};
    y.at += j + h->below;
    block_weights w = {};
    visit_rows(w, u, y, count, 0, MIN(RUN, length), false, l);
    for (int64_t first = RUN; first < length; first += RUN) {
        block_weights parts = {};
        visit_rows(parts, u, y, count, first, MIN(first + RUN, length), false, l);
        UNROLL_LANES
        for (int i = 0; i < TOGETHER * count; i++)
            w[i / count][i % count] = add(w[i / count][i % count], parts[i / count][i % count]);
    }
    if (is_adjoint)
        solve_for_weights(w, h, j, true, count);
    else
        solve_for_weights(w, h, j, false, count);
    visit_rows(w, u, y, count, 0, length, true, l);
}

/* Applies the first `end` reflectors to a few columns of their pitch, which stay in the cache: y = H_0 H_1
 * ... y, or the adjoint of that product. Those beyond whole blocks go singly. */
OUT_OF_LINE void reflect_few(const reflectors *h, int64_t end, bool is_adjoint, group y, int64_t count,
                             lookahead *l)
{
    const int64_t blocks = end / TOGETHER;
    const int64_t steps = blocks + end % TOGETHER;
    for (int64_t i = 0; i < steps; i++) {
        const int64_t step = is_adjoint ? i : steps - 1 - i;
        if (step >= blocks) {
            const int64_t j = step + blocks * (TOGETHER - 1);
            const int64_t top = j + h->below;
            reflect_columns(is_adjoint ? conjugate(h->gammas[j]) : h->gammas[j],
                            column_of(h->vectors, j) + top, h->rows - top, y.at + top, y.pitch, count);
            continue;
        }
        int64_t c = 0;
        for (; c + BLOCK_COLUMNS <= count; c += BLOCK_COLUMNS)
            reflect_by_block(h, step * TOGETHER, is_adjoint, (group){column_of(y, c), y.pitch}, BLOCK_COLUMNS,
                             l);
        for (; BLOCK_COLUMNS > 1 && c < count; c++)
            reflect_by_block(h, step * TOGETHER, is_adjoint, (group){column_of(y, c), y.pitch}, 1, l);
    }
}

/* y = H_0 H_1 ... y, once the blocks are coupled. If y is diagonal, the reflectors that start below a
 * column's entry leave it alone. */
INLINE void apply_reflectors(const reflectors *h, group y, int64_t columns, bool is_diagonal, lookahead *l)
{
    for (int64_t c = 0; c < columns; c += TOGETHER)
        reflect_few(h, is_diagonal ? MIN(h->count, c + TOGETHER) : h->count, false,
                    (group){column_of(y, c), y.pitch}, MIN(columns - c, TOGETHER), l);
}

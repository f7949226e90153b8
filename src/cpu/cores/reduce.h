/* Reductions to a band by reflectors, one column a step.
 *
 * A step reads the trailing matrix once and does not write it: the updates of up to MAX_DELAY steps are
 * pending, as the product of two thin panels, and are then made together. The trailing matrix is cut into
 * shares of columns. Their number depends on its size alone, so the sums do not depend on the crew, and each
 * stays in the cache of one member. Steps go forward and backward in turn, to start with what was read last.
 *
 * The matrix has padded(n) columns, the last of them zero. */
#pragma once

#include "cpu/cores/reflectors.h"

enum { MAX_DELAY = 32, MAX_PENDING = 2 * MAX_DELAY, MAX_SHARES = MAX_PAIRED };

typedef struct {
    panel left, right;               /* the pending update, with two columns a step */
    panel partials;                  /* a column for each share, if there are several */
    scalar (*products)[MAX_PENDING]; /* a row for each share */
} reduction_scratch;

/* The steps that update together, when `length` columns are left. */
INLINE int64_t delay_for(int64_t length)
{
    return length / GRAIN <= 16 ? 8 : length / GRAIN <= 128 ? 16 : MAX_DELAY;
}

/* A power of two, for a trailing matrix with so many columns and entries. */
INLINE int shares_for(int64_t length, int64_t entries)
{
    enum { SHARE_BYTES = 64 << 10, SHARE_COLUMNS = 3 * GRAIN, MANY_BYTES = 32 << 20 };
    const int64_t most = MIN(entries * (int64_t)sizeof(scalar) / SHARE_BYTES, length / SHARE_COLUMNS);
    const int limit = entries * (int64_t)sizeof(scalar) > MANY_BYTES ? MAX_SHARES : MAX_SHARES / 2;
    int shares = 1;
    while (shares < limit && shares <= most / 2)
        shares *= 2;
    return shares;
}

/* Equal shares of `all` in whole grains, without the grains before that of `live`. */
INLINE span even_share(span all, int64_t share, int shares, int64_t live)
{
    const int64_t first = grain_below(all.first + length_of(all) * share / shares);
    const int64_t end = grain_below(all.first + length_of(all) * (share + 1) / shares);
    return (span){MIN(MAX(first, grain_below(live)), end), end};
}

INLINE reduction_scratch take_reduction(arena *scratch, int64_t m, int64_t n, bool is_two_sided)
{
    const int shares = shares_for(padded(n), padded(m) * padded(n));
    reduction_scratch s;
    s.left = take_panel(scratch, m, 2 * delay_for(n));
    s.right = take_panel(scratch, n, is_two_sided ? 2 * delay_for(n) : 0);
    s.partials = take_panel(scratch, m, shares > 1 ? shares : 0);
    s.products = arena_take(scratch, shares * (int64_t)sizeof *s.products);
    return s;
}

/* A product with the trailing matrix, of which each share adds its part to a cleared vector. Those are summed
 * in pairs, pairs of pairs and so on. A member that has a whole branch of that tree sums it in its own cache.
 */
typedef struct {
    void (*add_part)(const void *job, int64_t share, panel partial);
    const void *job;
    panel partials;
    span rows;
    int shares, branches;
    bool backward;
} shared_product;

INLINE void multiply_branch(const crew *, const void *job, int64_t branch)
{
    const shared_product *p = job;
    const int64_t count = p->shares / p->branches;
    panel sum = column(p->partials, branch * count);
    for (int64_t i = 0; i < count; i++, sum = column(sum, 1)) {
        clear_grains(sum, p->rows);
        p->add_part(p->job, branch * count + (p->backward ? count - 1 - i : i), sum);
        for (int64_t done = i + 1; done % 2 == 0; done /= 2) {
            sum = column(sum, -1);
            sum_in_pairs(p->rows, 2, sum, 1, sum);
        }
    }
}

/* A lone share adds to `total` itself. */
INLINE void multiply_shares(const crew *c, shared_product *p, const reduction_scratch *s, panel total)
{
    p->partials = p->shares > 1 ? s->partials : total;
    p->branches = c->size & (c->size - 1) ? p->shares : MIN(c->size, p->shares);
    crew_deal(c, multiply_branch, p, p->branches, p->backward);
}

INLINE void finish_product(const shared_product *p, span rows, panel total)
{
    if (p->shares > 1)
        sum_in_pairs(rows, p->branches, p->partials, p->shares / p->branches, total);
}

/* Leaves the sums of the shares' first `count` products in the first share's row, which it returns. */
INLINE const scalar *total_products(const reduction_scratch *s, int shares, int64_t count)
{
    for (int share = 1; share < shares; share++)
        for (int64_t i = 0; i < count; i++)
            s->products[0][i] = add(s->products[0][i], s->products[share][i]);
    return s->products[0];
}

#define tridiagonalize TYPED(cpu_tridiagonalize)
#define tridiagonalizing_bytes TYPED(cpu_tridiagonalizing_bytes)
#define bidiagonalize TYPED(cpu_bidiagonalize)

/* A = Q T Qᴴ, for the Hermitian matrix in q->v. e[j] is between j and j + 1. */
void tridiagonalize(const crew *c, const reflectors *q, const reduction_scratch *s, real *d, real *e);

/* Of a thread's scratch. */
size_t tridiagonalizing_bytes(int64_t n);

/* A = Q B Pᴴ with B upper bidiagonal, for the matrix in q->v. P is kept only if p->v has memory. */
void bidiagonalize(const crew *c, const reflectors *q, const reflectors *p, const reduction_scratch *s,
                   real *d, real *e);

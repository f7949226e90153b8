/* With p = τ A v and w = p - ½ conj(τ) (vᴴ p) v, a step makes Hᴴ A H = A - v wᴴ - w vᴴ. The pending panel is
 * P = [v w v w ...], and the trailing matrix is A - P Sᴴ, where S is P with each pair swapped. Only the next
 * column is kept up to date. */
#include "cpu/cores/reduce.h"
#include "cpu/cores/transfer.h"

typedef struct {
    panel a, v, w;
    const reduction_scratch *s;
    int64_t n, j, pending;
    span rows; /* as they were when the pending steps began */
    int shares;
    int64_t cuts[MAX_SHARES + 1]; /* between the shares' columns */
    scalar for_product[MAX_PENDING], for_next[MAX_PENDING];
} state;

/* The shares are trapezoids of equal area. */
static void cut_shares(state *t)
{
    const int64_t length = t->n - t->j;
    t->rows = (span){grain_below(t->j), padded(t->n)};
    t->shares = shares_for(length, length * length / 2);
    for (int share = 0; share <= t->shares; share++) {
        const double left = (double)length * sqrt(1 - (double)share / t->shares);
        t->cuts[share] = ROUND_UP(t->n - (int64_t)left, COLUMN_GROUP);
    }
    t->cuts[0] = t->j;
}

/* A v and Pᴴ v. */
static void multiply_share(const crew *alone, const void *job, int64_t share)
{
    (void)alone;
    const state *t = job;
    const int64_t top = t->j + 1;
    const panel partial = partial_of(t->s, share, t->w, (span){grain_below(top), t->rows.end});
    on_columns()->hermitian_product(t->rows.end, MAX(t->cuts[share], top), t->cuts[share + 1], t->j % 2, t->a,
                                    t->v, partial);
    inner_products(even_share(t->rows, share, t->shares, top), t->pending, t->s->left, t->v,
                   t->s->products[share]);
}

/* Takes the pending update into A v and into the next column. */
static void correct_share(const crew *alone, const void *job, int64_t share)
{
    (void)alone;
    const state *t = job;
    const span rows = even_share(t->rows, share, t->shares, t->j + 1);
    add_partials(t->s, t->shares, t->w, rows);
    add_columns(rows, t->pending, t->s->left, t->for_product, t->w);
    add_columns(rows, t->pending, t->s->left, t->for_next, column(t->a, t->j + 1));
}

static void take_step(const crew *c, state *t, scalar tau)
{
    const int64_t top = t->j + 1;
    const span live = {grain_below(top), t->rows.end};
    t->v = column(t->s->left, t->pending);
    t->w = column(t->s->left, t->pending + 1);
    copy_rows(live, column(t->a, t->j), t->v);
    crew_deal(c, multiply_share, t, t->shares, t->j % 2);

    const scalar *products = total_products(t->s, t->shares, t->pending);
    for (int64_t i = 0; i < t->pending; i++) {
        t->for_product[i] = negate(products[i ^ 1]);
        t->for_next[i] = negate(conjugate(entry(t->s->left, top, i ^ 1)));
    }
    crew_deal(c, correct_share, t, t->shares, false);

    /* Above `top`, w is finite and means nothing, and v is zero. */
    const real half = abs2(tau) * real_part(inner_product(live, t->v, t->w)) / 2;
    scale_rows(live, tau, t->w);
    add_multiple(live, from_real(-half), t->v, t->w);
    const scalar factors[] = {negate(conjugate(entry(t->w, top, 0))), from_real(-1)};
    clear_grains(t->w, (span){live.first, top});
    add_columns(live, 2, t->v, factors, column(t->a, top));
    t->pending += 2;
}

static panel take_swapped(arena *scratch, int64_t n)
{
    return take_panel(scratch, MIN(n, SLAB), 2 * delay_for(n));
}

size_t tridiagonalizing_bytes(int64_t n)
{
    arena counter = {NULL, 0, 0};
    take_swapped(&counter, n);
    return counter.used;
}

/* Column j is up to date already. */
static void update_share(const crew *alone, const void *job, int64_t share)
{
    const state *t = job;
    arena scratch = scratch_of(alone);
    const panel swapped = take_swapped(&scratch, t->n);
    const int64_t end = MIN(t->cuts[share + 1], t->n);
    for (int64_t j = MAX(t->cuts[share], t->j + 1); j < end; j += SLAB) {
        const int64_t count = MIN(end - j, SLAB);
        for (int64_t i = 0; i < t->pending; i++)
            copy_rows((span){0, count}, from_entry(t->s->left, j, i ^ 1), column(swapped, i));
        for (int64_t top = grain_below(j), bottom = 0; top < t->rows.end; top = bottom) {
            bottom = top < j + count ? MIN(top - top % SQUARE + SQUARE, t->rows.end) : t->rows.end;
            multiply(bottom - top, MIN(count, bottom - j), t->pending, plain(from_entry(t->s->left, top, 0)),
                     adjoint_of(swapped), SUBTRACT, from_entry(t->a, top, j));
        }
    }
}

void tridiagonalize(const crew *c, const reflectors *q, const reduction_scratch *s, real *d, real *e)
{
    const int64_t n = q->rows;
    state t;
    t.a = q->v;
    t.s = s;
    t.n = n;
    for (t.j = 0; t.j < n - 1;) {
        cut_shares(&t);
        t.pending = 0;
        for (const int64_t end = MIN(t.j + delay_for(n - t.j), n - 1); t.j < end; t.j++) {
            d[t.j] = real_part(entry(t.a, t.j, t.j));
            const reflection r = turn_into_reflector(column(t.a, t.j), t.j & -q->block, t.j + 1, n);
            e[t.j] = r.beta;
            q->taus[t.j] = r.tau;
            take_step(c, &t, r.tau);
        }
        crew_deal(c, update_share, &t, t.shares, false);
    }
    d[n - 1] = real_part(entry(t.a, n - 1, n - 1));
    e[n - 1] = 0;
}

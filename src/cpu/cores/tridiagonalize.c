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
    shared_product product;
    int64_t cuts[MAX_SHARES + 1]; /* between the shares' columns */
    scalar tau, for_product[MAX_PENDING], for_next[MAX_PENDING];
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

/* A v, Pᴴ v, and after that vᴴ A v. */
static void multiply_share(const void *job, int64_t share, panel partial)
{
    const state *t = job;
    const int64_t top = t->j + 1;
    const int64_t first = MAX(t->cuts[share], top);
    on_columns()->hermitian_product(t->rows.end, first, t->cuts[share + 1], t->j % 2, t->a, t->v, partial);
    inner_products(even_share(t->rows, share, t->shares, top), t->pending, t->s->left, t->v,
                   t->s->products[share]);
    t->s->products[share][t->pending] = inner_product((span){grain_below(first), t->rows.end}, t->v, partial);
}

/* Above row j + 1, w is finite and means nothing. */
static void form_w(const state *t, span rows)
{
    finish_product(&t->product, rows, t->w);
    add_columns(rows, t->pending + 1, t->s->left, t->for_product, t->w);
    scale_rows(rows, t->tau, t->w);
}

static void update_next(const state *t, span rows)
{
    add_columns(rows, t->pending + 2, t->s->left, t->for_next, column(t->a, t->j + 1));
}

static void finish_share(const crew *, const void *job, int64_t share)
{
    const state *t = job;
    const span rows = even_share(t->rows, share, t->shares, t->j + 1 + GRAIN);
    form_w(t, rows);
    update_next(t, rows);
}

/* The shares need the first entry of w, so the leader finishes its grain beforehand. */
static void take_step(const crew *c, state *t)
{
    const int64_t top = t->j + 1;
    const span live = {grain_below(top), t->rows.end};
    t->v = column(t->s->left, t->pending);
    t->w = column(t->s->left, t->pending + 1);
    copy_rows(live, column(t->a, t->j), t->v);
    t->product = (shared_product){multiply_share, t, .rows = live, .shares = t->shares, .backward = t->j % 2};
    multiply_shares(c, &t->product, t->s, t->w);

    const scalar *products = total_products(t->s, t->shares, t->pending + 1);
    real v_a_v = real_part(products[t->pending]);
    for (int64_t i = 0; i < t->pending; i++) {
        t->for_product[i] = negate(products[i ^ 1]);
        t->for_next[i] = negate(conjugate(entry(t->s->left, top, i ^ 1)));
        v_a_v += real_part(mul(conjugate(products[i]), t->for_product[i]));
    }
    t->for_product[t->pending] = scale(-v_a_v / 2, conjugate(t->tau));

    const span first = {live.first, t->shares > 1 ? live.first + GRAIN : live.end};
    form_w(t, first);
    clear_grains(t->w, (span){live.first, top});
    t->for_next[t->pending] = negate(conjugate(entry(t->w, top, 0)));
    t->for_next[t->pending + 1] = from_real(-1);
    update_next(t, first);
    if (t->shares > 1)
        crew_deal(c, finish_share, t, t->shares, false);
    t->pending += 2;
}

static panel take_swapped(arena *scratch, int64_t n)
{
    return take_panel(scratch, MIN(n, SLAB), 2 * delay_for(n));
}

size_t tridiagonalizing_bytes(int64_t n)
{
    arena counter = {nullptr, 0, 0};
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
            q->taus[t.j] = t.tau = r.tau;
            take_step(c, &t);
        }
        crew_deal(c, update_share, &t, t.shares, false);
    }
    d[n - 1] = real_part(entry(t.a, n - 1, n - 1));
    e[n - 1] = 0;
}

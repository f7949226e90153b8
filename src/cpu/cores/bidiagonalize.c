/* A step reflects from the left with u and from the right with v, and makes A - u yᴴ - x vᴴ, where y = τ Aᴴ u
 * and x = σ (A - u yᴴ) v. The trailing matrix is A - L Rᴴ, with L = [u x u x ...] and R = [y v y v ...]
 * pending. Only the next column is kept up to date.
 *
 * v is a multiple of r - β e, where r is the conjugate of the row that u leaves. An entry of r is known as
 * soon as its column has met u, so one pass gives both Aᴴ u and A r. */
#include "cpu/cores/reduce.h"

typedef struct {
    panel a;
    const reduction_scratch *s;
    int64_t j, pending;
    span rows, columns; /* as they were when the pending steps began */
    int shares;
    shared_product product;
    reflection left, right;
    scalar for_product[MAX_PENDING], for_next[MAX_PENDING];
} state;

/* y, r, A r, and the products of R and y with r. */
static void multiply_share(const void *job, int64_t share, panel x)
{
    const state *t = job;
    const int64_t top = grain_below(t->j);
    const span own = even_share(t->columns, share, t->shares, t->j + 1);
    const panel y = column(t->s->right, t->pending);
    const panel r = column(y, 1);
    clear_grains(y, own);
    clear_grains(r, own);
    add_columns(own, t->pending, t->s->right, t->for_product, y);
    add_columns(own, t->pending, t->s->right, t->for_next, r);
    on_columns()->both_products(t->rows.end - top, MAX(own.first, t->j + 1), own.end, t->j % 2,
                                from_entry(t->a, top, 0), t->j - top, from_entry(t->s->left, top, t->pending),
                                (const real *)&t->left.tau, y, r, from_entry(x, top, 0));
    clear_grains(r, (span){own.first, MIN(t->j + 1, own.end)});
    inner_products(own, t->pending + 1, t->s->right, r, t->s->products[share]);
}

/* x, the next column, and its products with L. */
static void correct_share(const crew *, const void *job, int64_t share)
{
    const state *t = job;
    const span own = even_share(t->rows, share, t->shares, t->j);
    const span above = {own.first, MIN(t->j + 1, own.end)};
    const panel x = column(t->s->left, t->pending + 1);
    const panel next = column(t->a, t->j + 1);
    finish_product(&t->product, own, x);
    add_multiple(own, from_real(-t->right.beta), next, x);
    add_columns(own, t->pending + 1, t->s->left, t->for_product, x);
    scale_rows(own, mul(t->right.tau, t->right.inverse_head), x);
    clear_grains(x, above);
    add_columns(own, t->pending + 2, t->s->left, t->for_next, next);
    clear_grains(next, above);
    inner_products(own, t->pending + 2, t->s->left, next, t->s->products[share]);
}

/* Column j is up to date already. */
static void update_share(const crew *, const void *job, int64_t share)
{
    const state *t = job;
    const int64_t top = grain_below(t->j);
    span own = even_share(t->columns, share, t->shares, t->j + 1);
    own.first = MAX(own.first, t->j + 1);
    if (own.first < own.end)
        multiply(t->rows.end - top, length_of(own), t->pending, plain(from_entry(t->s->left, top, 0)),
                 adjoint_of(from_entry(t->s->right, own.first, 0)), SUBTRACT,
                 from_entry(t->a, top, own.first));
}

/* From the shares' products of `pending` with the x that became the reflector h at row `top`:
 * for_product = -factor · pendingᴴ (x - β e), and for_next = -pendingᴴ e. */
static void set_factors(state *t, panel pending, int64_t count, int64_t top, reflection h, scalar factor)
{
    const scalar *products = total_products(t->s, t->shares, count);
    for (int64_t i = 0; i < count; i++) {
        t->for_next[i] = negate(conjugate(entry(pending, top, i)));
        t->for_product[i] = mul(negate(factor), add(products[i], scale(h.beta, t->for_next[i])));
    }
}

static void eliminate_row(const crew *c, state *t, const reflectors *p)
{
    const int64_t j = t->j;
    const panel v = column(t->s->right, t->pending + 1);
    const span live = {grain_below(j), t->rows.end};
    copy_rows(live, column(t->a, j), column(t->s->left, t->pending));
    set_factors(t, t->s->left, t->pending, j, t->left, t->left.inverse_head);
    t->product = (shared_product){multiply_share, t, .rows = live, .shares = t->shares, .backward = j % 2};
    multiply_shares(c, &t->product, t->s, column(t->s->left, t->pending + 1));

    t->right = turn_into_reflector(v, grain_below(j + 1), j + 1, p->rows);
    p->taus[j] = t->right.tau;
    if (p->v.at) {
        clear_grains(column(p->v, j), (span){j & -p->block, grain_below(j + 1)});
        copy_rows((span){grain_below(j + 1), t->columns.end}, v, column(p->v, j));
    }
    set_factors(t, t->s->right, t->pending + 1, j + 1, t->right, from_real(1));
    t->for_next[t->pending + 1] = from_real(-1);
    crew_deal(c, correct_share, t, t->shares, false);
    t->pending += 2;
}

void bidiagonalize(const crew *c, const reflectors *q, const reflectors *p, const reduction_scratch *s,
                   real *d, real *e)
{
    const int64_t n = p->rows;
    state t;
    t.a = q->v;
    t.s = s;
    e[n - 1] = 0;
    for (t.j = 0;;) {
        t.rows = (span){grain_below(t.j), padded(q->rows)};
        t.columns = (span){grain_below(t.j), padded(n)};
        t.shares = shares_for(length_of(t.columns), length_of(t.rows) * length_of(t.columns));
        t.pending = 0;
        for (const int64_t end = t.j + delay_for(n - t.j); t.j < end; t.j++) {
            t.left = turn_into_reflector(column(t.a, t.j), t.j & -q->block, t.j, q->rows);
            d[t.j] = t.left.beta;
            q->taus[t.j] = t.left.tau;
            if (t.j == n - 1)
                return;
            eliminate_row(c, &t, p);
            e[t.j] = t.right.beta;
        }
        crew_deal(c, update_share, &t, t.shares, false);
    }
}

/* Linear systems with a matrix in each lane of a vector. Each lane has its own pivots, as row numbers in a
 * real, and exchanges its rows by choosing among all of them. */
#include "cpu/lanes/group.h"
#include "math/pivot.h"

/* Cholesky sums so many terms before it subtracts them. One by one, each is rounded at the size of the entry;
 * all at once, each after a dominant one is. */
enum { TERMS = 4 };

typedef struct {
    const task *t;
    int64_t m, n, k; /* A is m × n, and has k pivots. Only for LU factors may those differ */
    int64_t first;
    int stored; /* lanes */
    group a, b;
    real *pivots;
    real root_of_scale;
    flag info;
} lane_system;

INLINE void note_failure(lane_system *s, flag fails, int64_t info)
{
    s->info |= fails & (s->info == 0) & (signed_element_bits)info;
}

/* Leaves zeros in the triangle that is not read, and ones on a diagonal that is not. */
static void load_matrices(lane_system *s)
{
    const system_steps steps = s->t->steps;
    load_group(s->a, &s->t->p.a, s->first);
    flag magnitude = {0};
    for (int64_t j = 0; j < s->n; j++) {
        scalar *column = column_of(s->a, j);
        for (int64_t i = 0; steps.entries == LOWER_ENTRIES && i < j; i++)
            column[i] = zero();
        for (int64_t i = j + 1; steps.entries == UPPER_ENTRIES && i < s->n; i++)
            column[i] = zero();
        if (has_unit_triangle(steps) || steps.factors == BY_CHOLESKY)
            column[j] = from_real(steps.factors == BY_CHOLESKY ? real_part(column[j]) : REAL(1));
        magnitude = include_magnitudes(magnitude, column, s->m);
    }
    note_failure(s, ~is_finite_magnitude(magnitude), ORTHON_INFO_NOT_FINITE);
    s->root_of_scale = steps.factors == NOT_FACTORED ? REAL(1) : root_of_system_scale((real)magnitude);
    for (int64_t j = 0; steps.factors != NOT_FACTORED && j < s->n; j++)
        scale_column(s->root_of_scale * s->root_of_scale, column_of(s->a, j), s->m);
}

static void load_pivots(lane_system *s)
{
    for (int64_t j = 0; j < s->n; j++) {
        flag is_bad = {0};
        for (int lane = 0; lane < LANES; lane++) {
            const int32_t pivot = s->t->pivots[(s->first + MIN(lane, s->stored - 1)) * s->n + j];
            is_bad[lane] = -is_bad_row_number(pivot, s->n);
            s->pivots[j][lane] = (element)pivot - 1;
        }
        note_failure(s, is_bad, ORTHON_INFO_BAD_PIVOTS);
    }
}

/* Exchanges entry j with each lane's entry `other`, which is from `first` on. */
INLINE void exchange(scalar *x, int64_t j, real other, int64_t first, int64_t n)
{
    const scalar displaced = x[j];
    scalar chosen = displaced;
    real row = REAL(first);
    for (int64_t i = first; i < n; i++, row += 1) {
        chosen = choose(other == row, x[i], chosen);
        x[i] = choose(other == row, displaced, x[i]);
    }
    x[j] = chosen;
}

/* y -= x · factor, from entry `first` to before `end`. */
INLINE void subtract_multiple(scalar *y, const scalar *x, scalar factor, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++)
        y[i] = subtract_product(y[i], x[i], factor);
}

/* Step j in two columns, which may be the same. */
INLINE void exchange_and_eliminate(scalar *x, scalar *y, const scalar *l, int64_t j, real other, int64_t n)
{
    const scalar displaced[] = {x[j], y[j]};
    scalar u[] = {x[j], y[j]};
    real row = REAL(j + 1);
    for (int64_t i = j + 1; i < n; i++, row += 1) {
        u[0] = choose(other == row, x[i], u[0]);
        u[1] = choose(other == row, y[i], u[1]);
    }
    x[j] = u[0];
    y[j] = u[1];
    row = REAL(j + 1);
    for (int64_t i = j + 1; i < n; i++, row += 1) {
        const scalar next = subtract_product(choose(other == row, displaced[1], y[i]), l[i], u[1]);
        x[i] = subtract_product(choose(other == row, displaced[0], x[i]), l[i], u[0]);
        y[i] = next;
    }
}

static void factor_lu(lane_system *s)
{
    const bool keeps_l = !s->t->steps.is_determinant;
    const int64_t m = s->m;
    const int64_t n = s->n;
    for (int64_t j = 0; j < s->k; j++) {
        scalar *l = column_of(s->a, j);
        real largest = pivot_size(l[j]);
        real pivot = REAL(j);
        for (int64_t i = j + 1; i < m; i++) {
            pivot = choose_real(pivot_size(l[i]) > largest, REAL(i), pivot);
            largest = larger(pivot_size(l[i]), largest);
        }
        s->pivots[j] = pivot;
        for (int64_t c = keeps_l ? 0 : j; c <= j; c++)
            exchange(column_of(s->a, c), j, pivot, j + 1, m);
        const divisor d = divisor_for(l[j]);
        for (int64_t i = j + 1; i < m; i++)
            l[i] = quotient(l[i], d);
        for (int64_t c = j + 1; c < n; c += 2)
            exchange_and_eliminate(column_of(s->a, c), column_of(s->a, MIN(c + 1, n - 1)), l, j, pivot, m);
    }
}

/* Subtracts from column j the terms of `count` columns from `first` on. */
INLINE void subtract_terms(const lane_system *s, int64_t j, int64_t first, int count)
{
    scalar factors[TERMS];
    UNROLL_LANES
    for (int c = 0; c < count; c++)
        factors[c] = negate(conjugate(column_of(s->a, first + c)[j]));
    const group a = s->a;
    for (int64_t i = j; i < s->n; i++) {
        scalar sum = mul(factors[0], column_of(a, first)[i]);
        UNROLL_LANES
        for (int c = 1; c < count; c++)
            sum = add_product(sum, factors[c], column_of(a, first + c)[i]);
        column_of(a, j)[i] = add(column_of(a, j)[i], sum);
    }
}

static void factor_cholesky(lane_system *s)
{
    for (int64_t j = 0; j < s->n; j++) {
        scalar *l = column_of(s->a, j);
        int64_t c = 0;
        for (; c + TERMS <= j; c += TERMS)
            subtract_terms(s, j, c, TERMS);
        for (; c < j; c++)
            subtract_terms(s, j, c, 1);
        l[j] = from_real(root(real_part(l[j])));
        scale_column(1 / real_part(l[j]), l + j + 1, s->n - j - 1);
    }
}

/* Makes a Cholesky factor L into L and Lᴴ. */
static void mirror(lane_system *s)
{
    for (int64_t j = 0; j < s->n; j++) {
        scalar *column = column_of(s->a, j);
        for (int64_t i = j; i < s->n; i++) {
            column[i] = s->t->p.conjugated ? conjugate(column[i]) : column[i];
            if (i > j)
                column_of(s->a, i)[j] = conjugate(column[i]);
        }
    }
}

static void sweep(lane_system *s, sweep_kind kind, bool is_forward)
{
    const bool is_mirrored = !is_forward && s->t->steps.entries == LOWER_ENTRIES;
    for (int64_t step = 0; kind != NO_SWEEP && step < s->n; step++) {
        const int64_t j = is_forward ? step : s->n - 1 - step;
        const scalar *column = column_of(s->a, j);
        const divisor d = divisor_for(is_mirrored ? conjugate(column[j]) : column[j]);
        for (int64_t c = 0; c < s->t->p.left.columns; c++) {
            scalar *x = column_of(s->b, c);
            if (kind == FULL_SWEEP)
                x[j] = quotient(x[j], d);
            subtract_multiple(x, column, x[j], is_forward ? j + 1 : 0, is_forward ? s->n : j);
        }
    }
}

static void solve(lane_system *s, real poison)
{
    const task *t = s->t;
    if (t->operation != ORTHON_INV)
        load_group(s->b, &t->b, s->first);
    for (int64_t c = 0; c < t->p.left.columns; c++) {
        scalar *x = column_of(s->b, c);
        for (int64_t i = 0; t->operation == ORTHON_INV && i < s->n; i++)
            x[i] = from_real(REAL(i == c));
        scale_column(poison * s->root_of_scale * s->root_of_scale, x, s->n);
        for (int64_t j = 0; t->steps.entries == ALL_ENTRIES && j < s->n; j++)
            exchange(x, j, s->pivots[j], reads_pivots(t) ? 0 : j + 1, s->n);
    }
    if (t->operation == ORTHON_CHOLESKY_SOLVE)
        mirror(s);
    sweep(s, t->steps.forward, true);
    sweep(s, t->steps.backward, false);
    store_group(&t->p.left, s->first, s->b);
}

static void store_factors(lane_system *s, real poison)
{
    const real undo = over_binade(s->root_of_scale);
    const bool is_lu = s->t->steps.factors == BY_LU;
    for (int64_t j = 0; j < s->n; j++) {
        const int64_t rows = is_lu ? MIN(j + 1, s->m) : s->m;
        scale_column(poison * (is_lu ? undo * undo : undo), column_of(s->a, j), rows);
        scale_column(poison, column_of(s->a, j) + rows, s->m - rows);
    }
    store_group(&s->t->p.right, s->first, s->a);
    for (int lane = 0; is_lu && lane < s->stored; lane++)
        for (int64_t j = 0; j < s->k; j++)
            s->t->pivots[(s->first + lane) * s->k + j] = (int32_t)s->pivots[j][lane] + 1;
}

static void store_determinants(const lane_system *s, real poison)
{
    long_product p = {from_real(poison), REAL(0)};
    for (int64_t j = 0; j < s->n; j++)
        p = times_pivot(p, column_of(s->a, j)[j], s->pivots[j] != REAL(j), 2 * exponent_of(s->root_of_scale));
    for (int lane = 0; lane < s->stored; lane++)
        store_determinant(s->t, s->first + lane, real_part(p.fraction)[lane],
                          imaginary_part(p.fraction)[lane], p.exponent[lane]);
}

void CLASSED(lanes_system)(const problem *p, int64_t first, arena *scratch)
{
    const task *t = task_of(p);
    lane_system s = {.t = t,
                     .m = p->a.rows,
                     .n = p->a.columns,
                     .k = MIN(p->a.rows, p->a.columns),
                     .first = first,
                     .stored = (int)MIN(p->a.batch - first, LANES)};
    s.a = take_group(scratch, s.m, s.n);
    s.b = take_group(scratch, s.n, right_hand_sides(t));
    s.pivots = arena_take(scratch, s.n * (int64_t)sizeof(real));
    if (!scratch->memory)
        return;

    load_matrices(&s);
    if (reads_pivots(t))
        load_pivots(&s);
    if (t->steps.factors == BY_LU)
        factor_lu(&s);
    if (t->steps.factors == BY_CHOLESKY)
        factor_cholesky(&s);
    for (int64_t j = 0; !t->steps.is_determinant && j < s.k; j++)
        note_failure(&s, is_bad_pivot(t, column_of(s.a, j)[j]), j + 1);

    real poison = REAL(1);
    for (int lane = 0; lane < s.stored; lane++) {
        poison[lane] = spoils_results(t, s.info[lane]) ? NAN : 1;
        if (p->info)
            p->info[first + lane] = (int32_t)s.info[lane];
    }
    if (t->steps.is_determinant)
        store_determinants(&s, poison);
    else if (p->right.rows > 0)
        store_factors(&s, poison);
    else if (p->left.columns > 0)
        solve(&s, poison);
}

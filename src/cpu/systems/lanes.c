/* Linear systems with a matrix in each lane of a vector. Each lane has its own pivots, as row numbers in a
 * real, and exchanges its rows by choosing among all of them. */
#include "cpu/lanes/group.h"
#include "math/pivot.h"

/* Cholesky sums so many terms before it subtracts them. One by one, each is rounded at the size of the entry;
 * all at once, each after a dominant one is. */
enum { TERMS = 4 };

/* Columns that go through a step together. */
enum { TOGETHER = 4 / PARTS };

typedef struct {
    const task *t;
    int64_t m, n, k; /* A is m × n, and has k pivots. Only for LU factors may those differ */
    int64_t first;
    int stored; /* lanes */
    group a, b; /* B's columns follow A's */
    real *pivots;
    flag *is_pivot; /* for each row, in the current step */
    real root_of_scale;
    flag info;
} lane_system;

INLINE void note_failure(lane_system *s, flag fails, int64_t info)
{
    s->info |= fails & (s->info == 0) & (signed_element_bits)info;
}

INLINE bool is_one(real x)
{
    const real one = REAL(1);
    return memcmp(&x, &one, sizeof x) == 0; // NOLINT(bugprone-suspicious-memory-comparison)
}

INLINE void scale_columns(real factor, group g, int64_t rows, int64_t columns)
{
    for (int64_t j = 0; !is_one(factor) && j < columns; j++)
        scale_column(factor, column_of(g, j), rows);
}

/* Leaves zeros in the triangle that is not read, and ones on a diagonal that is not. */
static void load_matrices(lane_system *s)
{
    const system_steps steps = s->t->steps;
    load_group(s->a, &s->t->p.a, s->first);
    flag magnitude = {};
    for (int64_t j = 0; j < s->n; j++) {
        scalar *column = column_of(s->a, j);
        for (int64_t i = 0; steps.entries == LOWER_ENTRIES && i < j; i++)
            column[i] = zero();
        for (int64_t i = j + 1; steps.entries == UPPER_ENTRIES && i < s->n; i++)
            column[i] = zero();
        if (has_unit_triangle(steps) || steps.factors == BY_CHOLESKY)
            column[j] = from_real(steps.factors == BY_CHOLESKY ? real_part(column[j]) : REAL(1));
        const int64_t top = steps.entries == LOWER_ENTRIES ? j : 0;
        magnitude =
            (flag)higher((real)magnitude, (real)include_magnitudes((flag){}, column + top, s->m - top));
    }
    note_failure(s, ~is_finite_magnitude(magnitude), ORTHON_INFO_NOT_FINITE);
    s->root_of_scale = steps.factors == NOT_FACTORED ? REAL(1) : root_of_system_scale((real)magnitude);
    if (s->t->b.columns > 0)
        load_group(s->b, &s->t->b, s->first);
    scale_columns(s->root_of_scale * s->root_of_scale, s->a, s->m, s->n + s->t->b.columns);
}

static void load_pivots(lane_system *s)
{
    for (int64_t j = 0; j < s->n; j++) {
        flag is_bad = {};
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

/* Step j in so many columns from `first` on. */
INLINE void exchange_and_eliminate(const lane_system *s, int64_t j, int64_t first, int count)
{
    const scalar *l = column_of(s->a, j);
    scalar displaced[TOGETHER];
    scalar u[TOGETHER];
    UNROLL_LANES
    for (int c = 0; c < count; c++)
        u[c] = displaced[c] = column_of(s->a, first + c)[j];
    for (int64_t i = j + 1; i < s->m; i++) {
        UNROLL_LANES
        for (int c = 0; c < count; c++)
            u[c] = choose(s->is_pivot[i], column_of(s->a, first + c)[i], u[c]);
    }
    UNROLL_LANES
    for (int c = 0; c < count; c++)
        column_of(s->a, first + c)[j] = u[c];
    for (int64_t i = j + 1; i < s->m; i++) {
        const flag is_pivot = s->is_pivot[i];
        const scalar factor = l[i];
        UNROLL_LANES
        for (int c = 0; c < count; c++) {
            scalar *x = column_of(s->a, first + c) + i;
            *x = subtract_product(choose(is_pivot, displaced[c], *x), factor, u[c]);
        }
    }
}

/* A given B is swept forward on the way. */
static void factor_lu(lane_system *s)
{
    const bool keeps_l = s->t->operation == ORTHON_LU_FACTOR || s->t->operation == ORTHON_INV;
    const int64_t end = s->n + s->t->b.columns;
    for (int64_t j = 0; j < s->k; j++) {
        scalar *l = column_of(s->a, j);
        real largest = pivot_size(l[j]);
        real pivot = REAL(j);
        for (int64_t i = j + 1; i < s->m; i++) {
            pivot = choose_real(pivot_size(l[i]) > largest, REAL(i), pivot);
            largest = larger(pivot_size(l[i]), largest);
        }
        s->pivots[j] = pivot;
        for (int64_t c = keeps_l ? 0 : j; c <= j; c++)
            exchange(column_of(s->a, c), j, pivot, j + 1, s->m);
        const divisor d = divisor_for(l[j]);
        for (int64_t i = j + 1; i < s->m; i++) {
            l[i] = quotient(l[i], d);
            s->is_pivot[i] = pivot == REAL(i);
        }
        int64_t c = j + 1;
        for (; c + TOGETHER <= end; c += TOGETHER)
            exchange_and_eliminate(s, j, c, TOGETHER);
        for (; c < end; c++)
            exchange_and_eliminate(s, j, c, 1);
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

/* Step j of a sweep, which changes the rows from `top` to before `end`, in so many columns of B. */
INLINE void sweep_step(const lane_system *s, int64_t j, const divisor *d, int64_t top, int64_t end,
                       int64_t first, int count)
{
    scalar x[TOGETHER];
    UNROLL_LANES
    for (int c = 0; c < count; c++) {
        scalar *at = column_of(s->b, first + c) + j;
        *at = x[c] = d ? quotient(*at, *d) : *at;
    }
    for (int64_t i = top; i < end; i++) {
        const scalar factor = column_of(s->a, j)[i];
        UNROLL_LANES
        for (int c = 0; c < count; c++)
            column_of(s->b, first + c)[i] = subtract_product(column_of(s->b, first + c)[i], factor, x[c]);
    }
}

static void sweep(lane_system s, sweep_kind kind, bool is_forward)
{
    const bool is_mirrored = !is_forward && s.t->steps.entries == LOWER_ENTRIES;
    const int64_t columns = s.t->p.left.columns;
    for (int64_t step = 0; step < s.n; step++) {
        const int64_t j = is_forward ? step : s.n - 1 - step;
        const scalar pivot = column_of(s.a, j)[j];
        const divisor d = divisor_for(is_mirrored ? conjugate(pivot) : pivot);
        const int64_t top = is_forward ? j + 1 : 0;
        const int64_t end = is_forward ? s.n : j;
        int64_t c = 0;
        for (; c + TOGETHER <= columns; c += TOGETHER)
            sweep_step(&s, j, kind == FULL_SWEEP ? &d : nullptr, top, end, c, TOGETHER);
        for (; c < columns; c++)
            sweep_step(&s, j, kind == FULL_SWEEP ? &d : nullptr, top, end, c, 1);
    }
}

/* B = P times the scale. Its last column first finds where each row comes from. */
static void set_to_permutation(const lane_system *s)
{
    scalar *sources = column_of(s->b, s->n - 1);
    for (int64_t i = 0; i < s->n; i++)
        sources[i] = from_real(REAL(i));
    for (int64_t j = 0; j < s->n; j++)
        exchange(sources, j, s->pivots[j], j + 1, s->n);
    const scalar one = from_real(s->root_of_scale * s->root_of_scale);
    for (int64_t c = 0; c < s->n; c++)
        for (int64_t i = 0; i < s->n; i++)
            column_of(s->b, c)[i] = choose(real_part(sources[i]) == REAL(c), one, zero());
}

static void solve(lane_system *s, real poison)
{
    const task *t = s->t;
    if (t->operation == ORTHON_INV)
        set_to_permutation(s);
    for (int64_t c = 0; reads_pivots(t) && c < t->p.left.columns; c++)
        for (int64_t j = 0; j < s->n; j++)
            exchange(column_of(s->b, c), j, s->pivots[j], 0, s->n);
    if (t->operation == ORTHON_CHOLESKY_SOLVE)
        mirror(s);
    if (t->steps.forward != NO_SWEEP && t->operation != ORTHON_SOLVE)
        sweep(*s, t->steps.forward, true);
    if (t->steps.backward != NO_SWEEP)
        sweep(*s, t->steps.backward, false);
    scale_columns(poison, s->b, s->n, t->p.left.columns);
    store_group(&t->p.left, s->first, s->b);
}

static void store_factors(lane_system *s, real poison)
{
    const real undo = over_binade(s->root_of_scale);
    const bool is_lu = s->t->steps.factors == BY_LU;
    for (int64_t j = 0; !is_one(poison * undo) && j < s->n; j++) {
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
    const int64_t columns = s.n + right_hand_sides(t);
    s.a = take_group(scratch, s.m, columns + 2);
    if (!scratch->memory)
        return;
    s.b = (group){column_of(s.a, s.n), s.a.pitch};
    s.pivots = (real *)column_of(s.a, columns);
    s.is_pivot = (flag *)column_of(s.a, columns + 1);

    load_matrices(&s);
    if (reads_pivots(t))
        load_pivots(&s);
    if (t->steps.factors == BY_LU)
        factor_lu(&s);
    if (t->steps.factors == BY_CHOLESKY)
        factor_cholesky(&s);
    for (int64_t j = 0; !t->steps.is_determinant && j < s.k; j++)
        note_failure(&s, is_bad_pivot(t, column_of(s.a, j)[j]), j + 1);

    const real poison = poison_unless(spoils_results(t, 1) ? s.info == 0 : s.info >= 0);
    for (int lane = 0; p->info && lane < s.stored; lane++)
        p->info[first + lane] = (int32_t)s.info[lane];
    if (t->steps.is_determinant)
        store_determinants(&s, poison);
    else if (p->right.rows > 0)
        store_factors(&s, poison);
    else if (p->left.columns > 0)
        solve(&s, poison);
}

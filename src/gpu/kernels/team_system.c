/* Linear systems of up to WARP rows, with a team of 8, 16 or 32 lanes for each. To factor, a lane has a row
 * of A in its registers. The factors then lie in a row-major tile of shared memory, and to solve, a lane has
 * a column of B, or if those are few, a row.
 *
 * A team's shared memory is that tile, its pivots, and for the first way, its divisors and a tile of B. */
#include "gpu/stages/eliminate.h"
#include "gpu/stages/square.h"
#include "gpu/system_launchers.h"

enum { MAX_WARPS = 4 };

/* Of a tile for a team of `side` lanes, which is a constant in a kernel. */
#define pitch_at(side) ((side) + PACK)

typedef struct {
    task t;
    int bytes; /* of a team */
} arguments;

typedef struct {
    const task *t;
    team lanes;
    int n;
    scalar *a, *b;
    divisor *divisors;
    int32_t *pivots; /* from 1 */
    real root_of_scale;
} system_state;

INLINE scalar entry_of(const scalar *matrix, int side, int i, int j)
{
    return ((const pack *)matrix)[(i * pitch_at(side) + j) / PACK].at[j % PACK];
}

INLINE void get_row(scalar x[WARP], const scalar *matrix, int side, int i)
{
    UNROLL
    for (int c = 0; c < side; c++)
        x[c] = ((const pack *)matrix)[i * (pitch_at(side) / PACK) + c / PACK].at[c % PACK];
}

/* The packs that end after column `first` and no later than `end`. */
INLINE void put_row(scalar *matrix, int side, int i, const scalar x[WARP], int first, int end)
{
    UNROLL
    for (int c = first & -PACK; c < side; c += PACK)
        if (c + PACK <= end)
            ((pack *)matrix)[i * (pitch_at(side) / PACK) + c / PACK] = pack_of(x + c);
}

INLINE tile tile_of(const system_state *s, int side)
{
    const tile a = {s->a, pitch_at(side), 1};
    return a;
}

INLINE scalar *diagonal_at(const system_state *s, int side, int j)
{
    return tile_entry(tile_of(s, side), j, j);
}

/* With zeros for all that is not read. Returns the matrix's magnitude. */
INLINE uint32_t load_row(const system_state *s, int side, scalar x[WARP])
{
    const system_steps steps = s->t->steps;
    const int i = s->lanes.lane;
    transfer_square(s->lanes, tile_of(s, side), &s->t->p.a, INTO_TILE);
    finish_copies();
    warp_barrier();
    get_row(x, s->a, side, i);
    if (steps.entries != ALL_ENTRIES || s->n < side) {
        const int unit = has_unit_triangle(steps);
        const int first = steps.entries == UPPER_ENTRIES ? i + unit : 0;
        const int end = i >= s->n ? first : steps.entries == LOWER_ENTRIES ? i + 1 - unit : s->n;
        const real sign = s->t->p.conjugated && steps.factors == NOT_FACTORED ? -1 : 1;
        UNROLL
        for (int c = 0; c < side; c++) {
            const real im = c == i && steps.factors == BY_CHOLESKY ? 0 : sign * imaginary_part(x[c]);
            x[c] = choose((uint32_t)(c - first) < (uint32_t)(end - first), make_scalar(real_part(x[c]), im),
                          zero());
        }
    }
    uint32_t magnitude = 0;
    UNROLL
    for (int c = 0; c < side; c++)
        magnitude = include_magnitude(magnitude, x[c]);
    return largest_word(s->lanes, magnitude);
}

/* Rows stay in their lanes. A row's part of U goes to its place in the tile when it is chosen, and what its
 * lane computes from then on is never used. */
INLINE void factor_by_lu(const system_state *s, int side, scalar x[WARP])
{
    int place = s->lanes.lane;
    int chosen_at = place < s->n ? -1 : 0;
    UNROLL
    for (int j = 0; j < side; j++) {
        if (j >= s->n)
            break;
        if (is_best_lane(s->lanes, pivot_key(chosen_at < 0, x[j]))) {
            put_row(s->a, side, j, x, j, side);
            s->pivots[j] = place + 1;
            chosen_at = j;
        }
        warp_barrier();
        place = place == j ? s->pivots[j] - 1 : place;
        x[j] = quotient(x[j], divisor_for(entry_of(s->a, side, j, j)));
        UNROLL
        for (int c = j + 1; c < side; c++)
            x[c] = subtract_product(x[c], x[j], entry_of(s->a, side, j, c));
    }
    put_row(s->a, side, chosen_at, x, 0, chosen_at);
}

/* The tile passes the columns of L on as its rows. Terms go in one by one, as the first may cancel most of an
 * entry. */
INLINE void factor_by_cholesky(const system_state *s, int side, scalar x[WARP])
{
    const int i = s->lanes.lane;
    const real diagonal = real_part(*diagonal_at(s, side, i));
    long_pivot pivot = long_pivot_from(s->root_of_scale * s->root_of_scale * diagonal);
    warp_barrier();
    UNROLL
    for (int j = 0; j < side; j++) {
        if (j >= s->n)
            break;
        const real inverse = root_of_pivot(real_from_lane(pivot.total, j, side)).inverse;
        s->a[j * pitch_at(side) + i] = x[j] = choose(i > j, scale(inverse, x[j]), zero());
        pivot = less_square(pivot, x[j]);
        warp_barrier();
        UNROLL
        for (int c = j + 1; c < side; c++)
            x[c] = subtract_product(x[c], x[j], conjugate(entry_of(s->a, side, j, c)));
    }
    warp_barrier();
    put_row(s->a, side, i, x, 0, side);
    *diagonal_at(s, side, i) = from_real(root_of_pivot(pivot.total).root);
}

/* Undoes the scaling, and spoils the factors of a matrix that failed. */
INLINE void store_factors(const system_state *s, int side, real poison)
{
    const bool is_lu = s->t->steps.factors == BY_LU;
    const real undo = over_binade(s->root_of_scale);
    scalar *row = s->a + (ptrdiff_t)(s->lanes.lane * pitch_at(side));
    UNROLL_BY(1)
    for (int c = 0; poison * undo != 1 && c < s->n; c++)
        row[c] = scale(poison * (!is_lu ? undo : c < s->lanes.lane ? 1 : undo * undo), row[c]);
    warp_barrier();
    if (s->lanes.stores)
        transfer_square(s->lanes, tile_of(s, side), &s->t->p.right, OUT_OF_TILE);
}

/* With Lᴴ for U, the pivots are the conjugates of L's. */
INLINE divisor backward_divisor(const system_state *s, divisor d)
{
    const divisor conjugated = {d.to_unit, conjugate(d.value), conjugate(d.inverse)};
    return s->t->steps.entries == LOWER_ENTRIES ? conjugated : d;
}

/* With a column of B in each lane. Entries past the end stay zero. */
INLINE void substitute(const system_state *s, int side, scalar x[WARP])
{
    const system_steps steps = s->t->steps;
    UNROLL
    for (int i = 0; i < side; i++) {
        if (steps.forward == NO_SWEEP || i >= s->n)
            break;
        UNROLL
        for (int c = 0; c < i; c++)
            x[i] = subtract_product(x[i], entry_of(s->a, side, i, c), x[c]);
        if (steps.forward == FULL_SWEEP)
            x[i] = quotient(x[i], s->divisors[i]);
    }
    UNROLL
    for (int i = side - 1; i >= 0; i--) {
        if (steps.backward == NO_SWEEP || i >= s->n)
            continue;
        UNROLL
        for (int c = side - 1; c > i; c--)
            x[i] = subtract_product(x[i], entry_of(s->a, side, i, c), x[c]);
        x[i] = quotient(x[i], backward_divisor(s, s->divisors[i]));
    }
}

INLINE void solve_by_columns(const system_state *s, int side, real factor)
{
    const task *t = s->t;
    const int lane = s->lanes.lane;
    const int columns = (int)t->p.left.columns;
    const tile b = {s->b, side + 1, 1};
    UNROLL_BY(1)
    for (int left = 0; left < columns; left += side) {
        const int count = MIN(columns - left, side);
        if (t->b.columns > 0)
            transfer(s->lanes, b, &t->b, left, count, INTO_TILE);
        finish_copies();
        warp_barrier();
        scalar x[WARP];
        UNROLL
        for (int i = 0; i < side; i++) {
            const scalar entry = t->b.columns > 0 ? *tile_entry(b, s->pivots[i], lane)
                                                  : from_real(REAL(s->pivots[i] == left + lane));
            x[i] = choose(i < s->n, scale(factor, entry), zero());
        }
        substitute(s, side, x);
        UNROLL
        for (int i = 0; i < side; i++)
            *tile_entry(b, i, lane) = x[i];
        store_tile(s->lanes, b, &t->p.left, left, count);
    }
}

/* With a row of the factors in each lane, and one entry of B. */
INLINE void solve_by_rows(const system_state *s, int side, real factor, divisor own, int source)
{
    const task *t = s->t;
    const int i = s->lanes.lane;
    const divisor backward = backward_divisor(s, own);
    const scalar *row = s->a + (ptrdiff_t)(i * pitch_at(side));
    UNROLL_BY(1)
    for (int c = 0; c < t->p.left.columns; c++) {
        const scalar *b = matrix_at(&t->b, s->lanes.index) + c * t->b.column_stride;
        scalar x = i < s->n ? scale(factor, b[source * t->b.row_stride]) : zero();
        const bool divides = t->steps.forward == FULL_SWEEP;
        UNROLL_BY(4)
        for (int j = 0; j < (t->steps.forward == NO_SWEEP ? 0 : s->n); j++) {
            const scalar solved = from_lane(divides ? quotient(x, own) : x, j, side);
            x = choose(i > j, subtract_product(x, row[j], solved), x);
        }
        x = divides ? quotient(x, own) : x;
        UNROLL_BY(4)
        for (int j = t->steps.backward == NO_SWEEP ? 0 : s->n - 1; j > 0; j--)
            x = choose(i < j, subtract_product(x, row[j], from_lane(quotient(x, backward), j, side)), x);
        if (i < s->n && s->lanes.stores)
            matrix_at(&t->p.left, s->lanes.index)[i * t->p.left.row_stride + c * t->p.left.column_stride] =
                t->steps.backward == NO_SWEEP ? x : quotient(x, backward);
    }
}

#define goes_by_rows(t, side) ((t)->b.columns > 0 && (t)->b.columns <= (side) / 8)

INLINE void solve(const system_state *s, int side, real factor)
{
    const system_steps steps = s->t->steps;
    const int lane = s->lanes.lane;
    const divisor own = divisor_for(has_unit_triangle(steps) ? from_real(1) : *diagonal_at(s, side, lane));
    UNROLL_BY(4)
    for (int c = 0; steps.entries == LOWER_ENTRIES && steps.backward != NO_SWEEP && c < lane; c++)
        s->a[c * pitch_at(side) + lane] = conjugate(s->a[lane * pitch_at(side) + c]);
    const int source = steps.entries == ALL_ENTRIES ? row_before_exchanges(s->pivots, s->n, lane) : lane;
    warp_barrier();
    if (goes_by_rows(s->t, side)) {
        solve_by_rows(s, side, factor, own, source);
        return;
    }
    s->divisors[lane] = own;
    s->pivots[lane] = source;
    solve_by_columns(s, side, factor);
}

/* Returns the matrix's info if it is negative. */
INLINE int load_and_factor(system_state *s, int side)
{
    const task *t = s->t;
    const int lane = s->lanes.lane;
    const int32_t pivot = reads_pivots(t) && lane < s->n ? t->pivots[s->lanes.index * s->n + lane] : 1;
    scalar x[WARP];
    const uint32_t magnitude = load_row(s, side, x);
    s->root_of_scale = t->steps.factors == NOT_FACTORED ? 1 : root_of_system_scale(from_top_word(magnitude));
    if (s->root_of_scale != 1) {
        UNROLL
        for (int c = 0; c < side; c++)
            x[c] = scale(s->root_of_scale * s->root_of_scale, x[c]);
    }
    const bool has_bad_pivot = team_any(s->lanes, lane < s->n && is_bad_row_number(pivot, s->n));
    warp_barrier();
    if (t->steps.factors == BY_LU) {
        factor_by_lu(s, side, x);
    } else if (t->steps.factors == BY_CHOLESKY) {
        factor_by_cholesky(s, side, x);
    } else {
        put_row(s->a, side, lane, x, 0, side);
        s->pivots[lane] = pivot;
    }
    warp_barrier();
    return !is_finite_magnitude(magnitude) ? ORTHON_INFO_NOT_FINITE
           : has_bad_pivot                 ? ORTHON_INFO_BAD_PIVOTS
                                           : ORTHON_INFO_OK;
}

/* Each lane takes a pivot. */
INLINE void find_determinant(const system_state *s, int side, real poison)
{
    const int j = s->lanes.lane;
    long_product p = {from_real(poison), 0};
    if (j < s->n)
        p = times_pivot(p, *diagonal_at(s, side, j), s->pivots[j] != j + 1,
                        2 * exponent_of(s->root_of_scale));
    UNROLL_BY(1)
    for (int mask = 1; mask < side; mask *= 2)
        p = times_pivot(p, from_partner(p.fraction, mask), false, -real_from_partner(p.exponent, mask));
    if (j == 0 && s->lanes.stores)
        store_determinant(s->t, s->lanes.index, real_part(p.fraction), imaginary_part(p.fraction),
                          p.exponent);
}

INLINE void solve_in_teams(const arguments *p, int bits)
{
    const task *t = &p->t;
    const int side = 1 << bits;
    system_state s;
    s.t = t;
    s.lanes = join_team(bits, block_threads() >> bits, t->p.a.batch);
    s.n = (int)t->p.a.rows;
    s.a = (scalar *)pinned_shared(shared_memory() + (ptrdiff_t)(s.lanes.number * p->bytes));
    s.pivots = (int32_t *)(s.a + (ptrdiff_t)(side * pitch_at(side)));
    s.divisors = (divisor *)(s.pivots + side);
    s.b = (scalar *)(s.divisors + side);
    int info = load_and_factor(&s, side);

    const int j = s.lanes.lane;
    const bool is_judged = j < s.n && !t->steps.is_determinant && !has_unit_triangle(t->steps);
    const uint32_t bad = team_ballot(s.lanes, is_judged && is_bad_pivot(t, *diagonal_at(&s, side, j)));
    info = info || !bad ? info : trailing_zeros(bad) + 1;
    const real poison = spoils_results(t, info) ? NOT_A_NUMBER : 1;
    store_info(s.lanes, &t->p, info);
    if (t->operation == ORTHON_LU_FACTOR && j < s.n && s.lanes.stores)
        t->pivots[s.lanes.index * s.n + j] = s.pivots[j];
    if (t->p.right.rows > 0)
        store_factors(&s, side, poison);
    else if (t->steps.is_determinant)
        find_determinant(&s, side, poison);
    else if (t->p.left.columns > 0)
        solve(&s, side, poison * s.root_of_scale * s.root_of_scale);
}

INLINE void in_8_lanes(const arguments *p)
{
    solve_in_teams(p, 3);
}

INLINE void in_16_lanes(const arguments *p)
{
    solve_in_teams(p, 4);
}

INLINE void in_32_lanes(const arguments *p)
{
    solve_in_teams(p, 5);
}

KERNEL(kernel_8, in_8_lanes, arguments, MAX_WARPS *WARP, sizeof(scalar) < 16 ? 8 : 4);
KERNEL(kernel_16, in_16_lanes, arguments, MAX_WARPS *WARP, sizeof(scalar) < 16 ? 6 : 4);
KERNEL(kernel_32, in_32_lanes, arguments, MAX_WARPS *WARP, 32 / sizeof(scalar));

orthon_status TYPED(team_system)(const queue *q, const task *t)
{
    const int side = MAX(1 << bits_for(t->p.a.rows), 8);
    const bool has_tile = right_hand_sides(t) > 0 && !goes_by_rows(t, side);
    const size_t solving = has_tile ? sizeof(divisor) + (size_t)(side + 1) * sizeof(scalar) : 0;
    const size_t each_lane = (size_t)pitch_at(side) * sizeof(scalar) + sizeof(int32_t) + solving;
    const arguments p = {*t, (int)STAGGERED((size_t)side * each_lane)};
    const launch_shape shape = shape_for_warps(q, DIVIDE_UP(t->p.a.batch, WARP / side), MAX_WARPS,
                                               (size_t)(WARP / side) * (size_t)p.bytes);
    return gpu_launch(q, side == 8 ? &kernel_8 : side == 16 ? &kernel_16 : &kernel_32, shape, &p);
}

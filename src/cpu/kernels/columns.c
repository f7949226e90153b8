/* Products of a panel and a vector. */
#include "cpu/kernels.h"
#include "cpu/kernels/entries.h"
#include "math/reflector.h"
#include "math/sign_rule.h"

/* GROUP columns have their sums and their factors in half the registers. Sums go in runs of RUN rows, or the
 * roundings of equal terms would add up. */
enum { GROUP = REGISTERS / 4 / PARTS, FEW = MIN(GROUP, 4), RUN = 32 * LANES };

INLINE void set_from_lane(panel x, int64_t i, scalar value)
{
    x.at[i] = real_part(value)[0];
    if (IS_COMPLEX)
        part_of(x, 1).at[i] = imaginary_part(value)[0];
}

/* One pass over rows `top` to `rows` that does either or both of results = Aᴴ x, for `dots` columns, and
 * y += B · factors, for `terms` columns. The second starts `lag` rows later. The counts are constants. */
INLINE void pass(int64_t top, int64_t rows, int dots, panel a, panel x, element *results, int terms,
                 int64_t lag, panel b, const scalar *factors, panel y)
{
    scalar totals[GROUP];
    UNROLL_LANES
    for (int c = 0; c < dots; c++)
        totals[c] = zero();
    for (int64_t i = top; i < top + lag; i += LANES) {
        UNROLL_LANES
        for (int c = 0; c < dots; c++)
            totals[c] = add_inner(totals[c], load(a, i, c), load(x, i, 0));
    }
    for (int64_t i = top + lag; i < rows;) {
        scalar sums[GROUP];
        UNROLL_LANES
        for (int c = 0; c < dots; c++)
            sums[c] = zero();
        for (const int64_t end = dots ? MIN(i + RUN, rows) : rows; i < end; i += LANES) {
            UNROLL_LANES
            for (int c = 0; c < dots; c++)
                sums[c] = add_inner(sums[c], load(a, i, c), load(x, i, 0));
            if (terms == 0)
                continue;
            scalar sum = mul(load(b, i, 0), factors[0]);
            UNROLL_LANES
            for (int c = 1; c < terms; c++)
                sum = add_product(sum, load(b, i, c), factors[c]);
            store(y, i, 0, add(load(y, i, 0), sum));
        }
        UNROLL_LANES
        for (int c = 0; c < dots; c++)
            totals[c] = add(totals[c], sums[c]);
    }
    if (dots)
        sum_lanes(results, (real *)totals, PARTS * dots);
}

INLINE void dot_pass(int64_t rows, int count, panel a, panel x, element *results)
{
    pass(0, rows, count, a, x, results, 0, 0, a, nullptr, x);
}

INLINE void add_pass(int64_t rows, int count, panel a, const element *factors, panel y)
{
    scalar spread_factors[GROUP];
    UNROLL_LANES
    for (int c = 0; c < count; c++)
        spread_factors[c] = spread(factors, c);
    pass(0, rows, 0, a, y, nullptr, count, 0, a, spread_factors, y);
}

static void inner_products(int64_t rows, int64_t count, panel a, panel x, element *results)
{
    for (int64_t c = 0; c + FEW <= count; c += FEW)
        dot_pass(rows, FEW, from_entry(a, 0, c), x, results + PARTS * c);
    for (int64_t c = count - count % FEW; c < count; c++)
        dot_pass(rows, 1, from_entry(a, 0, c), x, results + PARTS * c);
}

static void add_columns(int64_t rows, int64_t count, panel a, const element *factors, panel y)
{
    for (int64_t c = 0; c + FEW <= count; c += FEW)
        add_pass(rows, FEW, from_entry(a, 0, c), factors + PARTS * c, y);
    for (int64_t c = count - count % FEW; c < count; c++)
        add_pass(rows, 1, from_entry(a, 0, c), factors + PARTS * c, y);
}

INLINE scalar sum_of_pair(panel a, int64_t i, int64_t j, int64_t step)
{
    return add(load(a, i, j * step), load(a, i, (j + 1) * step));
}

static void sum_in_pairs(int64_t rows, int count, panel a, int64_t step, panel y)
{
    for (int64_t i = 0; count <= 2 && i < rows; i += LANES)
        store(y, i, 0, count == 1 ? load(a, i, 0) : sum_of_pair(a, i, 0, step));
    for (int64_t i = 0; count > 2 && i < rows; i += LANES) {
        scalar sums[MAX_PAIRED / 4];
        for (int64_t j = 0; j < count; j += 4)
            sums[j / 4] = add(sum_of_pair(a, i, j, step), sum_of_pair(a, i, j + 2, step));
        for (int gap = 1; gap < count / 4; gap *= 2)
            for (int j = 0; j < count / 4; j += 2 * gap)
                sums[j] = add(sums[j], sums[j + gap]);
        store(y, i, 0, sums[0]);
    }
}

static void scale_vector(int64_t rows, const element *factor, panel x, panel y)
{
    const scalar by = spread(factor, 0);
    for (int64_t i = 0; i < rows; i += LANES)
        store(y, i, 0, mul(by, load(x, i, 0)));
}

INLINE void reflect_together(int64_t rows, int count, panel a, panel v, scalar tau)
{
    element products[PARTS * FEW];
    dot_pass(rows, count, a, v, products);
    scalar weights[FEW];
    UNROLL_LANES
    for (int c = 0; c < count; c++)
        weights[c] = mul(tau, conjugate(spread(products, c)));
    for (int64_t i = 0; i < rows; i += LANES) {
        const scalar v_i = load(v, i, 0);
        UNROLL_LANES
        for (int c = 0; c < count; c++)
            store(a, i, c, subtract_product(load(a, i, c), v_i, weights[c]));
    }
}

static void reflect(int64_t rows, int64_t count, panel a, panel v, const element *tau)
{
    for (int64_t c = 0; c + FEW <= count; c += FEW)
        reflect_together(rows, FEW, from_entry(a, 0, c), v, spread(tau, 0));
    for (int64_t c = count - count % FEW; c < count; c++)
        reflect_together(rows, 1, from_entry(a, 0, c), v, spread(tau, 0));
}

/* The first grain is masked in registers, as a vector load would wait for stores of single entries. */
static element turn_into_reflector(int64_t rows, int64_t top, panel x, element *scalars)
{
    const scalar alpha = spread_entry(x, top, 0);
    for (int64_t i = 0; i < GRAIN; i += LANES)
        store(x, i, 0, choose(lane_numbers() > REAL(top - i), load(x, i, 0), zero()));
    element tail[PARTS];
    dot_pass(rows, 1, x, x, tail);

    real beta;
    const scalar head = make_reflector(alpha, REAL(tail[0]), &beta).head;
    const flag is_identity = abs2(head) == 0;
    const scalar tau =
        choose(is_identity, zero(), make_scalar(real_part(head) / -beta, imaginary_part(head) / -beta));
    const scalar inverse_head = choose(is_identity, zero(), inverse(head));
    for (int64_t i = 0; i < GRAIN; i += LANES)
        store(x, i, 0,
              choose(lane_numbers() == REAL(top - i), from_real(REAL(1)), mul(inverse_head, load(x, i, 0))));
    for (int64_t i = GRAIN; i < rows; i += LANES)
        store(x, i, 0, mul(inverse_head, load(x, i, 0)));
    set_from_lane((panel){scalars, 2}, 0, tau);
    set_from_lane((panel){scalars, 2}, PARTS, inverse_head);
    return beta[0];
}

static void clear(int64_t first, int64_t end, panel x)
{
    int64_t i = first;
    for (; i + LANES <= end; i += LANES)
        store(x, i, 0, zero());
    if (i < end)
        store(x, i, 0, choose(lane_numbers() < REAL(end - i), zero(), load(x, i, 0)));
}

INLINE real highest_lane(real x)
{
    UNROLL_LANES
    for (int round = 1; round < LANES; round *= 2)
        x = higher(__builtin_shufflevector(x, x, TURNS(0)), __builtin_shufflevector(x, x, TURNS(LANES / 2)));
    return x;
}

static uint32_t magnitude(int64_t rows, int64_t count, panel a)
{
    real highest = REAL(0);
    for (int64_t c = 0; c < PARTS * count; c++)
        for (int64_t i = 0; i < rows; i += LANES)
            highest = higher(highest, absolute(load_vector(a.at + i + c * (a.pitch / PARTS))));
    return (uint32_t)(((flag)highest_lane(highest))[0] >> 32 * IS_DOUBLE);
}

/* Rows are counted in integers, from the end. */
static int64_t leading_row(int64_t rows, panel x)
{
    real largest_square = REAL(0);
    for (int64_t i = 0; i < rows; i += LANES)
        largest_square = higher(largest_square, abs2(load(x, i, 0)));
    largest_square = highest_lane(largest_square);

    real from_end = REAL(0);
    const flag lanes = __builtin_convertvector(lane_numbers(), flag);
    for (int64_t i = rows - LANES; i >= 0; i -= LANES)
        from_end = choose_real(can_lead(load(x, i, 0), largest_square),
                               (real)((signed_element_bits)(rows - 1 - i) - lanes), from_end);
    return rows - 1 - ((flag)highest_lane(from_end))[0];
}

/* Group number `g` of the `groups` from column `first` on. */
INLINE int64_t group_start(int64_t first, int64_t groups, int64_t g, bool backward)
{
    return first + GROUP * (backward ? groups - 1 - g : g);
}

static void hermitian_product(int64_t rows, int64_t first, int64_t end, bool backward, panel a, panel x,
                              panel y)
{
    first -= first % GROUP;
    const int64_t groups = (end - first) / GROUP;
    for (int64_t g = 0; g < groups; g++) {
        const int64_t j = group_start(first, groups, g, backward);
        const panel columns = from_entry(a, 0, j);
        scalar factors[GROUP];
        element products[PARTS * GROUP];
        UNROLL_LANES
        for (int c = 0; c < GROUP; c++)
            factors[c] = spread_entry(x, j + c, 0);
        pass(grain_below(j), rows, GROUP, columns, x, products, GROUP, GRAIN, columns, factors, y);
        UNROLL_LANES
        for (int c = 0; c < PARTS * GROUP; c++)
            part_of(y, c % PARTS).at[j + c / PARTS] += products[c];
    }
}

/* A group's second product shares a pass with the next group's first, so memory is never idle. */
static void both_products(int64_t rows, int64_t first, int64_t end, bool backward, panel a, int64_t top,
                          panel u, const element *tau, panel y, panel r, panel x)
{
    const int64_t start = first - first % GROUP;
    const int64_t groups = (end - start) / GROUP;
    scalar factors[GROUP];
    panel before = a;
    for (int64_t g = 0; g < groups; g++) {
        const int64_t j = group_start(start, groups, g, backward);
        const panel columns = from_entry(a, 0, j);
        element products[PARTS * GROUP];
        if (g == 0)
            inner_products(rows, GROUP, columns, u, products);
        else
            pass(0, rows, GROUP, columns, u, products, GROUP, 0, before, factors, x);
        UNROLL_LANES
        for (int c = 0; c < GROUP; c++) {
            const scalar y_c = mul(spread(tau, 0), add(spread_entry(y, j + c, 0), spread(products, c)));
            const scalar entry = add(spread_entry(r, j + c, 0), conjugate(spread_entry(columns, top, c)));
            factors[c] = j + c < first ? zero() : add(entry, negate(y_c));
            set_from_lane(y, j + c, y_c);
            set_from_lane(r, j + c, factors[c]);
        }
        before = columns;
    }
    if (groups > 0)
        pass(0, rows, 0, a, u, nullptr, GROUP, 0, before, factors, x);
}

const column_kernels CLASSED(column_kernels) = {
    inner_products, add_columns, sum_in_pairs, scale_vector,      reflect,      turn_into_reflector,
    clear,          magnitude,   leading_row,  hermitian_product, both_products};

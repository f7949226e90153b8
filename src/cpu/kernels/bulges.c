/* The steps of the chase on one square block (kernels.h). A reflector from each side makes one update of rank
 * two, so the block is stored once, and in whole grains. */
#include "cpu/kernels.h"
#include "cpu/kernels/entries.h"

/* A window is taken in strips of so many vectors. */
enum { STRIP = WINDOW / GRAIN };

/* Room for a vector in a window. */
typedef struct {
    alignas(64) element at[PARTS * WINDOW];
} window;

INLINE panel in_window(window *w)
{
    return (panel){w->at, (int64_t)PARTS * WINDOW};
}

/* Chooses by which of the lanes from row i of a window on are in the block. */
INLINE scalar inside_or(int64_t i, int64_t top, scalar inside, scalar outside)
{
    if (i >= GRAIN && i < SQUARE)
        return inside;
    return choose(i < GRAIN ? lane_numbers() >= REAL(top - i) : lane_numbers() < REAL(top + SQUARE - i),
                  inside, outside);
}

/* xᴴ y, lane by lane. */
INLINE scalar lane_products(panel x, panel y)
{
    scalar sum = zero();
    for (int64_t i = 0; i < WINDOW; i += LANES)
        sum = add_inner(sum, load(x, i, 0), load(y, i, 0));
    return sum;
}

INLINE scalar window_product(panel x, panel y)
{
    scalar sum = lane_products(x, y);
    element total[PARTS];
    sum_lanes(total, (real *)&sum, PARTS);
    return spread(total, 0);
}

/* y = factor · A v */
static void multiply_block(const band_block *b, panel v, const element *factor, panel y)
{
    enum { CHAINS = 2 / PARTS };
    for (int64_t first = 0; first < WINDOW; first += (int64_t)STRIP * LANES) {
        scalar sums[CHAINS][STRIP] = {};
        for (int64_t j = 0; j < SQUARE; j += CHAINS) {
            UNROLL_LANES
            for (int64_t c = 0; c < (int64_t)CHAINS * STRIP; c++)
                sums[c / STRIP][c % STRIP] = add_product(sums[c / STRIP][c % STRIP],
                                                         load(b->a, first + c % STRIP * LANES, j + c / STRIP),
                                                         spread_entry(v, b->top + j + c / STRIP, 0));
        }
        UNROLL_LANES
        for (int64_t c = 0; c < STRIP; c++) {
            const scalar sum = CHAINS > 1 ? add(sums[0][c], sums[CHAINS - 1][c]) : sums[0][c];
            const int64_t i = first + c * LANES;
            store(y, i, 0, inside_or(i, b->top, mul(spread(factor, 0), sum), zero()));
        }
    }
}

/* z = τ Aᴴ u, from its first row on. */
static void multiply_adjoint(const band_block *b, panel u, const element *tau, panel z)
{
    for (int64_t j = 0; j < SQUARE; j += LANES) {
        real sums[PARTS][LANES];
#pragma GCC unroll 1
        for (int c = 0; c < LANES; c++) {
            const scalar sum = lane_products(from_entry(b->a, 0, j + c), u);
            sums[IS_COMPLEX][c] = imaginary_part(sum);
            sums[0][c] = real_part(sum);
        }
        for (int part = 0; part < PARTS; part++)
            sum_lanes(part_of(z, part).at + j, sums[part], LANES);
        store(z, j, 0, mul(spread(tau, 0), load(z, j, 0)));
    }
}

/* A -= y vᴴ + u zᴴ, where v and z start at their first rows. */
static void update_block(panel a, panel y, panel v, panel u, panel z)
{
    for (int64_t first = 0; first < WINDOW; first += (int64_t)STRIP * LANES) {
        scalar ys[STRIP];
        scalar us[STRIP];
        UNROLL_LANES
        for (int64_t c = 0; c < STRIP; c++) {
            ys[c] = load(y, first + c * LANES, 0);
            us[c] = load(u, first + c * LANES, 0);
        }
        for (int64_t j = 0; j < SQUARE; j++) {
            const scalar v_j = conjugate(spread_entry(v, j, 0));
            const scalar z_j = conjugate(spread_entry(z, j, 0));
            UNROLL_LANES
            for (int64_t c = 0; c < STRIP; c++)
                store(a, first + c * LANES, j,
                      subtract_product(subtract_product(load(a, first + c * LANES, j), v_j, ys[c]), z_j,
                                       us[c]));
        }
    }
}

/* y -= factor · x */
INLINE void subtract_multiple(int64_t rows, scalar factor, panel x, panel y)
{
    for (int64_t i = 0; i < rows; i += LANES)
        store(y, i, 0, subtract_product(load(y, i, 0), factor, load(x, i, 0)));
}

INLINE void copy_window(panel from, panel to)
{
    for (int64_t i = 0; i < WINDOW; i += LANES)
        store(to, i, 0, load(from, i, 0));
}

/* Turns x into the next reflector. Returns β. */
INLINE element turn_window(const band_block *b, panel x)
{
    element scalars[2 * PARTS];
    const element beta = on_columns()->turn_into_reflector(WINDOW, b->top, x, scalars);
    memcpy(b->tau, scalars, PARTS * sizeof *scalars);
    return beta;
}

/* With p = τ A v and w = p - ½ conj(τ) (vᴴ p) v, Hᴴ A H = A - w vᴴ - v wᴴ. */
static void reflect_both_sides(const band_block *b)
{
    window room;
    const panel w = in_window(&room);
    multiply_block(b, b->v, b->tau, w);
    const real half = real_part(mul(conjugate(spread(b->tau, 0)), window_product(b->v, w))) / 2;
    subtract_multiple(WINDOW, from_real(half), b->v, w);
    update_block(b->a, w, from_entry(b->v, b->top, 0), b->v, from_entry(w, b->top, 0));
}

/* y = τ A v. The first column of A - y vᴴ gives u and σ, and z = σ (Aᴴ u - v yᴴ u). */
static void clear_first_column(const band_block *b)
{
    window rooms[3];
    const panel y = in_window(&rooms[0]);
    const panel u = in_window(&rooms[1]);
    const panel z = in_window(&rooms[2]);
    const panel v = from_entry(b->v, b->top, 0);
    multiply_block(b, b->v, b->tau, y);
    for (int64_t i = 0; i < WINDOW; i += LANES)
        store(u, i, 0, inside_or(i, b->top, add(load(b->a, i, 0), negate(load(y, i, 0))), zero()));
    const element beta = turn_window(b, u);
    multiply_adjoint(b, u, b->tau, z);
    subtract_multiple(SQUARE, mul(spread(b->tau, 0), window_product(y, u)), v, z);
    update_block(b->a, y, v, u, z);
    for (int64_t i = 0; i < WINDOW; i += LANES)
        store(b->a, i, 0, inside_or(i, b->top, zero(), load(b->a, i, 0)));
    b->a.at[b->top] = beta;
    copy_window(u, b->v);
}

/* For the given u and σ, z = σ Aᴴ u. The first row of A - u zᴴ gives v and τ, and y = τ (A v - u zᴴ v). */
static void clear_first_row(const band_block *b)
{
    window rooms[3];
    memset(rooms + 1, 0, 2 * sizeof *rooms);
    const panel y = in_window(&rooms[0]);
    const panel v = in_window(&rooms[1]);
    const panel z = in_window(&rooms[2]);
    multiply_adjoint(b, b->v, b->tau, from_entry(z, b->top, 0));
    for (int part = 0; part < PARTS; part++)
        for (int64_t j = 0; j < SQUARE; j++)
            part_of(v, part).at[b->top + j] = *part_of(from_entry(b->a, b->top, j), part).at;
    for (int64_t i = 0; i < WINDOW; i += LANES)
        store(v, i, 0, add(conjugate(load(v, i, 0)), negate(load(z, i, 0))));
    const element beta = turn_window(b, v);
    multiply_block(b, v, b->tau, y);
    subtract_multiple(WINDOW, mul(spread(b->tau, 0), window_product(z, v)), b->v, y);
    update_block(b->a, y, from_entry(v, b->top, 0), b->v, from_entry(z, b->top, 0));
    for (int part = 0; part < PARTS; part++)
        for (int64_t j = 0; j < SQUARE; j++)
            *part_of(from_entry(b->a, b->top, j), part).at = 0;
    b->a.at[b->top] = beta;
    copy_window(v, b->v);
}

const bulge_kernels CLASSED(bulge_kernels) = {reflect_both_sides, clear_first_column, clear_first_row};

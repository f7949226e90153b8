/* The values and vectors of a band by divide and conquer within its team, with a value and its vectors a
 * lane.
 *
 * Groups of 2, 4, ..., N lanes each merge their two halves. A tridiagonal matrix is torn at every
 * off-diagonal entry, and a merge solves D + ρ z zᵀ. Of a bidiagonal one, a group has all its rows but the
 * last, so its last lane holds a null vector (except at the end of the matrix). A merge adds the left half's
 * last row, z, whose lane is the pivot, and solves the secular equation in the squares of the values.
 * A lane has a pole (math/merge.h). */
#pragma once

#include "gpu/stages/band.h"
#include "math/merge.h"
#include "math/rotation.h"

typedef struct {
    real coarse, fine;
} pole;

/* A lane's root is origin + μ, in squares for a bidiagonal matrix. */
typedef struct {
    alignas(PACK_BYTES) pole origin;
    real mu;
    real own; /* the coarse part of the lane's own pole */
} secular_root;

typedef struct {
    alignas(PACK_BYTES) real halves[SIDES][N][N / 2 + PACK_BYTES / sizeof(real)]; /* each lane's vectors */
    real poles[N], weights[N], z[N];
    secular_root roots[N];
} divide_memory;

/* A group in the midst of a merge, in its own scale. */
typedef struct {
    team t;
    int first; /* lane of the team */
    divide_memory *memory;
    coupling c;
    rotation nulls; /* of the two halves' null vectors, after which z is zero in the last lane */
} merge;

INLINE int pivot_of(const merge *g)
{
    return g->t.lanes / 2 - 1;
}

/* The pivot's pole stays where it is, as a null vector's must be zero. */
INLINE pole pole_at(const merge *g, real coarse, int j)
{
    const pole p = {coarse, REAL(j ^ pivot_of(g)) * (GRID_STEP / WARP)};
    return p;
}

INLINE pole pole_number(const merge *g, int j)
{
    return pole_at(g, g->memory->poles[g->first + j], j);
}

INLINE real distance(pole to, pole from)
{
    const real difference = (to.coarse - from.coarse) + (to.fine - from.fine);
    return BAND_KIND == TRIDIAGONAL ? difference
                                    : difference * ((to.coarse + to.fine) + (from.coarse + from.fine));
}

/* The new row is (d, e). The pivot is deflated only with all the others; otherwise its z is
 * kept from zero. */
INLINE void couple_bidiagonal(merge *g, real edge, real d, real e, bool lacks_last_row)
{
    const int last = g->t.lanes - 1;
    const bool has_null = lacks_last_row || g->first + last < N - 1;
    g->c.z = edge * (g->t.lane > pivot_of(g) ? e : d);
    const real of_pivot = real_from_lane(g->c.z, pivot_of(g), g->t.lanes);
    const real of_last = real_from_lane(g->c.z, last, g->t.lanes);
    const bool turns = has_null && absolute(of_last) > GRID_STEP;
    const givens turn = make_givens(of_pivot, of_last);
    g->nulls.c = turns ? turn.g.c : 1;
    g->nulls.s = turns ? -turn.g.s : 0;

    const bool is_pivot = g->t.lane == pivot_of(g);
    g->c.is_live = !is_pivot && !(has_null && g->t.lane == last) && absolute(g->c.z) > GRID_STEP;
    const bool any_is_live = team_any(g->t, g->c.is_live);
    if (is_pivot) {
        g->c.is_live = any_is_live;
        g->c.z = turns ? turn.length : g->c.z;
        g->c.z = any_is_live ? at_least(GRID_STEP, g->c.z) : g->c.z;
    }
    g->c.weight = g->c.z * g->c.z;
    g->c.total_weight = d * d + e * e + GRID_STEP * GRID_STEP;
}

/* Picks the origin of the lane's root, which it returns, and starts the search. */
INLINE int choose_origin(const merge *g, secular_search *search)
{
    const real *weights = g->memory->weights + g->first;
    const pole own = pole_number(g, g->t.lane);
    real distances[N];
    real lowest = FAR_AWAY;
    int next = g->t.lane;

    /* Rounded distances may tie, so this compares the coarse parts, in the order of the fine ones. */
    UNROLL
    for (int fine = 0; fine < g->t.lanes; fine++) {
        const int j = fine ^ pivot_of(g);
        const pole other = pole_number(g, j);
        distances[j] = distance(other, own);
        const bool is_lower = (distances[j] > 0) & (other.coarse < lowest);
        lowest = is_lower ? other.coarse : lowest;
        next = is_lower ? j : next;
    }
    const real to_next = distance(pole_at(g, lowest, next), own);
    const real gap = root_interval(to_next, g->c.total_weight);

    secular_sums halfway = no_poles();
    UNROLL
    for (int j = 0; j < g->t.lanes; j++)
        add_pole(&halfway, weights[j], distances[j] - gap * REAL(0.5));

    const real next_weight = g->c.is_live && gap == to_next ? weights[next] : 0;
    return start_between(search, halfway.value, gap, g->c.weight, next_weight) ? next : g->t.lane;
}

/* Returns μ, which is zero for a deflated lane, and leaves the poles' distances from the origin, except that
 * the origin's own is NOWHERE. */
INLINE real find_root(const merge *g, int origin, secular_search search, real distances[N])
{
    const real *weights = g->memory->weights + g->first;
    const pole from = pole_number(g, origin);
    UNROLL
    for (int j = 0; j < g->t.lanes; j++)
        distances[j] = j == origin ? NOWHERE : distance(pole_number(g, j), from);

    bool is_found = !g->c.is_live;
    UNROLL_BY(1)
    for (int step = 0; !is_found; step++) {
        secular_sums sums = no_poles();
        UNROLL
        for (int j = 0; j < g->t.lanes; j++)
            add_pole(&sums, weights[j], distances[j] - search.direction * search.offset);
        is_found = secular_step(&search, sums, weights[origin], step);
    }
    return g->c.is_live ? search.direction * search.offset : 0;
}

/* The lane's entry of the z for which the roots are exact: z_j² = (λ_j - d_j) Π (λ_k - d_j) / (d_k - d_j)
 * over k ≠ j. The factors of deflated lanes are 1 to rounding. */
INLINE real exact_z(const merge *g)
{
    const pole own = pole_number(g, g->t.lane);
    real product = 1;
    UNROLL
    for (int k = 0; k < g->t.lanes; k++) {
        const secular_root r = g->memory->roots[g->first + k];
        const real to_pole = k == g->t.lane ? MERGE_UNIT : distance(pole_at(g, r.own, k), own);
        product *= (distance(r.origin, own) + r.mu) * reciprocal(to_pole);
    }
    return g->c.is_live ? with_sign_of(root(product * MERGE_UNIT), g->c.z) : 0;
}

/* x = the halves' vectors of one side, times the normalized w. */
INLINE void combine(const merge *g, int side, const real w[N], real x[N])
{
    const int half = g->t.lanes / 2;
    real squares[2] = {0, 0};
    UNROLL
    for (int j = 0; j < g->t.lanes; j++) {
        squares[j % 2] = fused(w[j], w[j], squares[j % 2]);
        const real *vector = g->memory->halves[side][g->first + j];
        real *part = x + (j < half ? 0 : half);
        UNROLL
        for (int i = 0; i < half; i++)
            part[i] = j % half == 0 ? vector[i] * w[j] : fused(vector[i], w[j], part[i]);
    }
    const real factor = inverse_root(squares[0] + squares[1]);
    UNROLL
    for (int i = 0; i < g->t.lanes; i++)
        x[i] *= factor;
}

/* The merged problem's eigenvector or right vector is w_j = z_j / (δ_j - μ), here times μ to keep it in
 * range. Its left vector is σ_j w_j, with -1 for the pivot. `w` comes in as the distances δ_j. */
INLINE void form_vectors(const merge *g, int origin, real mu, real w[N], real vectors[SIDES][N])
{
    const real *z = g->memory->z + g->first;
    const real at_origin = g->c.is_live ? -z[origin] : 1;
    UNROLL
    for (int j = 0; j < g->t.lanes; j++)
        w[j] = j == origin ? at_origin : z[j] * (mu * reciprocal(w[j] - mu));
    if (BAND_KIND == TRIDIAGONAL) {
        combine(g, 0, w, vectors[0]);
        return;
    }

    const int pivot = pivot_of(g);
    const int last = g->t.lanes - 1;
    const real left_of_pivot = g->c.is_live ? -mu : w[pivot] * with_sign_of(1, g->c.z);
    const real unturned_last = w[last];
    rotate(g->nulls, &w[pivot], &w[last]);
    combine(g, SIDES - 1, w, vectors[SIDES - 1]);
    w[last] = unturned_last;
    UNROLL
    for (int j = 0; j < g->t.lanes; j++) {
        const pole p = pole_number(g, j);
        w[j] = j == pivot ? left_of_pivot : w[j] * (g->c.is_live ? p.coarse + p.fine : 1);
    }
    combine(g, 0, w, vectors[0]);
}

/* Merges the halves of the lane's group of `lanes`. The lane's vectors grow to that length. Returns its
 * value. */
INLINE real merge_groups(team t, int lanes, band_entry entry, real value, real vectors[SIDES][N],
                         divide_memory *memory, bool lacks_last_row)
{
    merge g = {{lanes, t.lane & (lanes - 1), t.number, t.index, t.stores},
               t.lane & -lanes,
               memory,
               {0, 0, 0, false},
               {1, 0}};
    const real e = real_from_lane(entry.above, lanes / 2, lanes);
    const real d = BAND_KIND == BIDIAGONAL ? real_from_lane(entry.diagonal, pivot_of(&g), lanes) : 0;
    const real size = larger(absolute(value), larger(absolute(d), absolute(e)));
    const scaling by = merge_scaling(team_max(g.t, real_magnitude(size)));
    const real edge = g.t.lane > pivot_of(&g) ? vectors[SIDES - 1][0] : vectors[SIDES - 1][lanes / 2 - 1];
    if (BAND_KIND == TRIDIAGONAL)
        g.c = couple_tridiagonal(edge, e * by.apply, g.t.lane > pivot_of(&g));
    else
        couple_bidiagonal(&g, edge, d * by.apply, e * by.apply, lacks_last_row);

    const real coarse = on_grid(g.c, value * by.apply);
    memory->poles[t.lane] = coarse;
    memory->weights[t.lane] = g.c.is_live ? g.c.weight : 0;
    UNROLL
    for (int at = 0; at < SIDES * lanes / 2; at++)
        memory->halves[at / (lanes / 2)][t.lane][at % (lanes / 2)] =
            vectors[at / (lanes / 2)][at % (lanes / 2)];
    warp_barrier();

    secular_search search;
    real w[N];
    const int origin = choose_origin(&g, &search);
    const secular_root r = {pole_number(&g, origin), find_root(&g, origin, search, w), coarse};
    memory->roots[t.lane] = r;
    warp_barrier();
    memory->z[t.lane] = exact_z(&g);
    warp_barrier();
    form_vectors(&g, origin, r.mu, w, vectors);
    warp_barrier();

    const real at_origin = r.origin.coarse + r.origin.fine;
    if (!g.c.is_live)
        return BAND_KIND == BIDIAGONAL && g.t.lane == pivot_of(&g) ? absolute(g.c.z) * by.undo : value;
    return by.undo * (BAND_KIND == TRIDIAGONAL ? r.origin.coarse + (r.origin.fine + r.mu)
                                               : root(fused(at_origin, at_origin, r.mu)));
}

/* Returns the lane's value, in no order, and leaves its left and right vector in `vectors`. No lane may be
 * using `memory` before, and none is afterwards. A block of a larger bidiagonal matrix may lack its last row,
 * and then has a zero for it. */
INLINE real divide_block(team t, reduced *r, real vectors[SIDES][N], divide_memory *memory,
                         bool lacks_last_row)
{
    normalize_band(t, r, 0);
    const band_entry entry = r->entry;
    const real below = real_from_lane(entry.above, t.lane + 1, N); /* the last lane gets the first's zero */
    const bool is_last = t.lane == N - 1;
    real value = BAND_KIND == TRIDIAGONAL ? entry.diagonal - absolute(entry.above) - absolute(below)
                 : is_last                ? absolute(entry.diagonal)
                                          : 0;
    vectors[SIDES - 1][0] = 1;
    vectors[0][0] = BAND_KIND == BIDIAGONAL && is_last ? with_sign_of(1, entry.diagonal) : 1;

    /* Not a loop: the loops within must see constant lengths, or their arrays leave the registers. */
    value = merge_groups(t, 2, entry, value, vectors, memory, lacks_last_row);
    value = merge_groups(t, 4, entry, value, vectors, memory, lacks_last_row);
    value = merge_groups(t, 8, entry, value, vectors, memory, lacks_last_row);
#if SIZE_CLASS >= 16
    value = merge_groups(t, 16, entry, value, vectors, memory, lacks_last_row);
#endif
#if SIZE_CLASS >= 32
    value = merge_groups(t, 32, entry, value, vectors, memory, lacks_last_row);
#endif
    return value;
}

/* The same for a whole band. */
INLINE real divide_and_conquer(team t, reduced *r, real vectors[SIDES][N], divide_memory *memory)
{
    return divide_block(t, r, vectors, memory, false);
}

/* The secular equation of a merge (math/merge.h) whose poles lie in arrays, in global or shared memory. A
 * team has a pole, and its lanes share out the other poles. Each step needs all teams' results of the one
 * before: the poles, the roots, the exact z, and the vectors. */
#pragma once

#include "gpu/stages/team.h"
#include "math/merge.h"

/* The including file may set this, for the merges of a bidiagonal matrix. Distances, offsets and lifts are
 * then between squares. */
#ifndef POLES_ARE_SQUARED
#define POLES_ARE_SQUARED 0
#endif

/* `lifts` are roots less their own poles, and `offsets` less their origins. A merge's first two `summary`
 * entries are its total weight, and the factor that undoes its scaling. */
enum { VALUES, POLES, WEIGHTS, ZS, LIFTS, OFFSETS, ORIGINS, SUMMARY };

/* A team, its pole k, and their merge. */
typedef struct {
    team t;
    int number, k, size;
    real *arrays;
    int pitch;
    real fine_step; /* pole j lies so far times j above its grid point */
} merge;

INLINE real *array_of(const merge *g, int name)
{
    return g->arrays + (ptrdiff_t)name * g->pitch;
}

INLINE void set_pole(const merge *g, int k, coupling c, scaling by)
{
    array_of(g, POLES)[k] = on_grid(c, array_of(g, VALUES)[k] * by.apply);
    array_of(g, WEIGHTS)[k] = c.is_live ? c.weight : 0;
    array_of(g, ZS)[k] = c.z;
    if (k < 2)
        array_of(g, SUMMARY)[k] = k == 0 ? c.total_weight : by.undo;
}

/* From pole number `start` to one that is `places` further on in the arrays. */
INLINE real distance(const merge *g, real to, real from, int start, real places)
{
    const real difference = fused(places, g->fine_step, to - from);
    return POLES_ARE_SQUARED ? difference * (difference + 2 * fused(REAL(start), g->fine_step, from))
                             : difference;
}

INLINE bool is_live(const merge *g)
{
    return array_of(g, POLES)[g->k] != FAR_AWAY;
}

/* The team's next higher pole, or its own if there is none. */
INLINE int next_pole(const merge *g, int terms)
{
    const real *poles = array_of(g, POLES);
    const real own = poles[g->k];
    real lowest = FAR_AWAY;
    int next = g->k;
    UNROLL_BY(4)
    for (int j = g->t.lane; j < terms; j += g->t.lanes) {
        const real pole = poles[j];
        const bool is_lower = ((pole > own) | ((pole == own) & (j > g->k))) & (pole < lowest);
        lowest = is_lower ? pole : lowest;
        next = is_lower ? j : next;
    }
    for (int mask = 1; mask < g->t.lanes; mask *= 2) {
        const real pole = real_from_partner(lowest, mask);
        const int j = (int)shuffle_word_xor((uint32_t)next, mask);
        const bool is_lower = pole < lowest || (pole == lowest && j < next);
        lowest = is_lower ? pole : lowest;
        next = is_lower ? j : next;
    }
    return next;
}

/* The sums at μ from the origin, without the origin's own term. */
INLINE secular_sums sum_poles(const merge *g, int terms, int origin, real mu)
{
    const real *poles = array_of(g, POLES);
    const real *weights = array_of(g, WEIGHTS);
    const real from = poles[origin];
    secular_sums sums = {0, 0, 0, 0};
    real places = REAL(g->t.lane - origin);
    UNROLL_BY(4)
    for (int j = g->t.lane; j < terms; j += g->t.lanes) {
        const real to_pole = distance(g, poles[j], from, origin, places) - mu;
        add_pole(&sums, weights[j], places == 0 ? NOWHERE : to_pole);
        places += REAL(g->t.lanes);
    }
    for (int mask = 1; mask < g->t.lanes; mask *= 2) {
        sums.value += real_from_partner(sums.value, mask);
        sums.slope += real_from_partner(sums.slope, mask);
        sums.curvature += real_from_partner(sums.curvature, mask);
        sums.size += real_from_partner(sums.size, mask);
    }
    sums.value += 1;
    sums.size += 1;
    return sums;
}

/* Picks the origin of the root, which it returns, and starts the search. */
INLINE int choose_origin(const merge *g, secular_search *search)
{
    const real *poles = array_of(g, POLES);
    const real *weights = array_of(g, WEIGHTS);
    const int terms = is_live(g) ? g->size : 0;
    const int next = next_pole(g, terms);
    const real to_next =
        next == g->k ? NOWHERE : distance(g, poles[next], poles[g->k], g->k, REAL(next - g->k));
    const real gap = root_interval(to_next, array_of(g, SUMMARY)[0]);
    const real halfway =
        sum_poles(g, terms, g->k, gap * REAL(0.5)).value - 2 * weights[g->k] * rough_reciprocal(gap);
    return start_between(search, halfway, gap, weights[g->k], gap == to_next ? weights[next] : 0) ? next
                                                                                                  : g->k;
}

INLINE void find_root(const merge *g)
{
    const real *poles = array_of(g, POLES);
    secular_search search;
    const int origin = choose_origin(g, &search);
    const real weight = array_of(g, WEIGHTS)[origin];
    bool is_found = !is_live(g);
    UNROLL_BY(1)
    for (int step = 0; g->t.lanes == 1 ? !is_found : warp_ballot(!is_found) != 0; step++) {
        const secular_sums sums =
            sum_poles(g, is_found ? 0 : g->size, origin, search.direction * search.offset);
        is_found = is_found || secular_step(&search, sums, weight, step);
    }
    if (!g->t.stores || g->t.lane != 0)
        return;
    const real mu = is_live(g) ? search.direction * search.offset : 0;
    array_of(g, OFFSETS)[g->k] = mu;
    array_of(g, ORIGINS)[g->k] = from_bits((real_bits)origin);
    array_of(g, LIFTS)[g->k] = distance(g, poles[origin], poles[g->k], g->k, REAL(origin - g->k)) + mu;
    if (!is_live(g))
        return;
    const real at_origin = fused(REAL(origin), g->fine_step, poles[origin]);
    const real value = POLES_ARE_SQUARED ? root(fused(at_origin, at_origin, mu))
                                         : poles[origin] + fused(REAL(origin), g->fine_step, mu);
    array_of(g, VALUES)[g->k] = value * array_of(g, SUMMARY)[1];
}

INLINE int origin_of(const merge *g, int k)
{
    return (int)bits_of(array_of(g, ORIGINS)[k]);
}

/* z_k² = (λ_k - d_k) Π (λ_j - d_k) / (d_j - d_k) over j ≠ k. A factor is 1 + lift_j / (d_j - d_k), which
 * costs one rounding and little accuracy in the quotient, unless that cancels. */
INLINE void make_z_exact(const merge *g)
{
    const real *poles = array_of(g, POLES);
    const real *lifts = array_of(g, LIFTS);
    const real own = poles[g->k];
    const int terms = is_live(g) ? g->size : 0;
    real product = 1;
    real places = REAL(g->t.lane - g->k);
    UNROLL_BY(4)
    for (int j = g->t.lane; j < terms; j += g->t.lanes) {
        const real inverse_distance =
            reciprocal(places == 0 ? NOWHERE : distance(g, poles[j], own, g->k, places));
        const real change = lifts[j] * inverse_distance;
        if (change > REAL(-0.5)) {
            product = fused(product, change, product);
        } else {
            const int origin = origin_of(g, j);
            product *=
                (distance(g, poles[origin], own, g->k, REAL(origin - g->k)) + array_of(g, OFFSETS)[j]) *
                inverse_distance;
        }
        places += REAL(g->t.lanes);
    }
    for (int mask = 1; mask < g->t.lanes; mask *= 2)
        product *= real_from_partner(product, mask);
    real *z = &array_of(g, ZS)[g->k];
    if (g->t.stores && g->t.lane == 0)
        *z = terms > 0 ? with_sign_of(root(product * lifts[g->k]), *z) : 0;
}

/* z_j / (d_j - λ), times μ to keep it in range. A deflated pole has μ = 0 and is its own origin. */
INLINE real vector_entry(const merge *g, int j, int origin, real from, real mu)
{
    const real z = array_of(g, ZS)[j];
    const real to_root = distance(g, array_of(g, POLES)[j], from, origin, REAL(j - origin)) - mu;
    const real entry = z * (mu * reciprocal(to_root));
    return choose_real(j != origin, entry, choose_real(mu != 0, -z, 1));
}

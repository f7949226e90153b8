/* The blocks of threads that share a matrix in blocked Jacobi, and their load and store stages. */
#pragma once

#include "gpu/stages/exchange.h"
#include "gpu/stages/jacobi_products.h"
#include "math/sign_rule.h"

typedef struct {
    const jacobi_job *job;
    int index; /* of the matrix */
    int rank;  /* of the block */
    working_matrix w;
    real *keys;
    jacobi_state *state;
    int arrivals;    /* that it has waited for */
    uint32_t *slots; /* two, in shared memory */
} crew;

INLINE crew join_crew(const jacobi_job *job, uint32_t slots[2])
{
    crew c;
    c.job = job;
    c.index = (int)block_index() / job->blocks;
    c.rank = (int)block_index() % job->blocks;
    c.w.at = matrix_at(&job->w, c.index);
    c.w.pitch = (int)job->w.column_stride;
    c.w.columns = (int)job->w.columns;
    c.keys = (real *)job->keys + c.index * job->p.a.columns;
    c.state = job->states + c.index;
    c.arrivals = 0;
    c.slots = slots;
    return c;
}

/* Afterwards every thread sees what any wrote before. */
INLINE void crew_barrier(crew *c)
{
    if (c->job->blocks == 1) {
        block_barrier();
        return;
    }
    report_progress(&c->state->arrivals);
    c->arrivals += c->job->blocks;
    await_progress(&c->state->arrivals, c->arrivals, &c->slots[0]);
}

/* A word of the state, after a crew_barrier. */
INLINE uint32_t read_state(const crew *c, const uint32_t *word)
{
    const int value = await_progress(word, 0, &c->slots[1]);
    block_barrier();
    return (uint32_t)value;
}

INLINE int crew_warp(const crew *c)
{
    return c->rank * block_warps() + warp_index();
}

INLINE int crew_warps(const crew *c)
{
    return c->job->blocks * block_warps();
}

/* A warp takes WARP rows of a column at a time, and its neighbours the next columns. */
INLINE entry_range measure_matrix(crew *c)
{
    const problem *p = &c->job->p;
    entry_range range = {0, 0};
    const int64_t pieces = DIVIDE_UP(p->a.rows, WARP) * p->a.columns;
    UNROLL_BY(4)
    for (int64_t piece = crew_warp(c); piece < pieces; piece += crew_warps(c)) {
        const int i = (int)(piece / p->a.columns) * WARP + lane_index();
        include_in_range(&range, input_entry(p, c->index, i, (int)(piece % p->a.columns)));
    }
    range.largest = warp_max_word(range.largest);
    range.least = warp_max_word(range.least);
    if (lane_index() == 0)
        join_range(&c->state->range, range);
    crew_barrier(c);
    range.largest = read_state(c, &c->state->range.largest);
    range.least = read_state(c, &c->state->range.least);
    return range;
}

INLINE void load_matrix(crew *c, entry_range range)
{
    const jacobi_job *job = c->job;
    const int64_t pieces = DIVIDE_UP(job->w.rows, WARP) * job->w.columns;
    UNROLL_BY(4)
    for (int64_t piece = crew_warp(c); piece < pieces; piece += crew_warps(c)) {
        const int i = (int)(piece / job->w.columns) * WARP + lane_index();
        const int j = (int)(piece % job->w.columns);
        const scalar x = lifted(range, input_entry(&job->p, c->index, i, j));
        if (i < job->w.rows)
            c->w.at[i + (int64_t)j * c->w.pitch] = i - job->a_rows == j ? from_real(1) : x;
    }
    crew_barrier(c);
}

/* Of the sign rule, for a whole warp. */
INLINE int leading_row(const scalar *v, int n)
{
    real largest = 0;
    for (int i = lane_index(); i < n; i += WARP)
        largest = larger(largest, abs2(v[i]));
    for (int mask = 1; mask < WARP; mask *= 2)
        largest = larger(largest, real_from_partner(largest, mask));
    int leader = n - 1;
    for (int i = lane_index(); i < n; i += WARP)
        leader = can_lead(v[i], largest) ? MIN(leader, i) : leader;
    return n - (int)warp_max_word((uint32_t)(n - leader));
}

/* A warp stores rows `top` to `end` of a column of A V. The first also stores the value and the column of V.
 */
INLINE void store_column(const crew *c, entry_range range, int info, int j, int top, int end)
{
    const problem *p = &c->job->p;
    const int n = (int)p->a.columns;
    const int place = place_among(whole_warp(), c->keys, 1, n, j);
    if (top == 0 && lane_index() == 0)
        *value_at(&p->values, c->index, place) = value_for(p, range, info, c->keys[j]);
    if (!p->wants_vectors)
        return;
    const scalar *x = c->w.at + (int64_t)j * c->w.pitch;
    const scalar *v = x + c->job->a_rows;
    const int leader = leading_row(v, n);
    const scalar factor = scale(unless_failed(info, 1), conjugate(phase_of(v[leader])));
    for (int i = lane_index(); top == 0 && i < n; i += WARP) {
        const scalar turned = mul(factor, v[i]);
        store_in_v(p, c->index, i, place, choose(i == leader, from_real(real_part(turned)), turned));
    }
    UNROLL_BY(4)
    for (int i = top + lane_index(); p->kind == SVD && i < end; i += WARP)
        store_entry(&p->left, c->index, i, place, mul(factor, x[i]));
}

INLINE void store_matrix(const crew *c, entry_range range, int info)
{
    enum { LEAST_PIECE = 1024 };
    const problem *p = &c->job->p;
    const int m = (int)p->a.rows;
    const int n = (int)p->a.columns;
    const int length = p->wants_vectors ? MAX(n, LEAST_PIECE) : m;
    for (int piece = crew_warp(c); piece < DIVIDE_UP((int64_t)m, length) * n; piece += crew_warps(c)) {
        const int top = piece / n * length;
        store_column(c, range, info, piece % n, top, top + MIN(length, m - top));
    }
    if (p->info && c->rank == 0 && thread_index() == 0)
        p->info[c->index] = info;
}

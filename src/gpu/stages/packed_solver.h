/* eigh or the SVD of packed matrices (packed.h), in one kernel:
 *     eigh   A = Q T Qᴴ,   T = Z Λ Zᵀ,   V = Q Z;
 *     SVD    A = Q B Pᴴ,   B = X Σ Yᵀ,   U = Q X,   V = P Y.
 * Another kernel solves the larger leaves of divide and conquer in the same way. */
#pragma once

#include "core/view.h"
#include "gpu/packed_launchers.h"
#include "gpu/stages/counts.h"
#include "gpu/stages/packed_divide.h"
#include "gpu/stages/packed_reduce.h"
#include "gpu/stages/packed_reflect.h"

typedef struct {
    problem p;
    orthon_view vectors[SIDES]; /* as columns. The rows of Vh are the columns of conj(P) Y. */
    packing packed;
} arguments;

/* Returns whether the thread goes on to solve the band. */
INLINE bool load_and_reduce(seat *s, const arguments *a, int bits, const orthon_view *vectors)
{
    const problem *p = &a->p;
    if (!take_seat(s, &a->packed, bits, p->a.batch))
        return false;
    const uint32_t magnitude = load_packed(s, p);
    if (s->k == 0)
        store_info(s->t, p, info_for_magnitude(magnitude));
    const seat dealt = take_dealt_seat(&a->packed, bits, p->a.batch);
    if (!stops_before(p, ORTHON_STAGE_REDUCE))
        reduce_packed(&dealt, vectors);
    return !stops_before(p, ORTHON_STAGE_SOLVE);
}

/* NaN for a matrix that failed. */
INLINE real poison_of(const seat *s)
{
    return unless_failed(info_for_magnitude(s->memory->matrix_magnitude), 1);
}

INLINE void store_value(const seat *s, const problem *p, int place, real value)
{
    if (leads(s))
        *value_at(&p->values, s->t.index, place) =
            value * (poison_of(s) * scaling_for(s->memory->matrix_magnitude).undo);
}

INLINE int place_in_order(const seat *s)
{
    const real *values = real_line(s, VALUES);
    return IS_SVD ? descending_place(s->t, values, 1, s->n, s->k) : place_among(s->t, values, 1, s->n, s->k);
}

INLINE void with_vectors(const arguments *a, int bits)
{
    const problem *p = &a->p;
    seat s;
    if (!load_and_reduce(&s, a, bits, a->vectors))
        return;

    divide_packed(&s, false);
    const int place = place_in_order(&s);
    store_value(&s, p, place, real_line(&s, VALUES)[s.k]);
    block_barrier();
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    back_transform_packed(&s, a->vectors);
    if (stops_before(p, STAGE_STORE))
        return;
    turn_vectors(&s, poison_of(&s));
    store_packed(&s, a->vectors, place);
}

/* Bisection has no use for more lanes than one. */
INLINE void values_alone(const arguments *a, int bits)
{
    seat s;
    if (!load_and_reduce(&s, a, bits, nullptr) || !take_seat(&s, &a->packed, 0, a->p.a.batch))
        return;

    const band_entry entry = band_line(&s)[s.k];
    const real diagonal = IS_SVD ? absolute(entry.diagonal) : entry.diagonal;
    real_line(&s, VALUES)[s.k] = diagonal;
    raise_to(&s.memory->coupling_magnitude, entry.above != 0);
    const scaling by = sturm_scaling(largest_in(&s.memory->band_magnitude, entry_magnitude(entry)));
    band_entry *terms = (band_entry *)real_line(&s, VALUES + 1);
    const int padded = ROUND_UP(SIDES * s.n, TERM_GROUP);
    for (int k = s.k; k < padded; k += s.n) {
        const band_entry none = {0, 0};
        const band_entry of_row = k < SIDES * s.n ? band_line(&s)[k / SIDES] : none;
        terms[k] = sturm_term(IS_SVD ? spread_entry(of_row, k) : of_row, by.apply, k >= SIDES * s.n);
    }
    block_barrier();

    /* The values of a diagonal matrix, the identity and zero among them, are exact. */
    if (s.memory->coupling_magnitude == 0) {
        store_value(&s, &a->p, place_in_order(&s), diagonal);
        return;
    }
    const real value = bisect(terms, padded, IS_SVD ? 2 * s.n - 1 - s.k : s.k) * by.undo;
    store_value(&s, &a->p, s.k, IS_SVD && value <= 0 ? 0 : value);
}

PACKED_KERNELS(with_vectors, arguments);
PACKED_KERNELS(values_alone, arguments);

static size_t least_shared_bytes(const problem *p)
{
    const packing one = packing_for(p->a.columns, LEAST_LANE_BITS);
    return packed_bytes(&one);
}

static orthon_status launch_solver(const queue *q, const problem *p)
{
    kernel *const *kernels = p->wants_vectors ? with_vectors_kernels : values_alone_kernels;
    arguments a = {*p, {view_transposed(p->right)}, {}};
    a.vectors[LEFT] = p->left;
    const launch_shape shape = pack_blocks(q, &a.packed, (int)p->a.rows, p->a.batch);
    return gpu_launch(q, kernels[a.packed.lane_bits], shape, &a);
}

#if !IS_COMPLEX
typedef struct {
    level_job job;
    orthon_view vectors[SIDES]; /* of all leaves */
    packing packed;
} leaf_arguments;

INLINE void solve_leaf(const leaf_arguments *a, int bits)
{
    const level_job *job = &a->job;
    seat s;
    if (!take_seat(&s, &a->packed, bits, a->vectors->batch))
        return;
    const int leaves = job->padded / s.n; /* of a matrix */
    const int index = (int)s.t.index / leaves;
    const int first = (int)s.t.index % leaves * s.n;
    if (leads(&s))
        band_line(&s)[s.k] =
            IS_SVD ? band_at(&job->band, index, first + s.k) : torn_entry(&job->band, index, first, s.n, s.k);
    if (leads(&s) && s.k == 0)
        s.memory->band_magnitude = 0;
    block_barrier();
    divide_packed(&s, first + s.n < job->padded);
    if (leads(&s))
        ((real *)job->arrays)[s.t.index * s.n + s.k] = real_line(&s, VALUES)[s.k];
    store_packed(&s, a->vectors, s.k);
}

PACKED_KERNELS(solve_leaf, leaf_arguments);

static orthon_status launch_leaves(const queue *q, const level_job *job)
{
    const int64_t leaves = job->band.batch * (job->padded / job->size);
    const orthon_view all =
        orthon_row_major(job->vectors, job->band.type, q->device, SIDES * leaves, job->size, job->size);
    leaf_arguments a = {*job, {}, {}};
    for (int side = 0; side < SIDES; side++)
        a.vectors[side] = view_slice(all, side * leaves, leaves);
    const launch_shape shape = pack_blocks(q, &a.packed, job->size, leaves);
    return gpu_launch(q, solve_leaf_kernels[a.packed.lane_bits], shape, &a);
}
#endif

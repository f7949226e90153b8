/* eigh of packed matrices (packed.h), in one kernel: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. */
#include "gpu/packed_launchers.h"
#include "gpu/stages/counts.h"
#include "gpu/stages/packed_divide.h"
#include "gpu/stages/packed_reflect.h"
#include "math/sign_rule.h"

typedef struct {
    problem p;
    packing packed;
} arguments;

/* Returns the factor that undoes the scaling, which is NaN for a matrix that failed. */
INLINE real load_and_reduce(const seat *s, const arguments *a)
{
    const uint32_t magnitude = load_packed(s, &a->p);
    if (s->k == 0)
        store_info(s->t, &a->p, info_for_magnitude(magnitude));
    const seat dealt = take_dealt_seat(&a->packed, matrices_in_block(&a->packed, a->p.a.batch));
    if (!stops_before(&a->p, ORTHON_STAGE_REDUCE))
        tridiagonalize_packed(&dealt, &a->p);
    return unless_failed(info_for_magnitude(magnitude), scaling_for(magnitude).undo);
}

INLINE void with_vectors(const arguments *a)
{
    const problem *p = &a->p;
    const seat s = take_seat(&a->packed);
    if (s.t.number >= matrices_in_block(&a->packed, p->a.batch))
        return;
    const real undo = load_and_reduce(&s, a);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    divide_packed(&s);
    const int place = place_among(s.t, values_of(&s), 1, s.n, s.k);
    *value_at(&p->values, s.t.index, place) = values_of(&s)[s.k] * undo;
    block_barrier();
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    back_transform_packed(&s, p);
    if (stops_before(p, STAGE_STORE))
        return;
    apply_sign_rule((scalar *)s.own, s.n);
    store_packed(&s, &p->left, place, unless_failed(info_for_magnitude(s.memory->matrix_magnitude), 1));
}

INLINE void values_alone(const arguments *a)
{
    const problem *p = &a->p;
    const seat s = take_seat(&a->packed);
    if (s.t.number >= matrices_in_block(&a->packed, p->a.batch))
        return;
    const real undo = load_and_reduce(&s, a);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    const band_entry entry = band_line(&s)[s.k];
    raise_to(&s.memory->coupling_magnitude, entry.above != 0);
    const scaling by = sturm_scaling(largest_in(&s.memory->band_magnitude, entry_magnitude(entry)));
    const bool is_diagonal = s.memory->coupling_magnitude == 0;
    const band_entry none = {0, 0};
    for (int k = s.k; k < s.padded; k += s.n)
        band_line(&s)[k] = is_diagonal ? entry : sturm_term(k < s.n ? entry : none, by.apply, k >= s.n);
    block_barrier();

    /* The values of a diagonal matrix, the identity and zero among them, are exact. */
    const int place = is_diagonal ? place_among(s.t, &band_line(&s)->diagonal, 2, s.n, s.k) : s.k;
    const real value = is_diagonal ? entry.diagonal : bisect(band_line(&s), s.padded, s.k) * by.undo;
    *value_at(&p->values, s.t.index, place) = value * undo;
}

KERNEL(vectors_kernel, with_vectors, arguments, PACKED_WARPS *WARP, 1);
KERNEL(values_kernel, values_alone, arguments, PACKED_WARPS *WARP, 1);

size_t TYPED(packed_eigh_bytes)(const problem *p)
{
    const packing one = packing_for(p->a.rows);
    return packed_bytes(&one);
}

orthon_status TYPED(packed_eigh)(const queue *q, const problem *p)
{
    arguments a = {*p, packing_for(p->a.rows)};
    const launch_shape shape = pack_blocks(q, &a.packed, p->a.batch);
    return gpu_launch(q, p->wants_vectors ? &vectors_kernel : &values_kernel, shape, &a);
}

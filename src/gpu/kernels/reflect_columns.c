/* X = Q X, with slabs of X in registers (slab.h) while the reflectors come by, from the last to the first.
 * For short columns, or few, that is quicker than products of panels. */
#include "gpu/stages/slab.h"
#include "math/sign_rule.h"

typedef struct {
    reflect_job job;
    slab_shape shape;
} arguments;

INLINE void reflect_batch(const slab *s, scalar x[COLUMNS][ENTRIES], int first, int skipped)
{
    UNROLL_BY(1)
    for (int j = first + s->batch - 1; j >= first; j--)
        reflect(s, x, j, false, skipped);
}

/* Returns the factor that it applies. */
INLINE scalar follow_sign_rule(const slab *s, scalar x[ENTRIES], real poison)
{
    real largest = 0;
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        largest = larger(largest, abs2(x[i]));
    for (int mask = 1; mask < s->t.lanes; mask *= 2)
        largest = larger(largest, real_from_partner(largest, mask));

    int entry = ENTRIES; /* whose row lies past the end */
    scalar leading = from_real(1);
    UNROLL
    for (int i = ENTRIES - 1; i >= 0; i--) {
        entry = can_lead(x[i], largest) ? i : entry;
        leading = choose(can_lead(x[i], largest), x[i], leading);
    }
    int leader = row_of(s, entry);
    for (int mask = 1; mask < s->t.lanes; mask *= 2) {
        const int other = (int)shuffle_word_xor((uint32_t)leader, mask);
        leading = choose(other < leader, from_partner(leading, mask), leading);
        leader = MIN(leader, other);
    }
    entry = leader == row_of(s, entry) ? entry : ENTRIES;

    const scalar factor = scale(poison, conjugate(phase_of(leading)));
    UNROLL
    for (int i = 0; i < ENTRIES; i++) {
        const scalar turned = mul(factor, x[i]);
        x[i] = choose(i == entry, from_real(real_part(turned)), turned);
    }
    return factor;
}

INLINE void turn_column(const slab *s, const reflect_job *job, scalar x[ENTRIES], int c)
{
    const int columns = (int)job->source.columns;
    const int at = (int)s->t.index * columns + MIN(column_of(s, c), columns - 1);
    scalar *phases = (scalar *)job->pair.phases;
    if (job->pair.follows) {
        const scalar factor = conjugate(phases[at]);
        UNROLL
        for (int i = 0; i < ENTRIES; i++)
            x[i] = mul(factor, x[i]);
        return;
    }
    const scalar factor =
        follow_sign_rule(s, x, unless_failed(info_for_magnitude(job->magnitudes[s->t.index]), 1));
    if (phases && s->t.lane == 0 && column_of(s, c) < columns)
        phases[at] = factor;
}

/* The last slabs of a triangle have the most to do, and go first. */
INLINE void transform(const arguments *p)
{
    const reflect_job *job = &p->job;
    const int matrices = (int)job->source.batch;
    const slab s = take_slab(p->shape, (int)job->source.rows, (int)block_index() % matrices,
                             p->shape.blocks - 1 - (int)block_index() / matrices);
    scalar x[COLUMNS][ENTRIES];
    load_slab(&s, x, &job->source);

    const int count = job->is_triangle ? MIN(job->count, s.first_column + s.columns) : job->count;
    const int of_warp = job->is_triangle ? s.next_warp_column : count;
    const int last_batch = (count - 1) & -s.batch;
    fetch_batch(&s, &job->q, last_batch);
    UNROLL_BY(1)
    for (int first = last_batch; first >= 0; first -= s.batch) {
        finish_copies();
        block_barrier();
        if (first > 0)
            fetch_batch(&s, &job->q, first - s.batch);
        if (first < of_warp && s.warp_column < job->source.columns)
            IN_PHASE(phase_of_row(&s, first), reflect_batch, &s, x, first);
    }

    if (job->magnitudes) {
        turn_column(&s, job, x[0], 0);
        turn_column(&s, job, x[1], 1);
    }
    store_slab(&s, x, &job->target);
}

KERNEL(reflect_kernel, transform, arguments, SLAB_WARPS *WARP, 1);

/* On an idle GPU, more lanes shorten the steps. Long columns need large blocks, to share the reflectors. */
orthon_status TYPED(reflect_columns)(const queue *q, const reflect_job *job)
{
    const orthon_view *x = &job->source;
    const int filling_bits = bits_to_fill(q, x->batch * DIVIDE_UP(x->columns, COLUMNS), 2,
                                          DIVIDE_UP(x->rows, (int64_t)PHASE_PACKS * PACK));
    const int least_bits = least_lane_bits(x->rows);
    const int bits = MAX(least_bits, filling_bits);
    const arguments p = {
        *job, slab_shape_for(q, x->columns, bits, 1 << least_bits < WARP ? SLAB_WARPS / 2 : SLAB_WARPS)};
    return gpu_launch(q, &reflect_kernel,
                      independent_blocks(x->batch * p.shape.blocks, p.shape.warps, (size_t)p.shape.bytes),
                      &p);
}

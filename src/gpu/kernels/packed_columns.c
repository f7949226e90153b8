/* reflect_columns for square matrices in shared memory (packed.h), whose time is smooth in n. */
#define SIDES 1

#include "gpu/packed_launchers.h"
#include "gpu/stages/packed_reflect.h"

typedef struct {
    reflect_job job;
    packing packed;
} arguments;

INLINE void transform(const arguments *a, int bits)
{
    const reflect_job *job = &a->job;
    seat s;
    if (!take_seat(&s, &a->packed, bits, job->source.batch))
        return;
    const line_walk rows = walk_lines(&s, &job->source);
    UNROLL_BY(4)
    for (int i = s.t.lane; i < s.n; i += s.t.lanes)
        start_copy(&UNPACKED(s.own, i), rows.own + i * rows.line_stride, sizeof(scalar));
    for (int i = s.n + s.t.lane; i < packs_of(&s) * PACK; i += s.t.lanes)
        UNPACKED(s.own, i) = zero();
    if (leads(&s) && s.k < job->count)
        gammas_of(&s, RIGHT)[s.k] = matrix_at(&job->q.gammas, s.t.index)[s.k];
    clear_lines(&s, SIDE_LINES);
    finish_copies();
    reflect_columns(&s, &job->q.vectors, RIGHT, job->count - 1, 0);

    scalar *phases = (scalar *)job->pair.phases;
    const int64_t at = s.t.index * s.n + s.k;
    team_barrier(&s);
    if (job->pair.follows) {
        scale_own(&s, RIGHT, conjugate(phases[at]), false);
    } else {
        const scalar factor =
            turn_vectors(&s, unless_failed(info_for_magnitude(job->magnitudes[s.t.index]), 1));
        if (phases && leads(&s))
            phases[at] = factor;
    }
    store_packed(&s, &job->target, s.k);
}

PACKED_KERNELS(transform, arguments);

orthon_status TYPED(packed_columns)(const queue *q, const reflect_job *job)
{
    arguments a = {*job, {}};
    const launch_shape shape = pack_blocks(q, &a.packed, (int)job->source.rows, job->source.batch);
    return gpu_launch(q, transform_kernels[a.packed.lane_bits], shape, &a);
}

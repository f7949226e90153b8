#include "gpu/drivers/reduction.h"

#include "core/view.h"

reflectors reflectors_slice(const reflectors *h, int64_t first, int64_t count)
{
    return (reflectors){view_slice(h->vectors, first, count), view_slice(h->gammas, first, count)};
}

static orthon_view past(orthon_view view, int64_t rows, int64_t columns)
{
    return view_is_empty(&view) ? view
                                : view_block(view, rows, columns, view.rows - rows, view.columns - columns);
}

reduction reduction_after(const reduction *r, int64_t steps)
{
    return (reduction){past(r->matrix, steps, steps),
                       past(r->band, 0, steps),
                       {past(r->q.vectors, steps, steps), past(r->q.gammas, steps, 0)},
                       {past(r->p.vectors, steps, steps), past(r->p.gammas, steps, 0)}};
}

reduction reduction_slice(const reduction *r, int64_t first, int64_t count)
{
    return (reduction){view_slice(r->matrix, first, count), view_slice(r->band, first, count),
                       reflectors_slice(&r->q, first, count), reflectors_slice(&r->p, first, count)};
}

orthon_status reduce_resident(const queue *q, const resident_method *method, reduction r, void *mail)
{
    const int64_t batch = r.matrix.batch;
    const resident_plan plan = plan_resident(q, method, r.matrix.type, batch, r.matrix.rows);
    for (const resident_stage *stage = plan.stages; stage < plan.stages + plan.count; stage++) {
        for (int64_t first = 0; first < batch; first += stage->wave) {
            const resident_job job = {reduction_slice(&r, first, MIN(stage->wave, batch - first)),
                                      stage->shape, mail};
            if (stage->shape.kind == IN_GRID)
                TRY(gpu_clear(q, mail, (size_t)method->mail_bytes(&job.r.matrix, stage->shape.blocks)));
            TRY(stage->tiles->launch(q, &job));
        }
        r = reduction_after(&r, stage->shape.steps);
    }
    return ORTHON_OK;
}

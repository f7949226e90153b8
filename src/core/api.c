/* The public calls. Each goes one way: validate, choose a route, size the workspace, run. */
#include <stdatomic.h>

#include "core/call.h"
#include "core/pool.h"
#include "core/route.h"
#include "core/status.h"
#include "core/validate.h"
#include "core/view.h"
#include "gpu/runtime.h"

static const orthon_context default_context;
static atomic_int process_thread_cap;

static orthon_status default_thread_cap(int *cap)
{
    *cap = process_thread_cap;
    return *cap > 0 ? ORTHON_OK : pool_default_cap(cap);
}

static orthon_status open_queue(const orthon_context *context, int64_t device, queue *q)
{
    TRY(validate_context(context));
    *q = (queue){.device = device, .stream = context->stream, .thread_cap = context->threads};
    if (q->thread_cap == 0)
        TRY(default_thread_cap(&q->thread_cap));
    return device == ORTHON_HOST ? ORTHON_OK : gpu_describe(device, &q->gpu);
}

static bool has_results(const problem *p)
{
    const orthon_view info = problem_info_view(p);
    if (p->kind >= SYSTEM)
        return p->a.batch > 0;
    return !view_is_empty(&p->left) || !view_is_empty(&p->values) || !view_is_empty(&p->right) ||
           !view_is_empty(&info);
}

static size_t arena_bytes(const route *r, const queue *q, const problem *p)
{
    return r->workspace && p->a.batch > 0 ? r->workspace(q, p) : 0;
}

static orthon_status choose_route(const orthon_context *context, const queue *q, const problem *p,
                                  const route **r)
{
    const char *name = NULL;
    TRY(route_required(context, p, &name));
    return route_choose(q, p, name, r);
}

static orthon_status run(const orthon_context *context, const route *r, const queue *q, const problem *p)
{
    if (r->waits && gpu_is_capturing(q))
        return FAIL(ORTHON_CANNOT_CAPTURE,
                    "stream is capturing a CUDA graph, but route \"%s\", which a gets, waits for the GPU",
                    r->name);
    workspace w;
    TRY(workspace_acquire(context, q, arena_bytes(r, q, p), &w));
    const orthon_status status = r->run(q, p, &w.scratch);
    workspace_release(context, q, &w);
    return status;
}

/* For a problem that has been validated. */
static orthon_status choose_and_run(const orthon_context *context, const queue *q, const problem *p)
{
    const route *r = NULL;
    TRY(choose_route(context, q, p, &r));
    if (!has_results(p))
        return ORTHON_OK;
    if (q->device == ORTHON_HOST)
        return run(context, r, q, p);

    int64_t previous = 0;
    TRY(gpu_enter(q->device, &previous));
    const orthon_status status = run(context, r, q, p);
    gpu_leave(q->device, previous);
    return status;
}

static orthon_status decompose(const orthon_context *context, orthon_operation operation,
                               orthon_triangle triangle, arrays given)
{
    context = context ? context : &default_context;
    problem p;
    queue q;
    TRY(validate_triangle(triangle));
    TRY(validate_input(operation, given.a, &p));
    TRY(validate_arrays(&given, context, &p));
    TRY(open_queue(context, p.a.device, &q));
    if (q.device != ORTHON_HOST)
        TRY(validate_residence(&p, context));
    problem_normalize(&p, triangle);
    if (context->last_stage != ORTHON_STAGE_ALL)
        p.last_stage = (int)context->last_stage;
    return choose_and_run(context, &q, &p);
}

orthon_status call_task(const orthon_context *context, orthon_operation operation, task_arguments given)
{
    context = context ? context : &default_context;
    task t;
    queue q;
    TRY(task_accept(operation, &given, context, &t));
    TRY(open_queue(context, t.p.a.device, &q));
    if (q.device != ORTHON_HOST)
        TRY(task_check_residence(&t, context));
    task_normalize(&t, &given);
    return choose_and_run(context, &q, &t.p);
}

static bool is_square(const orthon_view *view)
{
    return view->rows == view->columns;
}

orthon_status orthon_eigh(const orthon_context *context, const orthon_view *a, orthon_triangle triangle,
                          const orthon_view *values, const orthon_view *vectors, int32_t *info)
{
    const orthon_operation operation = vectors ? ORTHON_EIGH : ORTHON_EIGVALSH;
    return decompose(context, operation, triangle, (arrays){a, vectors, values, NULL, info});
}

orthon_status orthon_svd(const orthon_context *context, const orthon_view *a, const orthon_view *u,
                         const orthon_view *values, const orthon_view *vh, int32_t *info)
{
    if (!u != !vh)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s is NULL: pass both u and vh, or neither", u ? "vh" : "u");
    orthon_operation operation = ORTHON_SVDVALS;
    if (u)
        operation = is_square(u) && is_square(vh) ? ORTHON_SVD_FULL : ORTHON_SVD_THIN;
    return decompose(context, operation, ORTHON_LOWER, (arrays){a, u, values, vh, info});
}

orthon_status orthon_qr(const orthon_context *context, const orthon_view *a, const orthon_view *q,
                        const orthon_view *r, int32_t *info)
{
    const orthon_operation operation = !q             ? ORTHON_QR_R
                                       : is_square(q) ? ORTHON_QR_COMPLETE
                                                      : ORTHON_QR_REDUCED;
    return decompose(context, operation, ORTHON_LOWER, (arrays){a, q, NULL, r, info});
}

orthon_status orthon_explain_solve(const orthon_context *context, orthon_operation operation,
                                   const orthon_view *a, int64_t right_hand_sides, orthon_plan *plan)
{
    context = context ? context : &default_context;
    if (!plan)
        return FAIL(ORTHON_BAD_ARGUMENT, "plan is NULL");
    task t;
    queue q;
    problem *p = &t.p;
    TRY(poses_task(operation) ? task_pose(operation, a, right_hand_sides, &t)
                              : validate_input(operation, a, p));
    TRY(open_queue(context, p->a.device, &q));
    problem_normalize(p, ORTHON_LOWER);

    const route *r = NULL;
    TRY(choose_route(context, &q, p, &r));
    plan->route = r->name;
    plan->workspace_bytes = workspace_bytes(arena_bytes(r, &q, p));
    plan->waits = r->waits;
    route_explain(&q, p, r, context, plan->reason, sizeof plan->reason);
    return ORTHON_OK;
}

orthon_status orthon_explain(const orthon_context *context, orthon_operation operation, const orthon_view *a,
                             orthon_plan *plan)
{
    return orthon_explain_solve(context, operation, a, 1, plan);
}

void orthon_set_threads(int threads)
{
    process_thread_cap = threads;
}

int orthon_threads(void)
{
    int cap = 0;
    return default_thread_cap(&cap) == ORTHON_OK ? pool_threads(cap) : 1;
}

int orthon_gpu_count(void)
{
    return gpu_count();
}

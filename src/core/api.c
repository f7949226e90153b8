/* The public calls. Each goes one way: validate, choose a route, size the workspace, run. */
#include "core/call.h"
#include "core/partial.h"
#include "core/rounds.h"
#include "core/settings.h"
#include "core/status.h"
#include "core/validate.h"
#include "core/view.h"
#include "gpu/runtime.h"

static const orthon_context default_context;

static orthon_status open_queue(const orthon_context *context, int64_t device, queue *q)
{
    TRY(validate_context(context));
    *q = (queue){.device = device, .stream = context->stream};
    TRY(apply_settings(context, q));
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

static orthon_status run_on_gpu(const orthon_context *context, choice c, const queue *q, const problem *p)
{
    if (c.by->waits && gpu_is_capturing(q))
        return FAIL(ORTHON_CANNOT_CAPTURE,
                    "stream is capturing a CUDA graph, but route \"%s\", which a gets, waits for the GPU",
                    c.by->name);
    return run_in_rounds(context, c, q, p);
}

/* For host arrays whose GPU has failed, or is full or gone. */
static orthon_status choose_cpu_instead(queue q, const problem *p, choice *c)
{
    q.placement = ORTHON_CPU_ONLY;
    return choose_timed(&q, p, nullptr, c);
}

/* For a problem that has been validated. */
static orthon_status choose_and_run(const orthon_context *context, const queue *q, const problem *p)
{
    requirement required;
    choice c;
    TRY(route_required(context, p, &required));
    TRY(choose_timed(q, p, required.name, &c));
    if (!has_results(p))
        return ORTHON_OK;
    if (q->device == ORTHON_HOST) {
        const orthon_status status = run_in_rounds(context, c, q, p);
        const bool has_lost_gpu = c.by->predict && status != ORTHON_OK && status != ORTHON_CANCELLED;
        if (!has_lost_gpu || required.name)
            return status;
        TRY(choose_cpu_instead(*q, p, &c));
        return run_in_rounds(context, c, q, p);
    }
    int64_t previous = 0;
    TRY(gpu_enter(q->device, &previous));
    const orthon_status status = run_on_gpu(context, c, q, p);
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
    TRY(validate_input(whole_operation(operation), given.a, &p));
    if (is_partial_operation(operation) && given.values)
        TRY(narrow_problem(&p, given.first, given.values->rows));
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
    return decompose(context, operation, triangle, (arrays){a, vectors, values, nullptr, info, 0});
}

orthon_status orthon_partial_eigh(const orthon_context *context, const orthon_view *a,
                                  orthon_triangle triangle, int64_t first, const orthon_view *values,
                                  const orthon_view *vectors, int32_t *info)
{
    const orthon_operation operation = vectors ? ORTHON_PARTIAL_EIGH : ORTHON_PARTIAL_EIGVALSH;
    return decompose(context, operation, triangle, (arrays){a, vectors, values, nullptr, info, first});
}

static orthon_status check_both_or_neither(const orthon_view *u, const orthon_view *vh)
{
    return !u == !vh
               ? ORTHON_OK
               : FAIL(ORTHON_BAD_ARGUMENT, "%s is NULL: pass both u and vh, or neither", u ? "vh" : "u");
}

orthon_status orthon_partial_svd(const orthon_context *context, const orthon_view *a, const orthon_view *u,
                                 const orthon_view *values, const orthon_view *vh, int32_t *info)
{
    TRY(check_both_or_neither(u, vh));
    const orthon_operation operation = u ? ORTHON_PARTIAL_SVD : ORTHON_PARTIAL_SVDVALS;
    return decompose(context, operation, ORTHON_LOWER, (arrays){a, u, values, vh, info, 0});
}

orthon_status orthon_svd(const orthon_context *context, const orthon_view *a, const orthon_view *u,
                         const orthon_view *values, const orthon_view *vh, int32_t *info)
{
    TRY(check_both_or_neither(u, vh));
    orthon_operation operation = ORTHON_SVDVALS;
    if (u)
        operation = is_square(u) && is_square(vh) ? ORTHON_SVD_FULL : ORTHON_SVD_THIN;
    return decompose(context, operation, ORTHON_LOWER, (arrays){a, u, values, vh, info, 0});
}

orthon_status orthon_qr(const orthon_context *context, const orthon_view *a, const orthon_view *q,
                        const orthon_view *r, int32_t *info)
{
    const orthon_operation operation = !q             ? ORTHON_QR_R
                                       : is_square(q) ? ORTHON_QR_COMPLETE
                                                      : ORTHON_QR_REDUCED;
    return decompose(context, operation, ORTHON_LOWER, (arrays){a, q, nullptr, r, info, 0});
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
                              : validate_input(whole_operation(operation), a, p));
    if (is_partial_operation(operation))
        TRY(narrow_problem(p, 0, right_hand_sides));
    TRY(open_queue(context, p->a.device, &q));
    problem_normalize(p, ORTHON_LOWER);

    requirement required;
    choice c;
    TRY(route_required(context, p, &required));
    TRY(choose_timed(&q, p, required.name, &c));
    plan->route = c.by->name;
    plan->waits = c.by->waits;
    const problem whole = is_partial(p) ? whole_problem(p) : *p;
    explain_choice(&q, is_partial(p) ? &whole : p, c, required.why, plan);
    if (c.by->predict && !required.name)
        TRY(choose_cpu_instead(q, p, &c));
    plan->workspace_bytes = workspace_bytes(rounds_bytes(c, &q, p));
    return ORTHON_OK;
}

orthon_status orthon_explain(const orthon_context *context, orthon_operation operation, const orthon_view *a,
                             orthon_plan *plan)
{
    return orthon_explain_solve(context, operation, a, 1, plan);
}

int orthon_gpu_count(void)
{
    return gpu_count();
}

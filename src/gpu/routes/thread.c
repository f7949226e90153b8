/* The route `thread`: a GPU thread for each matrix. The SVD also takes skinny ones whose R is that small. */
#include "gpu/routes/qr_first.h"

static bool needs_qr(const problem *p)
{
    return p->kind == SVD && p->a.rows > THREAD_LIMIT;
}

static const char *refusal(const queue *q, const problem *p)
{
    if (p->kind != SVD)
        return MAX(p->a.rows, p->a.columns) > THREAD_LIMIT ? "it takes at most 4 rows and 4 columns"
                                                           : nullptr;
    if (p->a.columns > THREAD_LIMIT)
        return "the shorter side must be at most 4";
    return needs_qr(p) ? qr_first_refusal(q, p) : nullptr;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return needs_qr(p) ? qr_first_workspace(q, p) : 0;
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[][CLASS_COUNT * TYPE_COUNT] = {[EIGH] = {EACH_THREAD_CLASS(thread_eigh)},
                                                                    [SVD] = {EACH_THREAD_CLASS(thread_svd)},
                                                                    [QR] = {EACH_THREAD_CLASS(thread_qr)}};
    const int64_t size = needs_qr(p) ? p->a.columns : MAX(p->a.rows, p->a.columns);
    launcher *solve = launchers[p->kind][MAX(size - 2, 0) * TYPE_COUNT + p->a.type];
    return needs_qr(p) ? qr_first_run(q, p, scratch, solve) : solve(q, p);
}

const route thread_route = {
    .name = "thread",
    .method = "A GPU thread for each matrix: reflectors for QR, and Jacobi rotations for eigh and the SVD, "
              "which takes a skinny matrix through QR first",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

/* The route `thread`: a GPU thread for each matrix. */
#include "core/route.h"
#include "gpu/launchers.h"

static const char *refusal(const queue *q, const problem *p)
{
    (void)q;
    return MAX(p->a.rows, p->a.columns) > THREAD_LIMIT ? "it takes at most 4 rows and 4 columns" : NULL;
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[][TYPE_COUNT] = {
        [EIGH] = {EACH_TYPE(thread_eigh)}, [SVD] = {EACH_TYPE(thread_svd)}, [QR] = {EACH_TYPE(thread_qr)}};
    (void)scratch;
    return launchers[p->kind][p->a.type](q, p);
}

const route thread_route = {
    .name = "thread",
    .method = "A GPU thread for each matrix: Jacobi rotations for eigh and the SVD, reflectors for QR",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};

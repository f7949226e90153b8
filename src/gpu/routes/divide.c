/* The route `divide`: eigh and the SVD of small and skinny matrices by divide and conquer within a warp. */
#include "gpu/routes/qr_first.h"

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[][CLASS_COUNT * TYPE_COUNT] = {[EIGH] = {EACH_CLASS(divide_eigh)},
                                                                    [SVD] = {EACH_CLASS(divide_svd)}};
    return qr_first_run(q, p, scratch, launcher_for(launchers[p->kind], p->a.columns, p->a.type));
}

const route divide_route = {
    .name = "divide",
    .method =
        "Reduction to a band on the GPU, after QR unless the matrix is square, then divide and conquer, "
        "or bisection for the values alone",
    .decompositions = 1U << EIGH | 1U << SVD,
    .arrays = ON_GPU,
    .refusal = qr_first_refusal,
    .workspace = qr_first_workspace,
    .run = run,
};

/* The route `golub_kahan`: the SVD of small and skinny matrices by the implicit QR iteration. */
#include "gpu/routes/qr_first.h"

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[] = {EACH_CLASS(golub_kahan)};
    return qr_first_run(q, p, scratch, launcher_for(launchers, p->a.columns, p->a.type));
}

const route golub_kahan_route = {
    .name = "golub_kahan",
    .method = "Bidiagonalization on the GPU, after QR unless the matrix is square, then implicit QR, or "
              "bisection for the values alone",
    .decompositions = 1U << SVD,
    .arrays = ON_GPU,
    .refusal = qr_first_refusal,
    .workspace = qr_first_workspace,
    .run = run,
};

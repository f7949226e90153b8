/* The route `cyclic`: QR of matrices that fit in a block's registers. */
#include "core/route.h"
#include "gpu/qr_launchers.h"

static const char *refusal(const queue *q, const problem *p)
{
    static fit_test *const fits[] = {EACH_TYPE(cyclic_qr_fits)};
    if (MIN(p->a.rows, p->a.columns) < 1)
        return "each side must be at least 1";
    return fits[p->a.type](q, p) ? nullptr : "the matrix must fit in a block's registers and shared memory";
}

static orthon_status run(const queue *q, const problem *p, arena *)
{
    static launcher *const launchers[] = {EACH_TYPE(cyclic_qr)};
    return launchers[p->a.type](q, p);
}

const route cyclic_route = {
    .name = "cyclic",
    .method = "Householder reflectors on the GPU, with the matrix dealt round a block's registers",
    .decompositions = 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};

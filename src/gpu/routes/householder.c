/* The route `householder`: QR of small matrices in registers, and of skinny ones in shared memory. */
#include "core/route.h"
#include "gpu/launchers.h"

static bool fits_registers(const problem *p)
{
    return MAX(p->a.rows, p->a.columns) <= TEAM_LIMIT;
}

static const char *refusal(const queue *q, const problem *p)
{
    static shared_need *const needs[] = {EACH_TYPE(skinny_qr_bytes)};
    if (MIN(p->a.rows, p->a.columns) > TEAM_LIMIT)
        return "the shorter side must be at most 32";
    if (!fits_registers(p) && needs[p->a.type](p) > q->gpu.shared_bytes)
        return "the matrix must fit in a block's shared memory";
    return NULL;
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const in_registers[] = {EACH_CLASS(register_qr)};
    static launcher *const in_shared_memory[] = {EACH_TYPE(skinny_qr)};
    (void)scratch;
    return fits_registers(p) ? launcher_for(in_registers, p->a.rows, p->a.type)(q, p)
                             : in_shared_memory[p->a.type](q, p);
}

const route householder_route = {
    .name = "householder",
    .method = "Householder reflectors on the GPU, with the matrix on the chip",
    .decompositions = 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};

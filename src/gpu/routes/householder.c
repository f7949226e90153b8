/* The route `householder`: QR of small and of narrow matrices in registers, and of other skinny ones in
 * shared memory. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/narrow_launchers.h"

static bool fits_registers(const problem *p)
{
    return MAX(p->a.rows, p->a.columns) <= TEAM_LIMIT;
}

/* Smaller ones have too few rows to share out. */
static bool is_narrow(const problem *p)
{
    enum { LEAST_BYTES = 512 };
    const bool is_small = p->a.rows * p->a.columns * element_bytes(p->a.type) < LEAST_BYTES;
    return p->a.columns >= 1 && p->a.columns <= NARROW_COLUMNS && p->a.rows <= NARROW_ROWS &&
           p->right.rows == p->a.columns && p->left.columns <= p->a.columns &&
           !(is_small && fits_registers(p));
}

static const char *refusal(const queue *q, const problem *p)
{
    static shared_need *const needs[] = {EACH_TYPE(skinny_qr_bytes)};
    if (MIN(p->a.rows, p->a.columns) > TEAM_LIMIT)
        return "the shorter side must be at most 32";
    if (!fits_registers(p) && needs[p->a.type](p) > q->gpu.shared_bytes)
        return "the matrix must fit in a block's shared memory";
    return nullptr;
}

static orthon_status run(const queue *q, const problem *p, arena *)
{
    static launcher *const in_registers[] = {EACH_CLASS(register_qr)};
    static launcher *const in_shared_memory[] = {EACH_TYPE(skinny_qr)};
    static launcher *const by_rows[] = {EACH_TYPE(narrow_qr)};
    if (is_narrow(p))
        return by_rows[p->a.type](q, p);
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

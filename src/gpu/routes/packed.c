/* The route `packed`: eigh and the SVD of matrices that fit in shared memory, in one kernel. An SVD that
 * is not square goes through QR first, as in `bidiag`. */
#include "core/route.h"
#include "gpu/drivers/chunks.h"
#include "gpu/packed_launchers.h"
#include "gpu/routes/bidiag.h"

enum { MAX_COLUMNS = 256 };

static bool is_square(const problem *p)
{
    return p->a.rows == p->a.columns;
}

static const char *refusal(const queue *q, const problem *p)
{
    static shared_need *const bytes[][TYPE_COUNT] = {[EIGH] = {EACH_TYPE(packed_eigh_bytes)},
                                                     [SVD] = {EACH_TYPE(packed_svd_bytes)}};
    if (p->a.columns <= TEAM_LIMIT || p->a.columns > MAX_COLUMNS || p->a.rows > 1 << 30)
        return "the shorter side must be 33 to 256, and the longer at most 2^30";
    if (bytes[p->kind][p->a.type](p) > q->gpu.shared_bytes)
        return "a square of the shorter side does not fit in shared memory";
    return is_square(p) ? nullptr : gpu_products_obstacle();
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    return svd_chunk_bytes(q, nullptr, p);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    return solve_svd_chunk(q, nullptr, p, scratch);
}

static const chunk_solver tall_solver = {svd_matrix_bytes, chunk_bytes, solve_chunk, 0};

static size_t workspace_size(const queue *q, const problem *p)
{
    return is_square(p) ? 0 : chunks_workspace(&tall_solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[][TYPE_COUNT] = {[EIGH] = {EACH_TYPE(packed_eigh)},
                                                      [SVD] = {EACH_TYPE(packed_svd)}};
    return is_square(p) ? launchers[p->kind][p->a.type](q, p) : solve_chunks(&tall_solver, q, p, *scratch);
}

const route packed_route = {
    .name = "packed",
    .method = "Reduction to a band in the GPU's shared memory, after a QR unless the matrix is square, then "
              "divide and conquer, or bisection for the values alone",
    .decompositions = 1U << EIGH | 1U << SVD,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

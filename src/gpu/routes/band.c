/* The route `band`: eigh and the SVD as in `tridiag` and `bidiag`, but with the reduction in two stages.
 * Products make a wide band, and a chase narrows it. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/bidiagonal_launchers.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/dense_to_band.h"
#include "gpu/products.h"
#include "gpu/routes/bidiag.h"

/* The chase leaves much of the GPU idle, which a second chunk fills. */
enum { MAX_OVERLAPPED_ROWS = 8192 };

static const band_method of_eigh = {
    {EACH_TYPE(load_triangle)}, hermitian_to_band_bytes, hermitian_to_band, true};
static const band_method of_svd = {{EACH_TYPE(load_square)}, general_to_band_bytes, general_to_band, true};

static const char *refusal(const queue *, const problem *p)
{
    if (p->a.columns <= TEAM_LIMIT || p->a.columns > MAX_BAND_ROWS || p->a.rows > 1 << 30)
        return "the shorter side must be 33 to 131072, and the longer at most 2^30";
    return gpu_products_obstacle();
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    return p->kind == SVD ? svd_chunk_bytes(q, &of_svd, p) : through_band_bytes(q, &of_eigh, p);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    return p->kind == SVD ? solve_svd_chunk(q, &of_svd, p, scratch)
                          : solve_through_band(q, &of_eigh, p, scratch);
}

static const chunk_solver solver = {svd_matrix_bytes, chunk_bytes, solve_chunk, MAX_OVERLAPPED_ROWS};

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

const route band_route = {
    .name = "band",
    .method =
        "Reduction to a band by products and a bulge chase, after a QR unless the matrix is square, then "
        "divide and conquer, or multisection for the values alone",
    .decompositions = 1U << EIGH | 1U << SVD,
    .arrays = ON_GPU,
    .narrows_from = 1,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

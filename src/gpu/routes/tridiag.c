/* The route `tridiag`: eigh of matrices past a warp's size, A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/through_band.h"
#include "gpu/drivers/tridiagonalize.h"
#include "gpu/products.h"

/* For larger matrices, overlapping chunks is not worth a second workspace. */
enum { MAX_OVERLAPPED_ROWS = 1024 };

static const band_method method = {{EACH_TYPE(load_triangle)}, tridiagonalize_bytes, tridiagonalize, false};

static const char *refusal(const queue *q, const problem *p)
{
    if (p->a.rows <= TEAM_LIMIT || p->a.rows > MAX_BAND_ROWS)
        return "it takes 33 to 131072 rows";
    return p->wants_vectors || tridiagonalize_needs_products(q, p->a.type, p->a.rows)
               ? gpu_products_obstacle()
               : nullptr;
}

static int64_t matrix_bytes(const problem *p)
{
    return p->a.rows * p->a.rows * element_bytes(p->a.type);
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    return through_band_bytes(q, &method, p);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    return solve_through_band(q, &method, p, scratch);
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, MAX_OVERLAPPED_ROWS};

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

const route tridiag_route = {
    .name = "tridiag",
    .method =
        "Tridiagonalization by teams of the GPU's blocks, then divide and conquer, or multisection for the "
        "values alone",
    .decompositions = 1U << EIGH,
    .arrays = ON_GPU,
    .narrows_from = 1,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

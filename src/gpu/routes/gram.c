/* The route `gram`: the SVD in single precision, from eigh in double.
 *     Aᴴ A = V Σ² Vᴴ,   A V = U R.
 * Squaring loses half the digits, and double precision has twice as many. R is Σ to within single precision's
 * rounding of A, and QR makes U orthonormal at any rank. The squares of all floats are in range, and a NaN or
 * an infinity reaches all results by itself. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/gemm.h"
#include "gpu/drivers/part.h"
#include "gpu/stage_launchers.h"

/* Up to here, the roundings in the Gram matrix stay within single precision even if they all add up. */
enum { MAX_COLUMNS = 16384 };

typedef struct {
    orthon_view a, b;    /* A and A V, in double precision */
    orthon_view squares; /* these and V descend */
    orthon_view gram, v;
    void *products;
    part eigh, qr;
    size_t bytes;
} memory;

static orthon_view with_rows_reversed(orthon_view view)
{
    if (view.data)
        view = view_block(view, view.rows - 1, 0, view.rows, view.columns);
    view.row_stride = -view.row_stride;
    return view;
}

static memory carve(const queue *q, const problem *p, arena scratch)
{
    const orthon_view *a = &p->a;
    const int64_t n = a->columns;
    const int64_t k = p->right.rows; /* pairs of vectors */
    const int64_t wide = a->type == ORTHON_FLOAT32 ? ORTHON_FLOAT64 : ORTHON_COMPLEX128;
    memory m = {.squares = arena_take_matrices(&scratch, ORTHON_FLOAT64, q->device, a->batch, n, 1)};
    if (p->wants_vectors) {
        const orthon_view turned = view_transposed(p->right);
        m.v = take_like(&scratch, &turned, wide, n, k);

        /* A V is factored where U goes. */
        arena last = scratch;
        orthon_view b = p->left.data ? p->left : *a;
        b.columns = k;
        m.qr.p = problem_for(ORTHON_QR_REDUCED, &b);
        m.qr.p.left = p->left;
        m.qr.p.right = arena_take_matrices(&last, a->type, q->device, a->batch, k, k);
        m.bytes = plan_part(q, &m.qr, last);
    }
    m.a = take_like(&scratch, a, wide, a->rows, n);
    m.products = gemm_take(&scratch);
    if (p->wants_vectors) {
        arena later = scratch;
        m.b = take_like(&later, &p->left, wide, a->rows, k);
        m.bytes = MAX(m.bytes, later.used);
    }

    m.gram = take_like(&scratch, a, wide, n, n);
    m.eigh.p = problem_for(p->wants_vectors ? ORTHON_EIGH : ORTHON_EIGVALSH, &m.gram);
    m.eigh.p.values = with_rows_reversed(m.squares);
    if (p->wants_vectors)
        m.eigh.p.left = view_transposed(with_rows_reversed(view_transposed(m.v)));
    m.eigh.p.skipped = p->wants_vectors ? (int)(n - k) : 0;
    m.eigh.p.info = p->info;
    const size_t solving = plan_part(q, &m.eigh, scratch);
    m.bytes = MAX(m.bytes, solving);
    return m;
}

static int64_t matrix_bytes(const problem *p)
{
    return 2 * p->a.rows * ROUND_UP(p->a.columns, PITCH_ELEMENTS) * element_bytes(p->a.type);
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    return carve(q, p, (arena){nullptr, 0, 0}).bytes;
}

static const char *refusal(const queue *, const problem *p)
{
    if (real_type(p->a.type) != ORTHON_FLOAT32)
        return "it takes single precision";
    if (p->a.columns < 1 || p->a.columns > MAX_COLUMNS || p->a.rows > 1 << 30)
        return "the shorter side must be 1 to 16384, and the longer at most 2^30";
    return gpu_products_obstacle();
}

static orthon_status convert(const queue *q, const problem *p, conversion_job job)
{
    return (p->a.type == ORTHON_FLOAT32 ? convert_precision_f32 : convert_precision_c64)(q, &job);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    const memory m = carve(q, p, scratch);
    TRY(convert(q, p, (conversion_job){WIDEN, m.a, p->a, m.squares}));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    TRY(gemm(q, m.gram, SET_TO, adjoint_of(m.a), plain(m.a), m.products));
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_OK;

    TRY(run_part(q, m.eigh));
    TRY(convert(q, p, (conversion_job){TAKE_ROOTS, p->values, m.squares, m.squares}));
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;

    TRY(gemm(q, m.b, SET_TO, plain(m.a), plain(m.v), m.products));
    TRY(convert(q, p, (conversion_job){NARROW_SCALED, m.qr.p.a, m.b, m.squares}));
    TRY(run_part(q, m.qr));
    if (stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    return convert(q, p, (conversion_job){NARROW_CONJUGATE, p->right, view_transposed(m.v), m.squares});
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, 0};

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

const route gram_route = {
    .name = "gram",
    .method = "eigh of the Gram matrix in double precision on the GPU, then QR for the other factor",
    .decompositions = 1U << SVD,
    .arrays = ON_GPU,
    .uses_float64 = true,
    .narrows_from = 1,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

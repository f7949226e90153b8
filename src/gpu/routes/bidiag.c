/* The route `bidiag`: the SVD of any shape. A square matrix is A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y. A
 * tall one goes through QR first: A = Q R, R = W Σ Vᴴ, U = Q W. */
#include "gpu/routes/bidiag.h"

#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/bidiagonalize.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/gemm.h"
#include "gpu/drivers/part.h"
#include "gpu/routes/blocked.h"
#include "gpu/routes/qr_first.h"

/* For larger matrices, overlapping chunks is not worth a second workspace. */
enum { MAX_OVERLAPPED_ROWS = 1024 };

static const band_method in_one_stage = {{EACH_TYPE(load_square)}, bidiagonalize_bytes, bidiagonalize, false};

/* The QR, the square's SVD and U take the arena in turn. Q is formed and then
 * multiplied. The route `blocked` keeps its reflectors instead, and applies them to W. */
typedef struct {
    part qr;
    bool keeps_reflectors;
    blocked_memory blocked;
    problem square;
    orthon_view q, u; /* the copy of Q that is multiplied, and the product unless U suits that */
    void *products;
    arena rest;
    size_t bytes;
} memory;

static bool is_tall(const problem *p)
{
    return p->a.rows > p->a.columns;
}

/* The same method has one kernel for such squares, which needs no workspace. */
static bool fits_warp(const problem *p)
{
    return p->a.columns <= TEAM_LIMIT;
}

/* Then U and Vh have no room for Q and R. */
static bool is_narrow(const problem *p)
{
    return p->wants_vectors && p->left.columns < p->a.columns;
}

static orthon_view take_squares(arena *scratch, const orthon_view *a)
{
    return view_transposed(
        arena_take_matrices(scratch, a->type, a->device, a->batch, a->columns, a->columns));
}

/* The route for the squares if that is one kernel, or null. */
static const route *single_kernel(const band_method *method, const problem *p)
{
    return fits_warp(p) ? &divide_route : method ? nullptr : &packed_route;
}

/* Beside the workspace of its square, those of a nearly square matrix would pass the bound. */
static bool has_room_for_reflectors(const band_method *method, const problem *p)
{
    return single_kernel(method, p) || p->a.rows >= 2 * p->a.columns;
}

/* Returns the arena past what the step from W to U takes. */
static arena carve_for_u(const queue *q, const problem *p, memory *m)
{
    const orthon_view *a = &p->a;
    if (m->keeps_reflectors) {
        queue varied = *q;
        varied.parameters = m->qr.by->parameters;
        m->blocked = carve_blocked(&varied, &m->qr.p, m->rest);
        m->bytes = qr_bytes(&m->blocked.qr);
        m->rest = m->blocked.qr.between;
        return (arena){m->rest.memory, m->rest.size, forming_bytes(&m->blocked.qr)};
    }
    arena last = m->rest;
    if (!fits_warp(p)) {
        m->products = gemm_take(&last);
        m->q = is_narrow(p) ? m->qr.p.left : take_like(&last, &p->left, a->type, a->rows, a->columns);
        m->u = take_like(&last, &p->left, a->type, a->rows, p->right.rows);
    }
    return last;
}

/* Q goes where U does, and R where Vh does. W lies past all that is in use from its store on. */
static memory carve(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    memory m = {.square = *p, .rest = scratch};
    if (!is_tall(p))
        return m;
    m.qr.p = qr_of(p);
    m.qr.p.right = m.square.a = p->wants_vectors && !is_narrow(p) ? p->right : take_squares(&m.rest, &p->a);
    arena past_q = m.rest;
    if (is_narrow(p))
        m.qr.p.left = take_like(&past_q, &p->left, p->a.type, p->a.rows, p->a.columns);
    m.bytes = plan_part(q, &m.qr, past_q);
    if (!p->wants_vectors)
        return m;
    m.keeps_reflectors = m.qr.by && m.qr.by->run == blocked_route.run && has_room_for_reflectors(method, p);
    if (m.keeps_reflectors)
        m.qr.p.left = p->left;
    else
        m.rest = past_q;

    arena last = carve_for_u(q, p, &m);
    if (!single_kernel(method, p)) {
        const size_t storing = m.rest.used + through_band_last_bytes(q, method, &m.square);
        last.used = MAX(last.used, storing);
    }
    m.square.left = take_squares(&last, &p->a);
    m.square.left.columns = p->right.rows;
    m.bytes = MAX(m.bytes, last.used);
    return m;
}

int64_t svd_matrix_bytes(const problem *p)
{
    return p->a.rows * ROUND_UP(MAX(p->a.columns, p->left.columns), PITCH_ELEMENTS) *
           element_bytes(p->a.type);
}

size_t svd_chunk_bytes(const queue *q, const band_method *method, const problem *p)
{
    const memory m = carve(q, method, p, (arena){nullptr, 0, 0});
    const size_t solving = single_kernel(method, p) ? 0 : through_band_bytes(q, method, &m.square);
    return MAX(m.bytes, m.rest.used + solving);
}

/* For views that are laid out alike. The kernel goes along rows. */
static orthon_status copy(const queue *q, orthon_view target, orthon_view source, bool by_columns)
{
    static pair_launcher *const launchers[] = {EACH_TYPE(copy_view)};
    const view_pair turned = {view_transposed(target), view_transposed(source)};
    return launchers[target.type](q, by_columns ? &turned : &(view_pair){target, source});
}

static orthon_status form_u(const queue *q, const problem *p, const memory *m)
{
    static pair_launcher *const multiply[] = {EACH_TYPE(multiply_right)};
    if (m->keeps_reflectors)
        return form_blocked(q, &m->qr.p, &m->blocked, m->square.left);
    if (fits_warp(p))
        return multiply[p->a.type](q, &(view_pair){p->left, m->square.left});
    const orthon_view thin = view_block(p->left, 0, 0, p->a.rows, p->right.rows);
    const bool by_columns = m->q.row_stride == 1;
    if (!is_narrow(p))
        TRY(copy(q, m->q, thin, by_columns));
    const orthon_view u = suits_products(thin) ? thin : m->u;
    TRY(gemm(q, u, SET_TO, plain(m->q), plain(m->square.left), m->products));
    return u.data == thin.data ? ORTHON_OK : copy(q, thin, u, by_columns);
}

orthon_status solve_svd_chunk(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    memory m = carve(q, method, p, scratch);
    m.qr.p.last_stage = p->last_stage == ORTHON_STAGE_LOAD ? ORTHON_STAGE_LOAD : STAGE_STORE;
    if (is_tall(p))
        TRY(m.keeps_reflectors ? factor_blocked(q, &m.qr.p, &m.blocked) : run_part(q, m.qr));
    if (is_tall(p) && stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    const route *single = single_kernel(method, p);
    TRY(single ? single->run(q, &m.square, &m.rest) : solve_through_band(q, method, &m.square, m.rest));
    return is_tall(p) && p->wants_vectors && !stops_before(p, STAGE_STORE) ? form_u(q, p, &m) : ORTHON_OK;
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    return svd_chunk_bytes(q, &in_one_stage, p);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    return solve_svd_chunk(q, &in_one_stage, p, scratch);
}

static const chunk_solver solver = {svd_matrix_bytes, chunk_bytes, solve_chunk, MAX_OVERLAPPED_ROWS};

static const char *refusal(const queue *q, const problem *p)
{
    if (p->a.columns < 1 || p->a.columns > MAX_BAND_ROWS || p->a.rows > 1 << 30)
        return "the shorter side must be 1 to 131072, and the longer at most 2^30";
    const bool needs_products =
        is_tall(p) ||
        (!fits_warp(p) && (p->wants_vectors || bidiagonalize_needs_products(q, p->a.type, p->a.rows)));
    return needs_products ? gpu_products_obstacle() : nullptr;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

const route bidiag_route = {
    .name = "bidiag",
    .method =
        "Bidiagonalization by teams of the GPU's blocks, after a QR unless the matrix is square, then divide "
        "and conquer, or multisection for the values alone",
    .decompositions = 1U << SVD,
    .arrays = ON_GPU,
    .narrows_from = TEAM_LIMIT + 1,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

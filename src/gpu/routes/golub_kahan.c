/* The route `golub_kahan`: the SVD of small and skinny matrices. A square one takes one kernel. A tall one goes
 * through QR first: A = Q R, R = W Σ Vh, U = Q W. Q is formed in U's place, and R and W are workspace. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/launchers.h"

static bool is_tall(const problem *p)
{
    return p->a.rows > p->a.columns;
}

/* The QR that comes first, with no memory for R yet. Its R is n × n, even where its Q is square. */
static problem qr_of(const problem *p)
{
    problem qr = problem_for(ORTHON_QR_R, &p->a);
    qr.wants_vectors = p->wants_vectors;
    qr.left = p->left;
    return qr;
}

static const char *refusal(const queue *q, const problem *p)
{
    if (p->a.columns < 1 || p->a.columns > TEAM_LIMIT)
        return "the shorter side must be 1 to 32";
    const problem qr = qr_of(p);
    return householder_route.refusal(q, &qr);
}

static int64_t square_bytes(const problem *p)
{
    return p->a.columns * p->a.columns * element_bytes(p->a.type);
}

static int64_t chunk_size(const problem *p)
{
    return matrices_in_chunk(p, 2 * square_bytes(p));
}

static orthon_view take_squares(arena *scratch, const problem *p, bool wanted)
{
    const int64_t n = wanted ? p->a.columns : 0;
    void *memory = arena_take(scratch, wanted * chunk_size(p) * square_bytes(p));
    return orthon_row_major(memory, p->a.type, p->a.device, chunk_size(p), n, n);
}

static size_t workspace_size(const queue *q, const problem *p)
{
    (void)q;
    arena counter = {NULL, 0, 0};
    take_squares(&counter, p, is_tall(p));
    take_squares(&counter, p, is_tall(p) && p->wants_vectors);
    return counter.used;
}

static orthon_status solve_square(const queue *q, const problem *p)
{
    static launcher *const launchers[] = {EACH_CLASS(golub_kahan)};
    return launcher_for(launchers, &p->a)(q, p);
}

static orthon_status solve_tall(const queue *q, const problem *p, orthon_view r, orthon_view w)
{
    static pair_launcher *const multiply[] = {EACH_TYPE(multiply_right)};
    problem qr = qr_of(p);
    qr.right = r;
    TRY(householder_route.run(q, &qr, NULL));

    problem square = *p;
    square.a = r;
    square.left = w;
    TRY(solve_square(q, &square));
    if (!p->wants_vectors || stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    return multiply[p->a.type](q, &(view_pair){p->left, w});
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    if (!is_tall(p))
        return solve_square(q, p);
    const orthon_view r = take_squares(scratch, p, true);
    const orthon_view w = take_squares(scratch, p, p->wants_vectors);
    for (int64_t first = 0; first < p->a.batch; first += r.batch) {
        const int64_t count = MIN(r.batch, p->a.batch - first);
        const problem chunk = problem_slice(p, first, count);
        TRY(solve_tall(q, &chunk, view_slice(r, 0, count), view_slice(w, 0, count)));
    }
    return ORTHON_OK;
}

const route golub_kahan_route = {
    .name = "golub_kahan",
    .method = "Bidiagonalization on the GPU, after QR unless the matrix is square, then implicit QR, or "
              "bisection for the values alone",
    .decompositions = 1U << SVD,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

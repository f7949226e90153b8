#include "gpu/routes/qr_first.h"

#include "core/view.h"

static bool is_tall(const problem *p)
{
    return p->a.rows > p->a.columns;
}

problem qr_of(const problem *p)
{
    problem qr = problem_for(ORTHON_QR_R, &p->a);
    qr.wants_vectors = p->wants_vectors;
    qr.left = p->left;
    return qr;
}

const char *qr_first_refusal(const queue *q, const problem *p)
{
    if (p->a.columns < 1 || p->a.columns > TEAM_LIMIT)
        return "the shorter side must be 1 to 32";
    if (!is_tall(p))
        return nullptr;
    const problem qr = qr_of(p);
    return householder_route.refusal(q, &qr);
}

/* An n × n matrix for each of a chunk, or an empty view. */
static orthon_view take_squares(arena *scratch, const problem *p, bool wanted)
{
    const int64_t n = wanted ? p->a.columns : 0;
    const int64_t bytes = p->a.columns * p->a.columns * element_bytes(p->a.type);
    const int64_t chunk = matrices_in_chunk(p, 2 * bytes);
    return orthon_row_major(arena_take(scratch, wanted ? chunk * bytes : 0), p->a.type, p->a.device, chunk, n,
                            n);
}

size_t qr_first_workspace(const queue *, const problem *p)
{
    arena counter = {nullptr, 0, 0};
    take_squares(&counter, p, is_tall(p));
    take_squares(&counter, p, is_tall(p) && p->wants_vectors);
    return counter.used;
}

static orthon_status solve_chunk(const queue *q, const problem *p, orthon_view r, orthon_view w,
                                 launcher *solve_square)
{
    static pair_launcher *const multiply[] = {EACH_TYPE(multiply_right)};
    problem qr = qr_of(p);
    qr.right = r;
    TRY(householder_route.run(q, &qr, nullptr));

    problem square = *p;
    square.a = r;
    square.left = w;
    TRY(solve_square(q, &square));
    if (!p->wants_vectors || stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    return multiply[p->a.type](q, &(view_pair){p->left, w});
}

orthon_status qr_first_run(const queue *q, const problem *p, arena *scratch, launcher *solve_square)
{
    if (!is_tall(p))
        return solve_square(q, p);
    const orthon_view r = take_squares(scratch, p, true);
    const orthon_view w = take_squares(scratch, p, p->wants_vectors);
    for (int64_t first = 0; first < p->a.batch; first += r.batch) {
        const int64_t count = MIN(r.batch, p->a.batch - first);
        const problem chunk = problem_slice(p, first, count);
        TRY(solve_chunk(q, &chunk, view_slice(r, 0, count), view_slice(w, 0, count), solve_square));
    }
    return ORTHON_OK;
}

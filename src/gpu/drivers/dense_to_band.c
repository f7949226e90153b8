/* A step (band_launchers.h) factors a panel by QR's teams, multiplies the rest of the matrix by its
 * reflectors, and makes the next panel. The changes to the rest are collected, and made by one product of a
 * large rank.
 *
 * A general matrix has steps on what is stored and on its adjoint in turn. The panels of the adjoint are rows
 * in memory, so they are factored in a copy. */
#include "gpu/drivers/dense_to_band.h"

#include <math.h>

#include "core/view.h"
#include "gpu/band_launchers.h"
#include "gpu/drivers/gemm.h"
#include "gpu/qr_launchers.h"

/* The largest rank of the deferred changes. The emulator's build has less, so that small matrices reach it.
 */
#ifndef DEFERRED_RANK
#define DEFERRED_RANK 512
#endif

typedef struct {
    orthon_view a;
    bool is_hermitian;
    int64_t width;
    orthon_view changes[2]; /* the matrix is what is stored, less changes[0]ᴴ changes[1] */
    orthon_view copy, sums;
    reflectors panel;
    size_t panel_bytes;
    uint32_t *arrivals; /* follow the panel, so that one call clears both */
    size_t cleared_bytes;
    void *squares, *cores, *parts;
    int64_t part_columns; /* that `parts` has room for, in squares */
    arena room;           /* for products, in the place of those three */
    int64_t deferred;     /* rows of `changes` */
} state;

/* A larger rank makes fewer passes over the matrix, but every step has to allow for it. */
static int64_t rank_for(int64_t rows, int64_t width)
{
    enum { ROWS_PER_RANK = DEFERRED_RANK / 32 };
    return ROUND_UP(MIN(DIVIDE_UP(rows, ROWS_PER_RANK), DEFERRED_RANK), 2 * width);
}

/* Enough groups that their sums are short, and then the number whose blocks spread best. */
static int64_t groups_for(const queue *q, int64_t batch, int64_t terms, int64_t strips, int64_t most)
{
    enum { MOST_GROUPS = 16, LEAST_TERMS = 64, START_IN_TERMS = 64 };
    int64_t best = DIVIDE_UP(terms, short_sum_terms(terms));
    int64_t least_cost = INT64_MAX;
    for (int64_t groups = best; groups <= MIN(MIN(most, MOST_GROUPS), terms / LEAST_TERMS); groups++) {
        const int64_t turns = MAX(DIVIDE_UP(batch * strips * groups, q->gpu.multiprocessors), 2);
        const int64_t cost = turns * (terms / groups + START_IN_TERMS);
        if (cost < least_cost) {
            least_cost = cost;
            best = groups;
        }
    }
    return MIN(best, most);
}

static int64_t team_blocks(const queue *q, const state *s, int64_t tasks)
{
    return MAX(MIN(q->gpu.multiprocessors / s->a.batch, tasks), 1);
}

static orthon_view take_matrices(arena *scratch, const orthon_view *like, int64_t rows, int64_t columns)
{
    return arena_take_matrices(scratch, like->type, like->device, like->batch, rows, columns);
}

static state carve(const queue *q, const orthon_view *a, bool is_hermitian, arena *scratch)
{
    const int64_t n = a->rows;
    const int64_t width = chase_width(q->parameters, a->type);
    const int64_t rank = rank_for(n, width);
    const int64_t batch_bytes = a->batch * element_bytes(a->type);
    state s = {.a = *a, .is_hermitian = is_hermitian, .width = width};
    for (int i = 0; i < 2; i++)
        s.changes[i] = take_matrices(scratch, a, rank, n);
    s.copy = take_matrices(scratch, a, n, is_hermitian ? 0 : width);
    s.sums = take_matrices(scratch, a, rank + 3 * width, width);

    const size_t start = scratch->used;
    s.panel.vectors = take_matrices(scratch, a, n, width);
    s.panel.gammas = take_matrices(scratch, a, width, 1);
    s.panel_bytes = scratch->used - start;
    s.arrivals = arena_take(scratch, a->batch * 4 * DIVIDE_UP(n, width) * (int64_t)sizeof *s.arrivals);
    s.cleared_bytes = scratch->used - start;

    arena in_steps = *scratch;
    s.squares = arena_take(&in_steps, batch_bytes * team_squares(width, team_blocks(q, &s, n)) * WARP * WARP);
    s.cores = arena_take(&in_steps, is_hermitian ? batch_bytes * DIVIDE_UP(n, WARP) * width * width : 0);
    s.part_columns = product_columns(n, rank, width) * groups_for(q, a->batch, n, product_strips(n, rank), n);
    s.parts = arena_take(&in_steps, batch_bytes * s.part_columns * WARP * width);
    s.room = gemm_take_room(scratch, large_gemm_bytes(a, rank));
    scratch->used = MAX(scratch->used, in_steps.used);
    return s;
}

static size_t bytes_for(const queue *q, const orthon_view *matrices, bool is_hermitian)
{
    arena counter = {nullptr, 0, 0};
    carve(q, matrices, is_hermitian, &counter);
    return counter.used;
}

size_t hermitian_to_band_bytes(const queue *q, const orthon_view *matrices)
{
    return bytes_for(q, matrices, true);
}

size_t general_to_band_bytes(const queue *q, const orthon_view *matrices)
{
    return bytes_for(q, matrices, false);
}

/* From (row, column) to the ends. */
static orthon_view rest_of(orthon_view view, int64_t row, int64_t column)
{
    row = MIN(row, view.rows);
    column = MIN(column, view.columns);
    return view_block(view, row, column, view.rows - row, view.columns - column);
}

/* The same, but no wider than a panel. */
static orthon_view panel_at(const state *s, orthon_view view, int64_t row, int64_t column)
{
    view = rest_of(view, row, column);
    view.columns = MIN(view.columns, s->width);
    return view;
}

static orthon_view copy_from(const state *s, int64_t first)
{
    return view_block(s->copy, 0, 0, s->a.rows - first, MIN(s->a.rows - first, s->width));
}

static uint32_t *take_arrivals(state *s)
{
    s->arrivals += s->a.batch;
    return s->arrivals - s->a.batch;
}

static reflectors reflectors_for(const state *s, int64_t rows)
{
    return (reflectors){view_block(s->panel.vectors, 0, 0, rows, s->width), s->panel.gammas};
}

/* A short panel has zeros for the reflectors that it lacks. */
static orthon_status factor_panel(const queue *q, state *s, orthon_view panel)
{
    static team_launcher *const launchers[] = {EACH_TYPE(factor_in_teams)};
    const int64_t groups =
        MIN(DIVIDE_UP(panel.rows, LEAST_GROUP_ROWS), (int64_t)sqrt((double)panel.rows / 16) + 1);
    const team_job job = {.a = panel,
                          .q = reflectors_for(s, panel.rows),
                          .squares = s->squares,
                          .arrivals = take_arrivals(s),
                          .keeps = true,
                          .count = (int)MIN(panel.rows, panel.columns),
                          .blocks = (int)team_blocks(q, s, groups * s->width / WARP)};
    if (job.count < s->width)
        TRY(gpu_clear(q, s->panel.vectors.data, s->panel_bytes));
    return launchers[panel.type](q, &job);
}

/* The step whose M starts at this term and line, without a product so far. */
static band_update_job job_at(const queue *q, const state *s, storage how, int64_t term, int64_t line)
{
    const bool is_adjoint = how == STORED_ADJOINT;
    const int64_t n = s->a.rows;
    const band_step step = {.stored = is_adjoint ? rest_of(s->a, line, term) : rest_of(s->a, term, line),
                            .how = how,
                            .terms = (int)(n - term),
                            .lines = (int)MAX(n - line, 0),
                            .panel = reflectors_for(s, n - term),
                            .own = rest_of(s->changes[is_adjoint], 0, term),
                            .other = rest_of(s->changes[!is_adjoint], 0, line),
                            .earlier = (int)s->deferred,
                            .parts = s->parts};
    const int64_t tasks = (DIVIDE_UP(step.terms, WARP) + 1) * s->width / WARP;
    return (band_update_job){.step = step,
                             .next = how == STORED ? copy_from(s, line) : panel_at(s, s->a, line, term),
                             .sums = s->sums,
                             .cores = s->cores,
                             .blocks = (int)team_blocks(q, s, tasks)};
}

static orthon_status launch_update(const queue *q, const band_update_job *job)
{
    static band_update_launcher *const update[] = {EACH_BAND_WIDTH(band_update)};
    return update[band_build(job->sums.type, job->sums.columns)](q, job);
}

/* The panel is the one before `line`, and its reflectors go to `kept`. */
static orthon_status take_step(const queue *q, state *s, storage how, int64_t term, int64_t line,
                               const reflectors *kept)
{
    static band_product_launcher *const multiply[] = {EACH_BAND_WIDTH(band_product)};
    band_update_job job = job_at(q, s, how, term, line);
    band_step *step = &job.step;
    const orthon_view panel =
        how == STORED_ADJOINT ? copy_from(s, term) : panel_at(s, s->a, term, line - s->width);
    const int64_t count = MIN(panel.rows, s->width);
    if (how == STORED_ADJOINT) {
        job.r = view_block(panel, 0, 0, count, count);
        job.r_home = view_block(s->a, term, term, count, count);
    }
    if (kept->vectors.data)
        job.kept = (reflectors){view_block(kept->vectors, term, term, panel.rows, count),
                                view_block(kept->gammas, term, 0, count, 1)};
    step->groups = (int)groups_for(q, s->a.batch, step->terms, product_strips(step->lines, step->earlier),
                                   s->part_columns / product_columns(step->lines, step->earlier, s->width));
    job.arrivals = take_arrivals(s);
    s->deferred += s->is_hermitian ? 2 * s->width : s->width;

    TRY(factor_panel(q, s, panel));
    if (step->lines)
        TRY(multiply[band_build(panel.type, s->width)](q, step));
    return launch_update(q, &job);
}

/* Changes what is stored from (row, column) on, if enough has been deferred. */
static orthon_status catch_up(const queue *q, state *s, int64_t row, int64_t column)
{
    const orthon_view c = rest_of(s->a, row, column);
    if (view_is_empty(&c) || s->deferred < rank_for(c.rows, s->width))
        return ORTHON_OK;
    const factor left = adjoint_of(view_block(s->changes[0], 0, row, s->deferred, c.rows));
    const factor right = plain(view_block(s->changes[1], 0, column, s->deferred, c.columns));
    s->deferred = 0;
    return s->is_hermitian ? subtract_lower(q, c, STRIP_LINES, left, right, s->room)
                           : large_gemm(q, c, SUBTRACT, left, right, s->room);
}

orthon_status hermitian_to_band(const queue *q, const reduction *r, arena scratch)
{
    state s = carve(q, &r->matrix, true, &scratch);
    TRY(gpu_clear(q, s.panel.vectors.data, s.cleared_bytes));
    for (int64_t first = s.width; first < s.a.rows; first += s.width) {
        TRY(take_step(q, &s, STORED_LOWER, first, first, &r->q));
        TRY(catch_up(q, &s, first + s.width, first + s.width));
    }
    return ORTHON_OK;
}

orthon_status general_to_band(const queue *q, const reduction *r, arena scratch)
{
    state s = carve(q, &r->matrix, false, &scratch);
    const band_update_job first_panel = job_at(q, &s, STORED, 0, 0);
    TRY(gpu_clear(q, s.panel.vectors.data, s.cleared_bytes));
    TRY(launch_update(q, &first_panel));
    for (int64_t first = 0;; first += s.width) {
        const int64_t next = first + s.width;
        TRY(take_step(q, &s, STORED_ADJOINT, first, next, &r->q));
        if (next >= s.a.rows)
            return ORTHON_OK;
        TRY(take_step(q, &s, STORED, next, next, &r->p));
        TRY(catch_up(q, &s, next + s.width, next));
    }
}

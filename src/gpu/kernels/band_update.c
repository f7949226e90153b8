/* The rest of a step towards a band (band_launchers.h), by a team of blocks for each matrix:
 *
 *     S = own V,   Z = Vᴴ M = Vᴴ stored - Sᴴ other,   Wᴴ = Tᴴ Z,
 *
 * or for a Hermitian M, with the core H = Z V, Wᴴ = Tᴴ (Z - H T Vᴴ / 2). Then the next panel is brought up to
 * date. Everything goes in squares, of which SIDE cover a panel's width. Only T's diagonal squares are
 * formed: the others act through G = Vᴴ V. */
#include "gpu/band_launchers.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/gram_reflectors.h"

enum { THREADS = SQUARE_WARPS * WARP, WIDTH = SIZE_CLASS, SIDE = WIDTH / WARP };

/* In `sums`, S is followed by the adjoints of these. */
enum { OF_GRAM, OF_CORE, OF_T };

typedef struct {
    union {
        slice_memory slices;
        struct {
            shared_square core[SIDE][SIDE];
            shared_square t[SIDE * (SIDE + 1) / 2]; /* by rows: G below the diagonal, and -Tᴴ on it */
        } squares;
    } in_turn;
    shared_square spare[2];
    elimination_memory elimination;
    uint32_t slot;
} block_memory;

typedef struct {
    const band_update_job *job;
    const band_step *step;
    block_memory *memory;
    int index, rank;
    int squares;         /* of lines */
    int64_t part_shares; /* between the parts of the product */
    square_share *parts, *cores;
    int meetings;
} team_step;

INLINE void meet(team_step *s)
{
    if (s->job->blocks == 1) {
        block_barrier();
        return;
    }
    report_progress(s->job->arrivals + s->index);
    await_progress(s->job->arrivals + s->index, ++s->meetings * s->job->blocks, &s->memory->slot);
}

INLINE square_share plus(square_share x, real factor, square_share y)
{
    UNROLL
    for (int i = 0; i < SHARE; i++)
        x.at[i] = add(x.at[i], scale(factor, y.at[i]));
    return x;
}

INLINE square_share no_square(void)
{
    const square_share x = {{zero(), zero(), zero(), zero()}};
    return x;
}

/* The thread's share of a view's square at (top, left), or null past the padding. */
INLINE square_share *share_in(const team_step *s, const orthon_view *view, int top, int left)
{
    const int row = top + row_of_share(0);
    const int column = left + lane_index();
    return row < view->rows && column < view->columns
               ? (square_share *)(matrix_at(view, s->index) + row + column * view->column_stride)
               : nullptr;
}

INLINE square_share read_square(const team_step *s, const orthon_view *view, int top, int left)
{
    const square_share *from = share_in(s, view, top, left);
    return from ? *from : no_square();
}

INLINE void put_square(const team_step *s, const orthon_view *view, int top, int left, square_share x)
{
    square_share *to = share_in(s, view, top, left);
    if (to)
        *to = x;
}

/* The same for the square at (top, left) of the view's adjoint. */
INLINE square_share read_adjoint(const team_step *s, const orthon_view *view, int top, int left)
{
    const scalar *row = matrix_at(view, s->index) + left + lane_index();
    square_share x;
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        const int column = top + row_of_share(i);
        const bool is_inside = left + lane_index() < view->rows && column < view->columns;
        x.at[i] = is_inside ? conjugate(row[column * view->column_stride]) : zero();
    }
    return x;
}

INLINE void put_adjoint(const team_step *s, const orthon_view *view, int top, int left, square_share x)
{
    scalar *row = matrix_at(view, s->index) + left + lane_index();
    UNROLL
    for (int i = 0; i < SHARE; i++)
        if (left + lane_index() < ROUND_UP(view->rows, PACK) && top + row_of_share(i) < view->columns)
            row[(top + row_of_share(i)) * view->column_stride] = conjugate(x.at[i]);
}

INLINE int first_row_of(const team_step *s, int which)
{
    return s->step->earlier + which * WIDTH;
}

/* Adds up `count` parts of so many columns of squares, and puts the adjoint into `sums` from row `top`. Lanes
 * share a sum if the team has enough of them. */
INLINE void add_up(const team_step *s, const square_share *parts, int count, int64_t stride, int columns,
                   int top)
{
    const int shares = columns * SIDE * THREADS;
    const int threads = s->job->blocks * THREADS;
    team t = whole_warp();
    while (t.lanes > 1 && (t.lanes > count || shares * t.lanes > threads))
        t.lanes /= 2;
    UNROLL_BY(1)
    for (int at = s->rank * THREADS + thread_index(); at < shares * t.lanes; at += threads) {
        const int number = at / t.lanes;
        square_share total = no_square();
        UNROLL_BY(4)
        for (int part = at % t.lanes; part < count; part += t.lanes)
            total = plus(total, 1, parts[part * stride + number]);
        scalar *to =
            matrix_at(&s->job->sums, s->index) + (top + number / (SIDE * THREADS) * WARP + number % WARP);
        UNROLL
        for (int i = 0; i < SHARE; i++) {
            const scalar sum = team_total(t, total.at[i]);
            if (at % t.lanes == 0)
                to[(number % (SIDE * THREADS) / WARP * SHARE + i) * s->job->sums.column_stride] =
                    conjugate(sum);
        }
    }
}

INLINE scalar as_kept(const team_step *s, scalar x)
{
    return choose(s->step->how == STORED_ADJOINT, conjugate(x), x);
}

/* The ranks go downwards, as the first ones have the sums. */
INLINE void keep_panel(const team_step *s)
{
    const band_step *step = s->step;
    const band_update_job *job = s->job;
    UNROLL_BY(1)
    for (int task = job->blocks - 1 - s->rank; task < DIVIDE_UP(step->terms, WARP) * SIDE;
         task += job->blocks) {
        const int top = task % SIDE * WARP;
        const int left = task / SIDE * WARP;
        square_share v = read_adjoint(s, &step->panel.vectors, top, left);
        put_square(s, &step->own, step->earlier + top, left, v);
        if (step->how == STORED_LOWER)
            put_square(s, &step->other, step->earlier + WIDTH + top, left, v);
        UNROLL
        for (int i = 0; i < SHARE; i++)
            v.at[i] = as_kept(s, v.at[i]);
        put_adjoint(s, &job->kept.vectors, top, left, v);
        if (left < job->r.columns)
            put_adjoint(s, &job->r_home, top, left, read_square(s, &job->r, top, left));
    }
    if (s->rank == 0 && thread_index() < job->kept.gammas.rows)
        matrix_at(&job->kept.gammas, s->index)[thread_index()] =
            as_kept(s, matrix_at(&step->panel.gammas, s->index)[thread_index()]);
}

INLINE void find_t(const team_step *s, int top)
{
    const square_share g = read_adjoint(s, &s->job->sums, top, first_row_of(s, OF_GRAM) + top);
    const scalar gamma = matrix_at(&s->step->panel.gammas, s->index)[top + lane_index()];
    put_adjoint(s, &s->job->sums, top, first_row_of(s, OF_T) + top,
                minus_adjoint_of_t(g, gamma, &s->memory->elimination));
    block_barrier();
}

/* Xᴴ other, over the first `rows`, for a square's worth of the columns of each. */
INLINE square_share times_other(const team_step *s, const orthon_view *x, int top, int left, int rows)
{
    return inner_products(strip_of(x, s->index, top, top, (int)x->columns),
                          strip_of(&s->step->other, s->index, left, left, s->step->lines), 0, rows,
                          &s->memory->in_turn.slices);
}

/* A square of Z takes the place of its first part, and gives its terms of the core. */
INLINE void find_z(const team_step *s, int task)
{
    const band_step *step = s->step;
    const int left = task / SIDE * WARP;
    square_share *home = s->parts + (int64_t)task * THREADS + thread_index();
    square_share v[SIDE];
    UNROLL
    for (int j = 0; j < SIDE; j++)
        v[j] = step->how == STORED_LOWER ? read_square(s, &step->panel.vectors, left, j * WARP) : no_square();
    square_share z = no_square();
    UNROLL_BY(4)
    for (int group = 0; group < step->groups; group++)
        z = plus(z, 1, home[group * s->part_shares]);
    *home = z = plus(z, -1, times_other(s, &s->job->sums, task % SIDE * WARP, left, step->earlier));
    if (step->how != STORED_LOWER)
        return;
    shared_square *factor = &s->memory->in_turn.squares.core[0][0];
    write_square(factor, z);
    UNROLL
    for (int j = 0; j < SIDE; j++)
        s->cores[(((int64_t)task / SIDE * SIDE + j) * SIDE + task % SIDE) * THREADS + thread_index()] =
            square_product(factor, v[j], s->memory->spare);
}

/* X = -Tᴴ X, for a column of squares. */
INLINE void times_t(const team_step *s, square_share x[SIDE])
{
    const shared_square *t = s->memory->in_turn.squares.t;
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        UNROLL
        for (int j = 0; j < i; j++)
            x[i] = plus(x[i], 1, square_product(t++, x[j], s->memory->spare));
        x[i] = square_product(t++, x[i], s->memory->spare);
    }
}

/* Shared memory gets T, and -H T / 2. */
INLINE void prepare_for_w(const team_step *s)
{
    const bool has_core = s->step->how == STORED_LOWER;
    square_share h[SIDE][SIDE];
    shared_square *t = s->memory->in_turn.squares.t;
    UNROLL
    for (int at = 0; at < SIDE * SIDE; at++) {
        const int i = at / SIDE;
        const int j = at % SIDE;
        h[j][i] = has_core ? read_adjoint(s, &s->job->sums, i * WARP, first_row_of(s, OF_CORE) + j * WARP)
                           : no_square();
        if (j <= i)
            write_square(t++, read_adjoint(s, &s->job->sums, i * WARP,
                                           first_row_of(s, j < i ? OF_GRAM : OF_T) + j * WARP));
    }
    UNROLL
    for (int j = 0; j < SIDE && has_core; j++) {
        times_t(s, h[j]);
        UNROLL
        for (int at = 0; at < SIDE * SHARE; at++)
            s->memory->in_turn.squares.core[j][at / SHARE].at[lane_index()][row_of_share(at % SHARE)] =
                scale(REAL(0.5), conjugate(h[j][at / SHARE].at[at % SHARE]));
    }
}

INLINE void find_w(const team_step *s, int square)
{
    const band_step *step = s->step;
    const bool has_core = step->how == STORED_LOWER;
    square_share x[SIDE];
    square_share v[SIDE];
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        x[i] = s->parts[((int64_t)square * SIDE + i) * THREADS + thread_index()];
        v[i] = has_core ? read_adjoint(s, &step->panel.vectors, i * WARP, square * WARP) : no_square();
    }
    UNROLL
    for (int at = 0; at < SIDE * SIDE && has_core; at++)
        x[at / SIDE] = plus(x[at / SIDE], 1,
                            square_product(&s->memory->in_turn.squares.core[at / SIDE][at % SIDE],
                                           v[at % SIDE], s->memory->spare));
    times_t(s, x);
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        const square_share w = plus(no_square(), -1, x[i]);
        put_square(s, &step->other, step->earlier + i * WARP, square * WARP, w);
        if (has_core)
            put_square(s, &step->own, step->earlier + WIDTH + i * WARP, square * WARP, w);
    }
}

INLINE void find_changes(team_step *s)
{
    const band_step *step = s->step;
    const int blocks = s->job->blocks;
    UNROLL_BY(1)
    for (int task = s->rank - SIDE; task < s->squares * SIDE; task += blocks) {
        if (task < 0)
            find_t(s, (task + SIDE) * WARP);
        else
            find_z(s, task);
    }
    meet(s);
    if (step->how == STORED_LOWER) {
        add_up(s, s->cores, s->squares, (int64_t)SIDE * SIDE * THREADS, SIDE, first_row_of(s, OF_CORE));
        meet(s);
    }
    if (s->rank < s->squares)
        prepare_for_w(s);
    UNROLL_BY(1)
    for (int square = s->rank; square < s->squares; square += blocks)
        find_w(s, square);
    meet(s);
}

INLINE void make_next_panel(const team_step *s, int task, int deferred)
{
    const band_step *step = s->step;
    const int top = task % SIDE * WARP;
    const int left = task / SIDE * WARP;
    square_share x = step->how == STORED ? read_square(s, &step->stored, top, left)
                                         : read_adjoint(s, &step->stored, top, left);
    x = plus(x, -1, times_other(s, &step->own, top, left, deferred));
    UNROLL
    for (int i = 0; i < SHARE; i++)
        if (step->how == STORED_LOWER && top + row_of_share(i) == left + lane_index())
            x.at[i] = from_real(real_part(x.at[i]));
    put_adjoint(s, &s->job->next, top, left, x);
}

INLINE void update(const band_update_job *job)
{
    const band_step *step = &job->step;
    team_step s;
    s.job = job;
    s.step = step;
    s.memory = (block_memory *)pinned_shared(shared_memory());
    s.index = (int)block_index() / job->blocks;
    s.rank = (int)block_index() % job->blocks;
    s.squares = DIVIDE_UP(step->lines, WARP);
    s.part_shares = (int64_t)product_columns(step->lines, step->earlier, WIDTH) * SIDE * THREADS;
    s.parts = (square_share *)step->parts + s.part_shares * step->groups * s.index;
    s.cores = (square_share *)job->cores + (int64_t)s.index * s.squares * SIDE * SIDE * THREADS;
    s.meetings = 0;
    int deferred = 0;
    if (step->groups) {
        if (step->lines)
            add_up(&s, s.parts + (int64_t)s.squares * SIDE * THREADS, step->groups, s.part_shares,
                   step->earlier / WARP + SIDE, 0);
        keep_panel(&s);
        if (!step->lines)
            return;
        meet(&s);
        find_changes(&s);
        deferred = first_row_of(&s, step->how == STORED_LOWER ? 2 : 1);
    }
    UNROLL_BY(1)
    for (int task = s.rank; task < s.squares * SIDE; task += job->blocks)
        make_next_panel(&s, task, deferred);
}

KERNEL(update_kernel, update, band_update_job, THREADS, 1);

orthon_status CLASSED(band_update)(const queue *q, const band_update_job *job)
{
    launch_shape shape =
        independent_blocks(job->step.panel.vectors.batch * job->blocks, SQUARE_WARPS, sizeof(block_memory));
    shape.is_cooperative = job->blocks > 1;
    return gpu_launch(q, &update_kernel, shape, job);
}

/* Householder QR of matrices that stay in memory, each by a team of blocks, in rounds of up to WARP columns
 * P.
 *
 * First the team sums S = Pᴴ A over the rows that are left. Then every block finds P's reflectors for itself
 * (gram_reflectors.h). For any other columns, with Y as their top rows, the new rows of R are R⁻ᴴ S, and the
 * rest loses P B⁻¹ (Y - R⁻ᴴ S). So a round has two barriers, however many columns it takes.
 *
 * A task is a strip of WARP columns in a group of rows. If a strip's columns are too nearly dependent for one
 * round, it is finished by narrow ones that leave the other strips alone. Those then catch up in a round with
 * its reflectors V in the place of P, where they lose V Tᴴ S. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/gram_reflectors.h"

enum { THREADS = SQUARE_WARPS * WARP };

typedef enum { WHOLE, NARROW, CATCH_UP } round_kind;

typedef struct {
    union {
        slice_memory slices;
        struct {
            shared_square of_sums, of_changes, spare[2]; /* the first two multiply those */
        } squares;
    } in_turn;
    elimination_memory elimination;
    uint32_t slot;
} block_memory;

typedef struct {
    const team_job *job;
    block_memory *memory;
    int index, rank;
    round_kind kind;
    int first;   /* column and row */
    int corner;  /* of the square that has them */
    int end_row; /* with the padding */
    int strips, groups, group_rows;
    square_share *tops, *sums; /* the thread's part of the first of those for each strip, and for each task */
} team_round;

INLINE int strips_from(const team_round *r, int corner)
{
    return DIVIDE_UP((int)r->job->a.columns - corner, WARP);
}

/* More groups shorten the tasks, but every block must add up their sums. */
INLINE void plan_round(team_round *r)
{
    const team_job *job = r->job;
    r->corner = r->first & -WARP;
    r->strips = r->kind == NARROW ? 1 : strips_from(r, r->corner);
    const int rows = r->end_row - r->corner;
    const int useful = MIN(DIVIDE_UP(rows, LEAST_GROUP_ROWS), (int)sqrtf((float)rows / 16) + 1);
    const int wanted = MAX(MIN(job->blocks / r->strips, useful), 1);
    r->group_rows = ROUND_UP(DIVIDE_UP(rows, wanted), WARP);
    r->groups = DIVIDE_UP(rows, r->group_rows);
    r->sums = r->tops + (int64_t)r->strips * THREADS;
}

INLINE strip strip_number(const team_round *r, int number, int first)
{
    return strip_of(&r->job->a, r->index, r->corner + number * WARP, first, (int)r->job->a.columns);
}

/* The first strip of a view, in the columns from the round's first to before `end` of its square. */
INLINE strip leading_strip(const team_round *r, const orthon_view *view, int end)
{
    return strip_of(view, r->index, r->corner, r->first, MIN(r->corner + end, (int)view->columns));
}

INLINE int group_top(const team_round *r, int group)
{
    return r->corner + MIN(group * r->group_rows, r->end_row - r->corner);
}

/* The thread's entry in the top square of a strip, or null if it does not count or is done. */
INLINE scalar *top_entry(const team_round *r, strip s, int i)
{
    const int row = r->corner + row_of_share(i);
    return has_column(s, lane_index()) && row >= r->first && row < r->end_row
               ? s.at + lane_index() * s.pitch + row
               : nullptr;
}

/* The top squares are copied, as one block overwrites them while others still read. */
INLINE void sum_task(const team_round *r, int task)
{
    const int group = task / r->strips;
    const strip x = leading_strip(r, r->kind == CATCH_UP ? &r->job->q.vectors : &r->job->a, WARP);
    const strip y = task % r->strips ? strip_number(r, task % r->strips, r->first) : x;
    square_share top;
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        const scalar *entry = top_entry(r, y, i);
        top.at[i] = group == 0 && entry ? *entry : zero();
    }
    r->sums[(int64_t)task * THREADS] = inner_products(x, y, MAX(group_top(r, group), r->first),
                                                      group_top(r, group + 1), &r->memory->in_turn.slices);
    if (group == 0)
        r->tops[(int64_t)task * THREADS] = top;
}

INLINE square_share sum_of_groups(const team_round *r, int number)
{
    enum { AT_ONCE = 2 * PACK };
    square_share total = {{zero(), zero(), zero(), zero()}};
    square_share rest = total;
    UNROLL_BY(1)
    for (int first = 0; first < r->groups; first += AT_ONCE) {
        square_share parts[AT_ONCE];
        UNROLL
        for (int k = 0; k < AT_ONCE; k++)
            parts[k] = r->sums[((int64_t)MIN(first + k, r->groups - 1) * r->strips + number) * THREADS];
        UNROLL
        for (int i = 0; i < SHARE; i++) {
            UNROLL
            for (int k = 0; k < AT_ONCE; k++)
                rest.at[i] = add(rest.at[i], choose(first + k < r->groups, parts[k].at[i], zero()));
            carry_over(&total.at[i], &rest.at[i]);
        }
    }
    return total;
}

INLINE bool is_taken(const elimination *e, int i)
{
    return i >= e->first && i < e->end;
}

/* Y = X M or Y + X M, in a group's rows from `top` on. */
INLINE void change_group(const team_round *r, int group, int top, strip y, bool adds, strip x, square_share m)
{
    shared_square *spare = r->memory->in_turn.squares.spare;
    write_square(spare, m);
    block_barrier();
    outer_products(y, adds, x, spare, MAX(group_top(r, group), top), group_top(r, group + 1));
    block_barrier();
}

/* A task past the first strip. */
INLINE void reflect_task(const team_round *r, int task, int taken, square_share sums, square_share top)
{
    shared_square *spare = r->memory->in_turn.squares.spare;
    const bool is_whole = r->kind == WHOLE;
    const strip y = strip_number(r, task % r->strips, r->first);
    square_share change = square_product(&r->memory->in_turn.squares.of_sums, sums, spare);
    if (is_whole) {
        UNROLL
        for (int i = 0; i < SHARE; i++) {
            scalar *entry = top_entry(r, y, i);
            if (task < r->strips && entry)
                *entry = change.at[i];
            change.at[i] = add(top.at[i], negate(change.at[i]));
        }
        change = square_product(&r->memory->in_turn.squares.of_changes, change, spare);
    }
    change_group(r, task / r->strips, r->corner + (is_whole ? WARP : 0), y, true,
                 leading_strip(r, is_whole ? &r->job->a : &r->job->q.vectors, taken), change);
}

INLINE void store_top_square(const team_round *r, const elimination *e)
{
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        scalar *entry = top_entry(r, strip_number(r, 0, r->first), i);
        const bool is_diagonal = row_of_share(i) == lane_index();
        if (entry)
            *entry = choose(row_of_share(i) >= e->end, e->z.at[i],
                            choose(is_diagonal, from_real(e->beta), e->g.at[i]));
    }
}

INLINE void store_heads(const team_round *r, const elimination *e)
{
    const reflectors *q = &r->job->q;
    const strip v = leading_strip(r, &q->vectors, e->end);
    if (!has_column(v, lane_index()))
        return;
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        const real head = REAL(row_of_share(i) == lane_index() && e->has_reflectors);
        if (r->corner + row_of_share(i) < r->end_row)
            v.at[lane_index() * v.pitch + r->corner + row_of_share(i)] =
                choose(row_of_share(i) > lane_index(), e->k.at[i], from_real(head));
    }
    if (warp_index() == 0)
        matrix_at(&q->gammas, r->index)[r->corner + lane_index()] = e->gamma;
}

/* Below the top square, the first strip gives the reflectors, and its columns that were not taken change. */
INLINE void finish_first_strip(const team_round *r, const elimination *e, int group, bool keeps)
{
    const strip rest = strip_number(r, 0, r->corner + e->end);
    const bool changes = e->has_reflectors && e->end < MIN(rest.end, WARP);
    UNROLL_BY(1)
    for (int turn = !keeps; turn <= changes; turn++) {
        square_share m;
        UNROLL
        for (int i = 0; i < SHARE; i++)
            m.at[i] = turn ? choose(is_taken(e, row_of_share(i)), e->z.at[i], zero())
                           : choose(row_of_share(i) <= lane_index(), e->k.at[i], zero());
        change_group(r, group, r->corner + WARP, turn ? rest : leading_strip(r, &r->job->q.vectors, e->end),
                     turn, leading_strip(r, &r->job->a, e->end), m);
    }
}

/* Finds the reflectors and applies them to the first strip. The round turns narrow if it stops early. Returns
 * the end of the columns that it took, in the square, or 0 if there is nothing to do for the other strips. */
INLINE int take_columns(team_round *r, square_share gram, int *next)
{
    const int limit = MIN(r->job->count - r->corner, WARP);
    elimination e = start_elimination(gram, r->tops[0], r->first - r->corner);
    eliminate(&e, &r->memory->elimination, limit);
    *next = r->corner + e.end;
    if (r->kind == WHOLE && e.end < limit) {
        r->kind = NARROW;
        plan_round(r);
    }
    const bool keeps = r->job->keeps || (r->kind == NARROW && strips_from(r, r->corner) > 1);
    if (r->rank == 0)
        store_top_square(r, &e);
    if (r->rank == 0 && keeps)
        store_heads(r, &e);
    write_square(&r->memory->in_turn.squares.of_sums, inverse_of_r(&e));
    write_square(&r->memory->in_turn.squares.of_changes, e.z);
    if (r->rank % r->strips == 0 && r->rank / r->strips < r->groups)
        finish_first_strip(r, &e, r->rank / r->strips, keeps);
    return e.has_reflectors ? e.end : 0;
}

/* Returns the first column that is left. A block has several tasks only where there is one group. */
INLINE int finish_round(team_round *r)
{
    const square_share gram = sum_of_groups(r, 0);
    square_share sums = r->rank % r->strips ? sum_of_groups(r, r->rank % r->strips) : gram;
    square_share top = r->tops[(int64_t)(r->rank % r->strips) * THREADS];
    int next = MIN(r->corner + WARP, r->job->count);
    int taken = next - r->corner;
    if (r->kind == CATCH_UP) {
        const scalar *gammas = matrix_at(&r->job->q.gammas, r->index) + r->corner;
        const scalar gamma = lane_index() < taken ? gammas[lane_index()] : zero();
        write_square(&r->memory->in_turn.squares.of_sums,
                     minus_adjoint_of_t(gram, gamma, &r->memory->elimination));
    } else {
        taken = take_columns(r, gram, &next);
    }
    UNROLL_BY(1)
    for (int task = r->rank; taken && task < r->strips * r->groups; task += r->job->blocks) {
        if (task > r->rank) {
            sums = r->sums[(int64_t)task * THREADS];
            top = r->tops[(int64_t)task * THREADS];
        }
        if (task % r->strips > 0)
            reflect_task(r, task, taken, sums, top);
    }
    return next;
}

INLINE void go_to_next_round(team_round *r, int next)
{
    const bool is_strip_done = next == MIN(r->corner + WARP, r->job->count);
    const bool others_lag = r->kind == NARROW && strips_from(r, r->corner) > 1;
    r->kind = !is_strip_done ? NARROW : others_lag ? CATCH_UP : WHOLE;
    r->first = r->kind == CATCH_UP ? r->corner : next;
}

INLINE void meet_team(const team_round *r, int *meetings)
{
    if (r->job->blocks == 1) {
        block_barrier();
        return;
    }
    report_progress(r->job->arrivals + r->index);
    await_progress(r->job->arrivals + r->index, ++*meetings * r->job->blocks, &r->memory->slot);
}

INLINE void factor_in_rounds(const team_job *job)
{
    team_round r;
    r.job = job;
    r.memory = (block_memory *)pinned_shared(shared_memory());
    r.index = (int)block_index() / job->blocks;
    r.rank = (int)block_index() % job->blocks;
    r.end_row = ROUND_UP((int)job->a.rows, PACK);
    r.tops = (square_share *)job->squares +
             (r.index * team_squares(job->a.columns, job->blocks) * THREADS + thread_index());
    r.kind = WHOLE;
    r.first = 0;
    int meetings = 0;
    UNROLL_BY(1)
    for (;;) {
        plan_round(&r);
        UNROLL_BY(1)
        for (int task = r.rank; task < r.strips * r.groups; task += job->blocks)
            sum_task(&r, task);
        meet_team(&r, &meetings);
        go_to_next_round(&r, finish_round(&r));
        if (r.first == job->count)
            return;
        meet_team(&r, &meetings);
    }
}

KERNEL(team_kernel, factor_in_rounds, team_job, THREADS, 1);

orthon_status TYPED(factor_in_teams)(const queue *q, const team_job *job)
{
    launch_shape shape = independent_blocks(job->a.batch * job->blocks, SQUARE_WARPS, sizeof(block_memory));
    shape.is_cooperative = job->blocks > 1;
    return gpu_launch(q, &team_kernel, shape, job);
}

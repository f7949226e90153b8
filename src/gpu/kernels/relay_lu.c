/* LU with partial pivoting of a panel, by a relay of slabs (stages/pivot_slab.h). A slab applies the quads of
 * columns before it as they appear, and then factors its own and passes them on. A last leg turns the chosen
 * rows into LAPACK's exchanges, and settle_rows.c then puts L in place. */
#include "gpu/stages/pivot_slab.h"
#include "math/long_sum.h"

/* While a slab follows others, each entry is the sum of what its thread holds and of a balance in shared
 * memory (math/long_sum.h). Otherwise a large entry would lose a rounding with each of many small terms. */
INLINE pack *balance_at(const slab *s, int at)
{
    return s->bank + (ptrdiff_t)(at / PACK * s->workers);
}

INLINE void deposit_slab(const slab *s, scalar x[HELD], bool is_open)
{
    UNROLL
    for (int at = 0; at < s->depth * s->width; at += PACK) {
        pack totals = {{zero()}};
        if (is_open)
            totals = *balance_at(s, at);
        UNROLL
        for (int k = 0; k < PACK; k++)
            carry_over(&totals.at[k], &x[at + k]);
        *balance_at(s, at) = totals;
    }
}

INLINE void withdraw_row(const slab *s, scalar x[HELD], int r)
{
    UNROLL
    for (int at = r * s->width; at < (r + 1) * s->width; at += PACK) {
        const pack totals = *balance_at(s, at);
        const pack zeros = {{zero()}};
        *balance_at(s, at) = zeros;
        UNROLL
        for (int k = 0; k < PACK; k++)
            x[at + k] = add(totals.at[k], x[at + k]);
    }
}

/* The pivots' rows must be whole, and so must their twins. */
INLINE void withdraw_pivot_rows(const slab *s, scalar x[HELD], row_quad rows)
{
    UNROLL
    for (int r = 0; r < s->depth; r++) {
        bool is_needed = false;
        UNROLL
        for (int k = 0; k < QUAD; k++)
            is_needed |= (rows.at[k] == s->name + r) | may_be_twin(held_pack(s, k / PACK, r)->at[k % PACK]);
        if (is_needed && s->open >> r & 1)
            withdraw_row(s, x, r);
    }
}

/* The first terms are often the largest, and should not stay beside later ones. */
INLINE bool is_time_to_deposit(int quads_done)
{
    enum { USUAL_QUADS = 8 };
    return quads_done % USUAL_QUADS == 0 || (quads_done & (quads_done - 1)) == 0;
}

INLINE void follow_earlier_slabs(slab *s, scalar x[HELD], const uint32_t *progress)
{
    const int end = s->slab * s->width / QUAD;
    const bool banks = end > 0 && thread_index() < s->workers;
    if (banks)
        deposit_slab(s, x, false);
    int waits = 0;
    UNROLL_BY(1)
    for (int q = 0; q < end;) {
        const int ready = await_progress(progress, q + 1, &s->board->counts[waits++ & 1]);
        if (thread_index() >= s->workers) {
            q = ready;
            continue;
        }
        UNROLL
        for (int i = 0; i < QUAD / PACK; i++)
            start_fetching(s, q, i);
        row_quad rows = s->chosen[q];
        UNROLL_BY(1)
        for (; q < ready; q++) {
            finish_copies();
            withdraw_pivot_rows(s, x, rows);
            solve_pivot_rows(s, x, q, rows, 0);
            if (q + 1 < ready)
                rows = s->chosen[q + 1];
            update(s, x, q, 0, q + 1 < ready);
            if (q + 1 < end && is_time_to_deposit(q + 1))
                deposit_slab(s, x, true);
        }
    }
    UNROLL
    for (int r = 0; banks && r < s->depth; r++)
        withdraw_row(s, x, r);
}

INLINE void run_slab(slab *s, uint32_t *progress)
{
    const int own = s->slab * s->width / QUAD;
    const int end = DIVIDE_UP(MIN((s->slab + 1) * s->width, s->p->job.count), QUAD);
    scalar x[HELD] = {zero()};
    load_slab(s, x);
    follow_earlier_slabs(s, x, progress);
    UNROLL_BY(1)
    for (int q = own; q < end; q++) {
        if (thread_index() >= s->workers) {
            deliver_progress(progress);
            continue;
        }
        const row_quad rows = factor_quad(s, x, q);
        if (q + 1 == end)
            break;
        solve_pivot_rows(s, x, q, rows, (q + 1 - own) * QUAD);
        update(s, x, q, (q + 1 - own) * QUAD, false);
    }
}

/* Only the rows that begin on top move before they are chosen. */
INLINE void keep_records(const slab *s, const uint32_t *progress)
{
    const lu_panel *job = &s->p->job;
    const int count = job->count;
    const int rows = (int)job->a.rows - job->first;
    int32_t *places = (int32_t *)(s->board + 1); /* of those rows */
    int32_t *tenants = places + count;           /* of the places on top */
    int32_t *chosen = tenants + count;
    int32_t *sources = job->sources + (int64_t)s->index * rows;
    int32_t *pivots = job->pivots + s->index * job->pivot_count + job->first;
    for (int i = thread_index(); i < rows; i += block_threads()) {
        sources[i] = i;
        if (i < count)
            places[i] = tenants[i] = i;
    }
    for (int done = 0, end = 0; done < count; done = end) {
        end = QUAD * await_progress(progress, done / QUAD + 1, s->board->counts);
        end = MIN(end, count);
        for (int j = done + thread_index(); j < end; j += block_threads()) {
            const int name = s->chosen[j / QUAD].at[j % QUAD];
            const int thread =
                (name >> (THREAD_BITS + ROW_BITS)) * s->workers + (name >> ROW_BITS) % (1 << THREAD_BITS);
            chosen[j] = thread * s->depth + name % (1 << ROW_BITS);
        }
        block_barrier();
        for (int j = done; thread_index() == 0 && j < end; j++) {
            const int row = chosen[j];
            const int displaced = tenants[j];
            const int place = row < count ? places[row] : row;
            pivots[j] = job->first + place + 1;
            places[displaced] = place;
            if (row < count)
                places[row] = j;
            if (place < count)
                tenants[place] = displaced;
        }
    }
    block_barrier();
    for (int i = thread_index(); i < count; i += block_threads()) {
        sources[i] = chosen[i];
        job->targets[(int64_t)s->index * count + i] = places[i];
        if (places[i] >= count)
            sources[places[i]] = i;
    }
}

/* Teams start slab by slab, in all matrices. */
INLINE int number_team(slab *s)
{
    const lu_layout *layout = &s->p->job.layout;
    s->rank = s->is_lone ? 0 : (int)block_index() % layout->blocks;
    s->step = 0;
    if (layout->blocks > 1 && !layout->in_cluster)
        return (int)block_index() / layout->blocks;
    uint32_t *ticket = (uint32_t *)&s->board->ticket;
    if (s->rank == 0)
        take_ticket(s->p->job.counts, ticket);
    if (layout->in_cluster)
        open_cluster_mail(s->board->tallies);
    return (int)*(const uint32_t *)trade(s, ticket, sizeof(word_pair));
}

INLINE void factor_in_relay(const arguments *p, int depth, bool is_lone)
{
    const lu_layout *layout = &p->job.layout;
    slab s;
    s.p = p;
    s.depth = depth;
    s.is_lone = is_lone;
    s.width = width_at(depth);
    s.workers = layout->workers;
    s.board = (slab_board *)shared_memory();
    s.boxes = (scalar *)(s.board + 1);
    s.u = s.boxes + (ptrdiff_t)(2 * layout->blocks * lu_message_scalars(s.width));
    s.held_l = (pack *)(s.u + (ptrdiff_t)(s.workers / WARP * QUAD * s.width)) + thread_index();
    s.bank = s.held_l + (ptrdiff_t)(QUAD / PACK * depth * s.workers);
    s.u += (ptrdiff_t)(warp_index() * QUAD * s.width);
    s.slab = 0;
    const int number = number_team(&s);
    s.slab = number / p->matrices;
    s.index = p->first_matrix + number % p->matrices;
    const int64_t track = (int64_t)s.index * layout->blocks + s.rank;
    const int64_t quads = DIVIDE_UP(p->job.count, QUAD);
    s.name = pinned((s.rank << THREAD_BITS | thread_index()) << ROW_BITS);
    s.chosen = (row_quad *)p->job.chosen + track * quads;
    s.l = (pack *)p->job.l +
          (s.index * quads * (QUAD / PACK) * layout->slots + (s.rank * depth * s.workers + thread_index()));
    s.slab_top = matrix_at(&p->job.a, s.index) +
                 (p->job.first * (p->job.a.row_stride + 1) + (int64_t)s.slab * s.width);
    uint32_t *progress = p->job.counts + 1 + p->slabs + track; /* in quads */
    block_barrier();                                           /* the ticket has been read */
    if (s.slab < p->slabs)
        run_slab(&s, progress);
    else if (s.rank == 0)
        keep_records(&s, progress);
}

INLINE void shallow_block(const arguments *p)
{
    factor_in_relay(p, 1, true);
}

KERNEL(shallow_block_kernel, shallow_block, arguments, MAX_WORKERS + WARP, 1);

INLINE void middle_block(const arguments *p)
{
    factor_in_relay(p, MIDDLE_DEPTH, true);
}

KERNEL(middle_block_kernel, middle_block, arguments, MAX_WORKERS + WARP, 1);

INLINE void deep_block(const arguments *p)
{
    factor_in_relay(p, MAX_DEPTH, true);
}

KERNEL(deep_block_kernel, deep_block, arguments, MAX_WORKERS + WARP, 1);

INLINE void shallow_team(const arguments *p)
{
    factor_in_relay(p, 1, false);
}

KERNEL(shallow_team_kernel, shallow_team, arguments, MAX_WORKERS + WARP, 1);

INLINE void middle_team(const arguments *p)
{
    factor_in_relay(p, MIDDLE_DEPTH, false);
}

KERNEL(middle_team_kernel, middle_team, arguments, MAX_WORKERS + WARP, 1);

INLINE void deep_team(const arguments *p)
{
    factor_in_relay(p, MAX_DEPTH, false);
}

KERNEL(deep_team_kernel, deep_team, arguments, MAX_WORKERS + WARP, 1);

static size_t shared_bytes(lu_layout layout)
{
    const int width = width_at(layout.depth);
    const int scalars = 2 * layout.blocks * lu_message_scalars(width) +
                        QUAD * (layout.workers / WARP) * width +
                        (QUAD + width) * layout.workers * layout.depth;
    return sizeof(slab_board) + sizeof(scalar) * (size_t)scalars;
}

static lu_layout layout_with(const queue *q, int64_t rows, int depth, int blocks)
{
    const int workers = (int)ROUND_UP(DIVIDE_UP(rows, (int64_t)depth * blocks), WARP);
    const lu_layout layout = {depth,           workers,
                              blocks,          workers * depth * blocks,
                              width_at(depth), blocks > 1 && blocks <= q->gpu.cluster_blocks};
    return layout;
}

#ifdef SMALL_GRID
#define most_workers(q) WARP
#else
#define most_workers(q) MIN(MAX_WORKERS, (q)->gpu.registers / WORKER_REGISTERS - WARP)
#endif

static bool fits(const queue *q, lu_layout layout)
{
    return layout.workers <= most_workers(q) && shared_bytes(layout) <= q->gpu.shared_bytes;
}

/* A step is quickest with one row in a thread, even in a cluster, but that needs the most blocks. */
lu_layout TYPED(lay_out_lu)(const queue *q, int64_t batch, int64_t rows)
{
    const int cluster = batch == 1 ? q->gpu.cluster_blocks : 1;
    const bool is_short = 2 * rows <= (int64_t)MIDDLE_DEPTH * most_workers(q);
    const lu_layout choices[] = {
        layout_with(q, rows, 1, 1), layout_with(q, rows, is_short ? MIDDLE_DEPTH : 1, 1),
        layout_with(q, rows, 1, cluster), layout_with(q, rows, MIDDLE_DEPTH, cluster)};
    for (int i = 0; i < COUNT(choices); i++)
        if (fits(q, choices[i]))
            return choices[i];
    for (int blocks = 1; blocks <= WARP && blocks < q->gpu.multiprocessors; blocks++)
        if (fits(q, layout_with(q, rows, MAX_DEPTH, blocks)))
            return layout_with(q, rows, MAX_DEPTH, blocks);
    return layout_with(q, 0, 1, 1);
}

orthon_status TYPED(relay_lu)(const queue *q, const lu_panel *job)
{
    const lu_layout layout = job->layout;
    const bool in_grid = layout.blocks > 1 && !layout.in_cluster;
    arguments p = {*job, 0, in_grid ? 1 : (int)job->a.batch, DIVIDE_UP(job->count, layout.width)};
    const size_t records = sizeof(slab_board) + 3 * sizeof(int32_t) * (size_t)job->count;
    const launch_shape shape = {in_grid ? p.slabs * layout.blocks + 1
                                        : job->a.batch * (p.slabs + 1) * layout.blocks,
                                layout.workers + WARP, MAX(shared_bytes(layout), records),
                                layout.in_cluster ? layout.blocks : 1, in_grid};
    kernel *const kernels[][3] = {{&shallow_block_kernel, &middle_block_kernel, &deep_block_kernel},
                                  {&shallow_team_kernel, &middle_team_kernel, &deep_team_kernel}};
    kernel *k = kernels[layout.blocks > 1][layout.depth / MIDDLE_DEPTH];
    for (; p.first_matrix < job->a.batch; p.first_matrix += p.matrices) {
        TRY(gpu_clear(q, job->counts, sizeof(uint32_t) * (size_t)lu_counts(job)));
        TRY(gpu_launch(q, k, shape, &p));
    }
    return ORTHON_OK;
}

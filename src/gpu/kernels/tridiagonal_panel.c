/* Steps of Householder tridiagonalization (two_sided.h) of a matrix that is too large for the chip.
 *
 * The matrix in memory stays as it is, and stands for A - U Wᴴ - W Uᴴ. A step reads its lower triangle once,
 * and has two halves with a barrier after each:
 *  1. Warps multiply their share of the triangle by x, for its rows and for its mirror image, and leave
 *     partial sums. Blocks form Uᴴ x, Wᴴ x, ‖x‖² and xᴴ A x.
 *  2. Blocks add up y and c for their rows, and write u, w and the next x.
 *
 * The time goes to round trips to the cache, so loads are issued in batches, ahead of their uses. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/triangle_product.h"
#include "gpu/stages/two_sided.h"

/* The last lane has the trailing matrix's first row, which every chunk needs. */
enum { CHUNK_ROWS = WARP - 1 };

/* Terms number 2k and 2k + 1 of the update are u_k and w_k. The product after the last term's is ‖x‖². */
typedef struct {
    scalar products[2 * PANEL_STEPS - 1];
    scalar alpha;
} shared_numbers;

/* Each block's part of xᴴ A x. */
INLINE real *forms_of(const panel_job *p)
{
    return (real *)((shared_numbers *)p->numbers + 1);
}

/* The units that the warps keep follow it. */
typedef struct {
    alignas(PACK_BYTES) row_news parts[PANEL_WARPS][WARP];
    real forms[PANEL_WARPS][WARP];
    scalar slots[PANEL_WARPS], totals[2][PANEL_WARPS];
} block_memory;

typedef struct {
    panel_job job;
    int kept; /* units of each warp */
} arguments;

INLINE scalar *term_column(const panel_job *p, int term)
{
    return (scalar *)p->panel.data +
           (ptrdiff_t)(((term & 1) * PANEL_STEPS + (term >> 1)) * (int)p->panel.column_stride);
}

/* The thread's part of a term's product with x. */
INLINE scalar multiply_term(const panel_job *p, int j, int term)
{
    enum { BATCH = 4 };
    const int m = (int)p->r.matrix.rows;
    const pack *x = (const pack *)p->x;
    const pack *column = term < 2 * j ? (const pack *)term_column(p, term) : x;
    const int packs = DIVIDE_UP(m, PACK);
    scalar sum = zero();
    UNROLL_BY(1)
    for (int first = thread_index(); first < packs; first += BATCH * block_threads()) {
        pack entries[BATCH];
        pack xs[BATCH];
        UNROLL
        for (int b = 0; b < BATCH; b++) {
            const int at = first + b * block_threads();
            entries[b] = column[at < packs ? at : first];
            xs[b] = x[at < packs ? at : first];
        }
        UNROLL
        for (int at = 0; at < BATCH * PACK; at++) {
            const int row = (first + at / PACK * block_threads()) * PACK + at % PACK;
            if (row >= j + 2 && row < m)
                sum = add_inner(sum, entries[at / PACK].at[at % PACK], xs[at / PACK].at[at % PACK]);
        }
    }
    return sum;
}

/* The first half of a step. The last blocks have the first terms, as they have the least of the triangle. A
 * block without a term still goes through x, which brings that into its cache. */
INLINE void multiply(const panel_job *p, share mine, int j, block_memory *memory)
{
    scalar *products = ((shared_numbers *)p->numbers)->products;
    const int first_term = grid_blocks() - 1 - (int)block_index();
    for (int term = first_term + grid_blocks(); term <= 2 * j; term += grid_blocks()) {
        const scalar sum = block_sum(multiply_term(p, j, term), memory->slots);
        if (thread_index() == 0)
            products[term] = sum;
    }
    scalar sums[2] = {multiply_term(p, j, first_term), from_real(multiply_share(p, mine, j & 1))};

    /* Each half of a warp adds up one of the two. */
    const team half = {WARP / 2, lane_index() % (WARP / 2), lane_index() / (WARP / 2), 0, true};
    const scalar of_warp = sum_lines(whole_warp(), sums, 2);
    if (half.lane == 0)
        memory->totals[half.number][warp_index()] = of_warp;
    block_barrier();
    if (warp_index() != 0)
        return;
    const scalar total =
        team_total(half, half.lane < block_warps() ? memory->totals[half.number][half.lane] : zero());
    if (lane_index() == 0 && first_term <= 2 * j)
        products[first_term] = total;
    if (lane_index() == WARP / 2)
        forms_of(p)[block_index()] = real_part(total);
}

/* The warp's part of a row's y and c. */
INLINE row_news gather_row(const panel_job *p, row_sources s, int j)
{
    enum { BATCH = sizeof(scalar) < 16 ? 4 : 2 };
    const scalar *products = ((const shared_numbers *)p->numbers)->products;
    const scalar *next_column = (const scalar *)p->r.matrix.data + (j + 1) * p->r.matrix.column_stride;
    const scalar stale = warp_index() == 0 ? next_column[s.row] : zero();
    const int terms = 2 * j - warp_index();

    row_news news = {zero(), zero()};
    UNROLL_BY(1)
    for (int first = 0; first < MAX(MAX(DIVIDE_UP(s.own_count, 2), s.below_count), terms);
         first += BATCH * block_warps()) {
        scalar own[2 * BATCH];
        scalar below[BATCH];
        scalar entries[BATCH];
        row_news factors[BATCH];
        UNROLL
        for (int b = 0; b < 2 * BATCH; b++) {
            const int i = 2 * first + b * block_warps();
            own[b] = i < s.own_count ? s.own[(ptrdiff_t)(i * STRIP_ROWS)] : zero();
        }
        UNROLL
        for (int b = 0; b < BATCH; b++) {
            const int i = first + b * block_warps();
            const int term = i + warp_index();
            below[b] =
                i < s.below_count ? s.below[(ptrdiff_t)(i * (int)p->column_sums.column_stride)] : zero();
            entries[b] = i < terms ? term_column(p, term)[s.row] : zero();
            factors[b].y = i < terms ? products[term ^ 1] : zero();
            factors[b].c = i < terms ? term_column(p, term ^ 1)[j + 1] : zero();
        }
        UNROLL
        for (int b = 0; b < BATCH; b++) {
            const scalar sum = add(add(own[b], own[b + BATCH]), below[b]);
            news.y = subtract_product(add(news.y, sum), entries[b], factors[b].y);
            news.c = subtract_product(news.c, entries[b], conjugate(factors[b].c));
        }
    }
    news.c = add(news.c, stale);
    return news;
}

/* Entry `place` below the diagonal of the column to be reduced next. */
INLINE void leave_column_entry(const panel_job *p, int row, int place, scalar entry)
{
    ((scalar *)p->x)[row] = choose(place >= 2, entry, zero());
    if (place == 1)
        ((shared_numbers *)p->numbers)->alpha = entry;
}

/* By one warp, from all warps' parts. */
INLINE void finish_row(const panel_job *p, int j, int row, two_sided step, scalar x, bool stores,
                       const block_memory *memory)
{
    row_news news = {zero(), zero()};
    real x_y = 0;
    UNROLL
    for (int w = 0; w < PANEL_WARPS; w++) {
        const row_news none = {zero(), zero()};
        const row_news part = w < block_warps() ? memory->parts[w][lane_index()] : none;
        news.y = add(news.y, part.y);
        news.c = add(news.c, part.c);
        x_y += w < block_warps() ? memory->forms[w][lane_index()] : 0;
    }
    const row_news first = {from_lane(news.y, CHUNK_ROWS, WARP), from_lane(news.c, CHUNK_ROWS, WARP)};
    finish_two_sided(&step, team_sum(whole_warp(), x_y), first);
    const row_update update = update_for(&step, news, x, row - (j + 1));
    const scalar next = next_column_entry(&step, news, update);
    if (!stores)
        return;
    const scaling by = stored_scaling(step.h);
    const scalar u = scale(by.apply, update.u);
    term_column(p, 2 * j)[row] = u;
    term_column(p, 2 * j + 1)[row] = scale(by.undo, update.w);
    term_column(p, 2 * (j + 2 * PANEL_STEPS))[row] = u;
    leave_column_entry(p, row, row - (j + 1), next);
    if (p->r.q.vectors.rows > 0)
        ((scalar *)p->r.q.vectors.data)[row + j * p->r.q.vectors.column_stride] = u;
    const band_entry entry = {step.beta, real_part(next)};
    if (row == j + 1)
        store_step(&p->r, 0, j, entry, step.h);
}

/* A chunk's rows stay the same through the panel. Its last lane has the trailing matrix's first row. */
INLINE int row_in_chunk(int chunk, int j)
{
    return lane_index() == CHUNK_ROWS ? j + 1 : chunk * CHUNK_ROWS + lane_index();
}

/* The second half of a step, for one chunk. */
INLINE void finish_chunk(const panel_job *p, row_sources sources, int chunk, int j, scalar alpha,
                         block_memory *memory)
{
    const scalar *products = ((const shared_numbers *)p->numbers)->products;
    const int thread = thread_index();
    const int row = row_in_chunk(chunk, j);
    const bool is_live = row > j + 1 && row < p->r.matrix.rows;
    const scalar x = warp_index() == 0 && is_live ? ((const scalar *)p->x)[row] : zero();
    const real square = real_part(products[(ptrdiff_t)2 * j]);

    /* xᴴ y = xᴴ A x - 2 Re (Uᴴ x)ᴴ (Wᴴ x). A block has no fewer threads than the grid has blocks. */
    const real form = thread < grid_blocks() ? forms_of(p)[thread] : 0;
    const scalar u_x = thread < j ? products[(ptrdiff_t)2 * thread] : zero();
    const scalar w_x = thread < j ? products[2 * thread + 1] : zero();
    memory->parts[warp_index()][lane_index()] = gather_row(p, sources, j);
    memory->forms[warp_index()][lane_index()] = form - 2 * real_part(mul(conjugate(u_x), w_x));
    block_barrier();
    if (warp_index() == 0)
        finish_row(p, j, row, start_two_sided(alpha, square), x,
                   is_live || (chunk == 0 && lane_index() == CHUNK_ROWS), memory);
}

/* Finished rows repeat the first live one. */
INLINE row_sources sources_in_chunk(const panel_job *p, partition cut, int chunk, int j)
{
    return sources_of(p, cut, MIN(MAX(row_in_chunk(chunk, j), j + 1), (int)p->r.matrix.rows - 1));
}

INLINE void reduce_panel(const arguments *given)
{
    const panel_job *p = &given->job;
    block_memory *memory = (block_memory *)shared_memory();
    shared_numbers *numbers = (shared_numbers *)p->numbers;
    const scalar *a = (const scalar *)p->r.matrix.data;
    const int m = (int)p->r.matrix.rows;
    const partition cut = partition_for(m);
    const share mine = take_share(p, cut, given->kept, (kept_unit *)(memory + 1));
    const int thread = (int)block_index() * block_threads() + thread_index();
    for (int row = thread; row < cut.strips * STRIP_ROWS; row += grid_blocks() * block_threads())
        leave_column_entry(p, row, row, row < m ? a[row] : zero());
    if (thread == 0)
        band_of(&p->r.band, 0)->diagonal = real_part(a[0]);

    finish_copies();
    uint32_t barriers = (uint32_t)p->earlier_panels * 2 * PANEL_STEPS;
    UNROLL_BY(1)
    for (int j = 0; j < PANEL_STEPS; j++) {
        arrive_in_grid(p->arrivals);
        await_grid(p->arrivals, ++barriers);
        const scalar alpha = numbers->alpha;
        multiply(p, mine, j, memory);
        arrive_in_grid(p->arrivals);
        row_sources sources = sources_in_chunk(p, cut, (int)block_index(), j);
        await_grid(p->arrivals, ++barriers);
        for (int chunk = (int)block_index(); chunk * CHUNK_ROWS < m; chunk += grid_blocks()) {
            if (chunk != block_index()) {
                sources = sources_in_chunk(p, cut, chunk, j);
                block_barrier();
            }
            finish_chunk(p, sources, chunk, j, alpha, memory);
        }
    }
}

KERNEL(panel_kernel, reduce_panel, arguments, PANEL_WARPS *WARP, 1);

orthon_status TYPED(tridiagonal_panel)(const queue *q, const panel_job *job)
{
    const int warps = MIN(q->gpu.registers / (PANEL_REGISTERS * WARP), PANEL_WARPS);
    const size_t unit_bytes = (size_t)warps * sizeof(kept_unit);
    const arguments p = {*job, (int)((q->gpu.shared_bytes - sizeof(block_memory)) / unit_bytes)};
    const launch_shape shape = {MIN(q->gpu.multiprocessors, warps * WARP), warps * WARP,
                                sizeof(block_memory) + (size_t)p.kept * unit_bytes, 1, true};
    return gpu_launch(q, &panel_kernel, shape, &p);
}

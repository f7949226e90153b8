/* Steps of Householder tridiagonalization (two_sided.h) of a matrix that is too large for the chip.
 *
 * The matrix in memory stays as it is, and stands for A - U Wᴴ - W Uᴴ. A step reads its lower triangle once,
 * and has two halves with a barrier after each:
 *  1. Warps multiply their share of the triangle by x, for its rows and for its mirror image, and leave
 *     partial sums. Blocks form Uᴴ x, Wᴴ x, ‖x‖² and xᴴ A x.
 *  2. Blocks add up y and c for their rows, and write u, w and the next x.
 *
 * A strip is a pack of rows for each lane, and reaches to the right edge of its diagonal block. It is cut into
 * units of a few columns, and each warp has a run of units. The direction alternates, so that a step starts on
 * what the last one left in the cache. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/two_sided.h"

enum {
    STRIP_ROWS = STRIP_BYTES / sizeof(scalar),
    UNIT_COLUMNS = 8,
    DIAGONAL_UNITS = STRIP_ROWS / UNIT_COLUMNS,
    CHUNK_ROWS = WARP - 1 /* the last lane has the trailing matrix's first row, which every chunk needs */
};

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

typedef struct {
    row_news parts[PANEL_WARPS][WARP];
    scalar slots[PANEL_WARPS];
} block_memory;

typedef struct {
    int strips, units;
    int run; /* units of a warp */
} partition;

INLINE int first_unit(int strip)
{
    return DIAGONAL_UNITS * (strip * (strip + 1) / 2);
}

INLINE int strip_of_unit(int unit)
{
    int strip = 0;
    while (first_unit(strip + 1) <= unit)
        strip++;
    return strip;
}

INLINE partition partition_for(int m)
{
    const int strips = DIVIDE_UP(m, STRIP_ROWS);
    const int units = first_unit(strips - 1) + DIVIDE_UP(m, UNIT_COLUMNS);
    const partition cut = {strips, units, DIVIDE_UP(units, grid_blocks() * block_warps())};
    return cut;
}

/* Where a warp of the grid leaves its sums for a strip's rows. No two pairs that occur have the same sum. */
INLINE scalar *row_sums_of(const panel_job *p, int warp, int strip)
{
    return (scalar *)p->row_sums + (ptrdiff_t)(warp + strip) * STRIP_ROWS;
}

INLINE scalar *term_column(const panel_job *p, int term)
{
    return (scalar *)p->panel.data + ((term & 1) * PANEL_STEPS + term / 2) * p->panel.column_stride;
}

/* Adds a unit's product to `sums`, and stores its mirror's. Returns the lane's part of xᴴ A x. */
INLINE real multiply_unit(const panel_job *p, int strip, int unit, pack x_rows, pack *sums)
{
    const int m = (int)p->r.matrix.rows;
    const int row = strip * STRIP_ROWS + lane_index() * PACK;
    const int first = unit * UNIT_COLUMNS;
    const scalar *x = (const scalar *)p->x + first;

    /* Rows and columns past the end repeat others, and meet zeros in x. */
    const scalar *source = (const scalar *)p->r.matrix.data + (row < m ? row : 0);
    pack entries[UNIT_COLUMNS];
    pack x_columns[UNIT_COLUMNS / PACK];
    UNROLL
    for (int k = 0; k < UNIT_COLUMNS; k++)
        entries[k] = *(const pack *)(source + MIN(first + k, m - 1) * p->r.matrix.column_stride);
    UNROLL
    for (int k = 0; k < UNIT_COLUMNS / PACK; k++)
        x_columns[k] = ((const pack *)x)[k];
    const int mine = lane_index() / (WARP / UNIT_COLUMNS);
    const scalar my_x = x[mine];

    scalar mirrored[UNIT_COLUMNS];
    UNROLL
    for (int k = 0; k < UNIT_COLUMNS; k++) {
        mirrored[k] = zero();
        UNROLL
        for (int i = 0; i < PACK; i++) {
            mirrored[k] = add_inner(mirrored[k], entries[k].at[i], x_rows.at[i]);
            sums->at[i] = add_product(sums->at[i], entries[k].at[i], x_columns[k / PACK].at[k % PACK]);
        }
    }
    const scalar total = sum_lines(mirrored, UNIT_COLUMNS);
    if (lane_index() % (WARP / UNIT_COLUMNS) != 0)
        return 0;
    const bool has_mirror = unit < strip * DIAGONAL_UNITS;
    if (has_mirror)
        ((scalar *)p->column_sums.data)[first + mine + strip * p->column_sums.column_stride] = total;
    return real_part(mul(conjugate(my_x), total)) * (has_mirror ? REAL(2) : REAL(1));
}

/* A warp's units, from `begin` to before `end`, which lie in the strips from `top` to `bottom`. */
typedef struct {
    int warp, begin, end, top, bottom;
} share;

INLINE share share_of_warp(partition cut)
{
    const int warp = (int)block_index() * block_warps() + warp_index();
    const int begin = warp * cut.run;
    const int end = MIN(begin + cut.run, cut.units);
    const share s = {warp, begin, end, strip_of_unit(begin), begin < end ? strip_of_unit(end - 1) : -1};
    return s;
}

INLINE real multiply_share(const panel_job *p, share s, bool goes_back)
{
    real form = 0;
    UNROLL_BY(1)
    for (int i = s.top; i <= s.bottom; i++) {
        const int strip = goes_back ? s.top + s.bottom - i : i;
        const int begin = MAX(s.begin - first_unit(strip), 0);
        const int end = MIN(s.end, first_unit(strip + 1)) - first_unit(strip);
        const pack x_rows = ((const pack *)p->x)[strip * WARP + lane_index()];
        pack sums;
        UNROLL
        for (int k = 0; k < PACK; k++)
            sums.at[k] = zero();
        UNROLL_BY(1)
        for (int unit = begin; unit < end; unit++)
            form += multiply_unit(p, strip, goes_back ? begin + end - 1 - unit : unit, x_rows, &sums);
        ((pack *)row_sums_of(p, s.warp, strip))[lane_index()] = sums;
    }
    return form;
}

/* The last blocks come first, as they have the least of the triangle. */
INLINE void multiply_terms(const panel_job *p, int j, block_memory *memory)
{
    const scalar *x = (const scalar *)p->x;
    for (int term = grid_blocks() - 1 - (int)block_index(); term <= 2 * j; term += grid_blocks()) {
        const scalar *column = term < 2 * j ? term_column(p, term) : x;
        scalar sum = zero();
        UNROLL_BY(8)
        for (int row = j + 2 + thread_index(); row < p->r.matrix.rows; row += block_threads())
            sum = add_inner(sum, column[row], x[row]);
        sum = block_sum(sum, memory->slots);
        if (thread_index() == 0)
            ((shared_numbers *)p->numbers)->products[term] = sum;
    }
}

/* The warp's part of a row's y and c. */
INLINE row_news gather_row(const panel_job *p, partition cut, int j, int row)
{
    const int strip = row / STRIP_ROWS;
    const int last_warp = (MIN(first_unit(strip + 1), cut.units) - 1) / cut.run;
    const scalar *products = ((const shared_numbers *)p->numbers)->products;
    const scalar *next_column = (const scalar *)p->r.matrix.data + (j + 1) * p->r.matrix.column_stride;
    row_news news = {zero(), warp_index() == 0 ? next_column[row] : zero()};
    UNROLL_BY(4)
    for (int term = warp_index(); term < 2 * j; term += block_warps()) {
        const scalar entry = term_column(p, term)[row];
        news.y = subtract_product(news.y, entry, products[term ^ 1]);
        news.c = subtract_product(news.c, entry, conjugate(term_column(p, term ^ 1)[j + 1]));
    }
    UNROLL_BY(4)
    for (int warp = first_unit(strip) / cut.run + warp_index(); warp <= last_warp; warp += block_warps())
        news.y = add(news.y, row_sums_of(p, warp, strip)[row % STRIP_ROWS]);
    UNROLL_BY(4)
    for (int below = strip + 1 + warp_index(); below < cut.strips; below += block_warps())
        news.y = add(news.y, ((const scalar *)p->column_sums.data)[row + below * p->column_sums.column_stride]);
    return news;
}

/* xᴴ y, by one warp. */
INLINE real gather_form(const panel_job *p, int j)
{
    const scalar *products = ((const shared_numbers *)p->numbers)->products + (ptrdiff_t)2 * lane_index();
    real form = 0;
    UNROLL_BY(8)
    for (int block = lane_index(); block < grid_blocks(); block += WARP)
        form += forms_of(p)[block];
    if (lane_index() < j)
        form -= 2 * real_part(mul(conjugate(products[0]), products[1]));
    return team_sum(whole_warp(), form);
}

/* Entry `place` below the diagonal of the column to be reduced next. */
INLINE void leave_column_entry(const panel_job *p, int row, int place, scalar entry)
{
    ((scalar *)p->x)[row] = choose(place >= 2, entry, zero());
    if (place == 1)
        ((shared_numbers *)p->numbers)->alpha = entry;
}

INLINE void finish_rows(const panel_job *p, partition cut, int j, scalar alpha, block_memory *memory)
{
    const int m = (int)p->r.matrix.rows;
    const shared_numbers *numbers = (const shared_numbers *)p->numbers;
    const bool finishes = warp_index() == block_warps() - 1;
    for (int chunk = (int)block_index(); j + 1 + chunk * CHUNK_ROWS < m; chunk += grid_blocks()) {
        const bool is_first = lane_index() == CHUNK_ROWS;
        const int row = is_first ? j + 1 : j + 2 + chunk * CHUNK_ROWS + lane_index();
        const bool stores = is_first ? chunk == 0 : row < m;
        const scalar x = finishes && !is_first && row < m ? ((const scalar *)p->x)[row] : zero();
        const real square = real_part(numbers->products[(ptrdiff_t)2 * j]);
        const real x_y = finishes ? gather_form(p, j) : 0;
            memory->parts[warp_index()][lane_index()] = gather_row(p, cut, j, MIN(row, m - 1));
        block_barrier();
        if (finishes) {
            row_news news = memory->parts[0][lane_index()];
            UNROLL_BY(4)
            for (int w = 1; w < block_warps(); w++) {
                news.y = add(news.y, memory->parts[w][lane_index()].y);
                news.c = add(news.c, memory->parts[w][lane_index()].c);
            }
            const row_news first = {from_lane(news.y, CHUNK_ROWS, WARP), from_lane(news.c, CHUNK_ROWS, WARP)};
            two_sided step = start_two_sided(alpha, square);
            finish_two_sided(&step, x_y, first);
            const row_update update = update_for(&step, news, x, row - (j + 1));
            const scalar next = next_column_entry(&step, news, update);
            if (stores) {
                term_column(p, 2 * j)[row] = update.u;
                term_column(p, 2 * j + 1)[row] = update.w;
                term_column(p, 2 * (j + 2 * PANEL_STEPS))[row] = update.u;
                leave_column_entry(p, row, row - (j + 1), next);
                store_step(&p->r, 0, j, row, &step, update.u, next);
            }
        }
        block_barrier();
    }
}

INLINE void reduce_panel(const panel_job *p)
{
    block_memory *memory = (block_memory *)shared_memory();
    shared_numbers *numbers = (shared_numbers *)p->numbers;
    const scalar *a = (const scalar *)p->r.matrix.data;
    const int m = (int)p->r.matrix.rows;
    const partition cut = partition_for(m);
    const share mine = share_of_warp(cut);
    const int thread = (int)block_index() * block_threads() + thread_index();
    for (int row = thread; row < cut.strips * STRIP_ROWS; row += grid_blocks() * block_threads())
        leave_column_entry(p, row, row, row < m ? a[row] : zero());
    if (thread == 0)
        band_of(&p->r.band, 0)->diagonal = real_part(a[0]);

    uint32_t barriers = (uint32_t)p->earlier_panels * 2 * PANEL_STEPS;
    UNROLL_BY(1)
    for (int j = 0; j < PANEL_STEPS; j++) {
        grid_barrier(p->arrivals, ++barriers);
        const scalar alpha = numbers->alpha;
        multiply_terms(p, j, memory);
        const scalar form = block_sum(from_real(multiply_share(p, mine, j & 1)), memory->slots);
        if (thread_index() == 0)
            forms_of(p)[block_index()] = real_part(form);
        grid_barrier(p->arrivals, ++barriers);
        finish_rows(p, cut, j, alpha, memory);
    }
}

KERNEL(panel_kernel, reduce_panel, panel_job, PANEL_WARPS *WARP, 1);

orthon_status TYPED(tridiagonal_panel)(const queue *q, const panel_job *job)
{
    const int warps = MIN(q->gpu.registers / (PANEL_REGISTERS * WARP), PANEL_WARPS);
    const launch_shape shape = {q->gpu.multiprocessors, warps * WARP, sizeof(block_memory), 1, true};
    return gpu_launch(q, &panel_kernel, shape, job);
}

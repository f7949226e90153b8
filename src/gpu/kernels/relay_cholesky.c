/* Cholesky's factorization of a panel, from left to right in columns of pieces (stages/piece.h). The pieces
 * below the first row of them form bands of three. A leg of the relay finishes one column of one band:
 *
 *     S = A(i, j) - Σ L(i, k) L(j, k)ᴴ over k < j,    L(i, j) = S L(j, j)⁻ᴴ.
 *
 * Its first warp makes L(j, j), which saves waiting for another block to, and the others follow that warp a
 * few columns behind. Each leg has a block, unless there is only one band: then a block runs them all.
 *
 * Terms that cancel most of an entry must go in one by one, or the later ones would be rounded at the size of
 * the first. Any others must go in short sums, or the roundings of equal ones would add up. A group of
 * columns counts as cancelling if its pivots differ much, or if it is the first and its terms fall. A bit for
 * each is kept above the diagonal. Over whole pieces without such a group, the sums are banked.
 *
 * The working copy of L is that of A scaled as math/pivot.h says. The caller's is written on the side. */
#include "front_barrier.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/piece.h"
#include "gpu/system_launchers.h"
#include "math/pivot.h"

enum { BAND = CHOLESKY_BAND / WARP, WARPS = BAND + 1 };
enum { BLOCKS = sizeof(scalar) == 4 ? 3 : 2 }; /* on a multiprocessor */

/* A fate is 0, or the first bad pivot counted from the end, or this. */
#define NOT_FINITE UINT32_MAX

typedef struct {
    cholesky_job job;
    orthon_view source;
    int columns, bands; /* of pieces, in the panel */
    int legs;           /* of a matrix */
} arguments;

typedef struct {
    uint32_t ticket, cancelling, counts[2], slots[WARPS];
    piece pieces[WARPS];
} block_memory;

typedef struct {
    const arguments *p;
    block_memory *memory;
    int64_t index;
    int n, column, band;
    int top, left; /* of the warp's piece */
    bool has_piece;
    uint32_t *progress; /* of each band in columns, and then the legs that have ended; null without a relay */
    scalar *l;          /* the working copy */
    real row_root;      /* undoes the scaling of the lane's row */
    long_pivot pivot;   /* of that row, in the first warp */
    uint32_t fate;
} leg;

INLINE scalar *entry_of_l(const leg *g, int i, int j)
{
    return g->l + (i * g->p->job.m.a.row_stride + j);
}

/* The sums start as -A, below the diagonal. Rows past the end repeat the last. */
INLINE void load_piece(leg *g, scalar sums[PIECE_SUMS])
{
    const orthon_view *source = &g->p->source;
    const task *t = &g->p->job.m.t;
    const scalar *matrix = matrix_at(source, g->index);
    const int64_t row = MIN(g->top + lane_index(), g->n - 1);
    const real diagonal = real_part(matrix[row * (source->row_stride + source->column_stride)]);
    g->row_root = diagonal_root(t, g->index, row);
    const real column_root = diagonal_root(t, g->index, g->left + lane_index());
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++) {
        const scalar *line = matrix + MIN(g->top + row_of_sum(e), g->n - 1) * source->row_stride;
        sums[e] = line[MIN(g->left + column_of_sum(e), g->n - 1) * source->column_stride];
    }
    if (warp_index() == 0) {
        UNROLL
        for (int e = 0; e < PIECE_SUMS; e++)
            sums[e] = choose(column_of_sum(e) < MIN(row_of_sum(e), g->n - 1 - g->top), sums[e], zero());
    }

    const bool is_loaded = g->p->job.is_loaded;
    const real of_row = is_loaded ? 1 : over_binade(g->row_root);
    const real of_column = is_loaded ? 1 : over_binade(column_root);
    uint32_t magnitude = real_magnitude(diagonal);
    g->pivot = long_pivot_from(of_row * of_row * diagonal);
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++) {
        magnitude = include_magnitude(magnitude, sums[e]);
        const real of_line = real_from_lane(of_row, row_of_sum(e & 18), WARP);
        sums[e] = scale(-of_line * real_from_lane(of_column, column_of_sum(e & 13), WARP), sums[e]);
    }
    if (!is_loaded && !is_finite_magnitude(magnitude))
        g->fate = NOT_FINITE;
}

/* The warp's rows of the working copy, from column `left` on. Rows past the end are left out, and reach only
 * others like them. */
INLINE void start_fetching(const leg *g, int left)
{
    enum { ACROSS = WARP / PACK };
    const int i = lane_index() / ACROSS;
    const int j = lane_index() % ACROSS * PACK;
    const scalar *from = entry_of_l(g, g->top + i, left + j);
    UNROLL
    for (int down = 0; down < WARP; down += PACK, from += PACK * g->p->job.m.a.row_stride)
        if (g->top + i + down < g->n)
            start_streaming(&g->memory->pieces[warp_index()].at[i + down][j], from);
}

/* Only the first warp needs its pivots, but in a branch they would not be hidden among the products. */
INLINE void take_group(leg *g, scalar sums[PIECE_SUMS], int done, bool sums_first)
{
    const piece *pieces = g->memory->pieces;
    const int row = warp_index() == 0 ? lane_index() : 0;
    UNROLL
    for (int k = 0; k < GROUP; k += 2)
        g->pivot = less_squares(g->pivot, pack_at(pieces, row, done + (k & -PACK)).at[k % PACK],
                                pack_at(pieces, row, done + ((k + 1) & -PACK)).at[(k + 1) % PACK]);
    add_group(sums, &pieces[warp_index()], pieces, done, sums_first);
}

/* Each kind of group has a loop to itself. What the arms of a branch share would be moved before it. */
INLINE void take_piece(leg *g, scalar sums[PIECE_SUMS])
{
    uint32_t cancelling = g->memory->cancelling;
    UNROLL_BY(1)
    for (int done = 0; done < WARP;) {
        UNROLL_BY(1)
        for (; cancelling & 1; done += GROUP, cancelling >>= 1)
            take_group(g, sums, done, false);
        UNROLL_BY(1)
        for (; done < WARP && !(cancelling & 1); done += GROUP, cancelling >>= 1)
            take_group(g, sums, done, true);
    }
}

/* The last piece is on the relay's path, so the bank is closed before it. */
INLINE void add_earlier_columns(leg *g, scalar sums[PIECE_SUMS])
{
    enum { DEPOSITED = 4 }; /* pieces at a time */
    int ready = g->progress ? 0 : g->column;
    bank totals;
    bool is_open = false;
    UNROLL_BY(1)
    for (int k = 0; k < g->column; k++) {
        const int left = g->p->job.first + k * WARP;
        if (k >= ready)
            ready = await_both(g->progress + g->band, g->progress + (g->column - 1) / BAND, k + 1,
                               g->memory->counts);
        if (g->has_piece)
            start_fetching(g, left);
        if (thread_index() == 0)
            start_copy(&g->memory->cancelling, entry_of_l(g, left, left + 1), sizeof(uint32_t));
        finish_copies();
        block_barrier();
        const bool banks = g->has_piece && !g->memory->cancelling && k + 1 < g->column;
        if (banks && (!is_open || k % DEPOSITED == 0))
            deposit_sums(&totals, sums, is_open);
        if (!banks && is_open)
            withdraw_sums(&totals, sums);
        is_open = banks;
        if (g->has_piece)
            take_piece(g, sums);
        if (is_open && k + 2 == g->column) {
            withdraw_sums(&totals, sums);
            is_open = false;
        }
        block_barrier();
    }
}

INLINE void turn_to_rows(scalar x[WARP], piece *own)
{
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++)
        own->at[row_of_sum(e)][column_of_sum(e)] = negate(x[e]);
    warp_barrier();
    read_row(x, own);
    warp_barrier();
}

/* Row j of `columns` has column j of L(j, j), with the reciprocal on the diagonal. */
INLINE scalar entry_below(const piece *columns, int j, int i)
{
    return conjugate(pack_at(columns, j, i & -PACK).at[i % PACK]);
}

INLINE void eliminate_in_group(scalar x[WARP], const piece *columns, int j)
{
    UNROLL
    for (int c = j + 1; c < ROUND_UP(j + 1, GROUP); c++)
        x[c] = subtract_product(x[c], x[j], entry_below(columns, j, c));
}

/* The group of columns from `first` on, from all later ones. Returns whether it cancels. */
INLINE bool eliminate_group(const leg *g, scalar x[WARP], int first, const real inverses[GROUP])
{
    real least = inverses[0];
    const piece *columns = g->memory->pieces;
    bool cancels = g->left + first == 0 && abs2(entry_below(columns, 0, GROUP - 1)) >=
                                               REAL(1.25) * abs2(entry_below(columns, 1, GROUP - 1));
    UNROLL
    for (int k = 1; k < GROUP; k++) {
        cancels |= inverses[k] > 4 * least;
        least = MIN(least, inverses[k]);
    }
    const real inside = REAL(cancels);
    UNROLL
    for (int c = first + GROUP; c < WARP; c++) {
        scalar part = scale(inside, x[c]);
        UNROLL
        for (int j = first; j < first + GROUP; j++)
            part = subtract_product(part, x[j], entry_below(columns, j, c));
        x[c] = add(scale(1 - inside, x[c]), part);
    }
    return cancels;
}

INLINE void factor_diagonal(leg *g, scalar x[WARP])
{
    piece *columns = g->memory->pieces;
    const int lane = lane_index();
    uint32_t cancelling = 0;
    UNROLL
    for (int first = 0; first < WARP; first += GROUP) {
        if (g->left + first >= g->n)
            break;
        real inverses[GROUP];
        UNROLL
        for (int j = first; j < first + GROUP; j++) {
            const real inverse = inverses[j - first] = inverse_root(real_from_lane(g->pivot.total, j, WARP));
            x[j] = choose(lane > j, scale(inverse, x[j]), zero());
            g->pivot = less_square(g->pivot, x[j]);
            columns->at[j][lane] = choose(lane == j, from_real(inverse), x[j]);
            if (j == first + GROUP - 1)
                front_barrier(block_threads());
            else
                warp_barrier();
            eliminate_in_group(x, columns, j);
        }
        cancelling |= (uint32_t)eliminate_group(g, x, first, inverses) << first / GROUP;
    }
    if (lane == 0 && g->left + WARP < g->n)
        *(uint32_t *)entry_of_l(g, g->left, g->left + 1) = cancelling;
    if (g->top + lane < g->n && !(g->pivot.total >= SMALLEST_NORMAL))
        g->fate = MAX(g->fate, (uint32_t)(g->n - g->top - lane));
}

INLINE void follow_diagonal(const leg *g, scalar x[WARP])
{
    pack *row = (pack *)entry_of_l(g, MIN(g->top + lane_index(), g->n - 1), g->left);
    const piece *columns = g->memory->pieces;
    UNROLL
    for (int first = 0; first < WARP; first += GROUP) {
        real inverses[GROUP];
        front_barrier(block_threads());
        UNROLL
        for (int j = first; j < first + GROUP; j++) {
            inverses[j - first] = real_part(entry_below(columns, j, j));
            x[j] = scale(inverses[j - first], x[j]);
            eliminate_in_group(x, columns, j);
        }
        UNROLL
        for (int c = first; c < first + GROUP; c += PACK)
            if (g->top + lane_index() < g->n)
                row[c / PACK] = pack_of(x + c);
        eliminate_group(g, x, first, inverses);
    }
}

/* To the caller's factor, with zeros in the piece's mirror image. */
INLINE void store_piece(const leg *g, const scalar x[WARP])
{
    const orthon_view *factor = &g->p->job.m.t.p.right;
    piece *own = &g->memory->pieces[warp_index()];
    const bool is_diagonal = warp_index() == 0;
    write_row(own, x, g->row_root);
    if (is_diagonal)
        own->at[lane_index()][lane_index()] = from_real(g->row_root * root(g->pivot.total));
    own->at[lane_index() / PACK][WARP + lane_index() % PACK] = zero();
    warp_barrier();
    UNROLL_BY(1)
    for (int is_mirror = 0; is_mirror <= !is_diagonal; is_mirror++) {
        const tile zeros = {&own->at[0][WARP], 0, 0};
        const orthon_view part =
            part_of(factor, g->index, is_mirror ? g->left : g->top, is_mirror ? g->top : g->left);
        transfer_square(whole_warp(), is_mirror ? zeros : as_tile(own), &part, OUT_OF_TILE);
    }
    warp_barrier();
}

INLINE void run_leg(leg *g)
{
    const cholesky_job *job = &g->p->job;
    g->left = job->first + g->column * WARP;
    g->top = warp_index() == 0 ? g->left : job->first + (g->band * BAND + warp_index()) * WARP;
    g->has_piece = warp_index() == 0 || (g->top > g->left && g->top < g->n);
    scalar x[WARP] = {zero()};
    if (g->has_piece)
        load_piece(g, x);
    add_earlier_columns(g, x);
    if (g->has_piece)
        turn_to_rows(x, &g->memory->pieces[warp_index()]);
    if (warp_index() == 0)
        factor_diagonal(g, x);
    else if (g->has_piece)
        follow_diagonal(g, x);
    for (int j = 0; !g->has_piece && j < MIN(g->n - g->left, WARP); j += GROUP)
        front_barrier(block_threads());

    if (g->progress && g->fate)
        raise_to(&job->fates[g->index], g->fate);
    if (g->progress)
        report_progress(g->progress + g->band);
    else
        block_barrier();
    if (g->has_piece && (warp_index() > 0 || g->band == MIN(g->column / BAND, g->p->bands - 1)))
        store_piece(g, x);
}

/* By the last leg, which has waited for the progress of all others. */
INLINE void judge(const leg *g)
{
    const cholesky_job *job = &g->p->job;
    uint32_t fate = block_max(g->fate, g->memory->slots);
    if (g->progress)
        fate = is_finite_magnitude(job->m.magnitudes[g->index]) ? job->fates[g->index] : NOT_FINITE;
    if (thread_index() == 0)
        job->m.info[g->index] = fate == NOT_FINITE ? ORTHON_INFO_NOT_FINITE : fate ? g->n + 1 - (int)fate : 0;
    if (!fate)
        return;
    if (g->progress)
        await_progress(g->progress + g->p->bands, g->p->legs - 1, g->memory->counts);
    const orthon_view *factor = &job->m.t.p.right;
    const int64_t along = rows_are_contiguous(factor) ? factor->column_stride : factor->row_stride;
    const int64_t across = factor->column_stride + factor->row_stride - along;
    for (int line = warp_index(); line < g->n; line += block_warps())
        for (int place = lane_index(); place < g->n; place += WARP)
            matrix_at(factor, g->index)[line * across + place * along] = scale(NOT_A_NUMBER, zero());
}

/* The bands that have a piece below the diagonal in this column, or for the last column one without. */
#define legs_in_column(p, column) MAX((p)->bands - (column) / BAND, 1)

/* Legs start column by column, in all matrices. */
INLINE void find_leg(leg *g, int ticket)
{
    const arguments *p = g->p;
    const int batch = (int)p->source.batch;
    for (; ticket >= BAND * batch * legs_in_column(p, g->column); g->column += BAND)
        ticket -= BAND * batch * legs_in_column(p, g->column);
    const int legs = legs_in_column(p, g->column);
    g->column += ticket / batch / legs;
    g->band = p->bands - legs + ticket / batch % legs;
    g->index = ticket % batch;
    g->progress = p->job.counts + 1 + g->index * (p->bands + 1);
}

INLINE void factor_in_relay(const arguments *p)
{
    leg g;
    g.p = p;
    g.memory = (block_memory *)pinned_shared(shared_memory());
    g.n = (int)p->source.rows;
    g.index = block_index();
    g.column = g.band = 0;
    g.progress = nullptr;
    g.fate = 0;
    g.row_root = 1;
    g.pivot = long_pivot_from(1);
    if (p->job.counts)
        find_leg(&g, take_ticket(p->job.counts, &g.memory->ticket));
    g.l = matrix_at(&p->job.m.a, g.index);
    UNROLL_BY(1)
    do {
        run_leg(&g);
    } while (!g.progress && ++g.column < p->columns);
    if (g.left + WARP >= g.n)
        judge(&g);
    else
        report_progress(g.progress + p->bands);
}

KERNEL(relay_kernel, factor_in_relay, arguments, WARPS *WARP, BLOCKS);

orthon_status TYPED(relay_cholesky)(const queue *q, const cholesky_job *job)
{
    enum { COLUMNS_AHEAD = 6, RESERVED_BYTES = 1024 /* by the GPU, for each block */ };
    const int rows = (int)job->m.a.rows - job->first;
    arguments p = {*job, job->is_loaded ? job->m.a : job->m.t.p.a, DIVIDE_UP(job->count, WARP),
                   MAX(DIVIDE_UP(rows - WARP, CHOLESKY_BAND), 1), 0};
    for (int column = 0; column < p.columns; column++)
        p.legs += legs_in_column(&p, column);
    const int warps = MIN(DIVIDE_UP(rows, WARP), WARPS);
    size_t bytes = sizeof(block_memory) - (size_t)(WARPS - warps) * sizeof(piece);

    /* Where the relay's path is what takes the time, its legs are quicker with few others beside them. */
    const int64_t crowd = DIVIDE_UP(COLUMNS_AHEAD * job->m.a.batch * p.bands, q->gpu.multiprocessors);
    if (job->counts && crowd < BLOCKS)
        bytes = MAX(bytes, q->gpu.shared_bytes / (size_t)(crowd + 1) + RESERVED_BYTES);
    const int64_t blocks = job->m.a.batch * (job->counts ? p.legs : 1);
    return gpu_launch(q, &relay_kernel, independent_blocks(blocks, warps, bytes), &p);
}

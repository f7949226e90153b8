/* Matrices of any size n in shared memory, with a column a thread. A block has several, and their threads
 * follow each other with no regard to warps, so that the time is smooth in n. Such threads cannot shuffle.
 * They meet in their matrix's lines, at barriers of the whole block, which every matrix reaches alike.
 *
 * All columns of the block come first in its memory, and then a matrix_memory and the lines for each. */
#pragma once

#include "gpu/stages/spectrum.h"
#include "gpu/stages/tile.h"
#include "gpu/stages/two_sided.h"

/* Lines are padded to a multiple of LINE_GRAIN. Their room is counted in reals for each row. */
enum {
    LINE_GRAIN = 4,
    PARTS = IS_COMPLEX ? 2 : 1,
    WORK_REALS = MAX(8, 6 * PARTS),
    LINE_REALS = PARTS + 2 + WORK_REALS
};

/* Packs that are read at once lie in different banks if DEALT columns of two matrices do. */
enum { DEALT = 4, BANK_PACKS = 8 };

/* Of a block, and of a multiprocessor. */
enum { PACKED_WARPS = 20 };

typedef struct {
    alignas(PACK_BYTES) row_news first;
    scalar alpha;
    uint32_t matrix_magnitude, band_magnitude, coupling_magnitude;
} matrix_memory;

/* How the matrices lie in a block's memory. */
typedef struct {
    int n;
    int matrices;
    int pitch, matrix_pitch; /* of columns and of matrices, in packs */
    int line_bytes;          /* of a matrix, with its matrix_memory */
} packing;

typedef struct {
    team t; /* the thread alone */
    int n, padded;
    int k; /* its column */
    int pitch;
    pack *columns, *own;
    matrix_memory *memory;
} seat;

/* The threads beyond so many times n must return at once. */
INLINE int matrices_in_block(const packing *p, int64_t batch)
{
    return (int)MIN(p->matrices, batch - block_index() * p->matrices);
}

INLINE seat seat_at(const packing *p, int number, int k)
{
    const team alone = {1, 0, number, block_index() * p->matrices + number, true};
    pack *all = (pack *)shared_memory();
    pack *columns = all + (ptrdiff_t)(number * p->matrix_pitch);
    char *lines = (char *)(all + (ptrdiff_t)(p->matrices * p->matrix_pitch));
    const seat s = {alone,
                    p->n,
                    ROUND_UP(p->n, LINE_GRAIN),
                    pinned(k),
                    p->pitch,
                    columns,
                    (pack *)pinned_shared(columns + (ptrdiff_t)(k * p->pitch)),
                    (matrix_memory *)pinned_shared(lines + (ptrdiff_t)(number * p->line_bytes))};
    return s;
}

INLINE seat take_seat(const packing *p)
{
    return seat_at(p, thread_index() / p->n, thread_index() % p->n);
}

/* The same threads, but dealt to the matrices a few columns at a time, with the first columns last if they
 * are left over. Whole warps then fall idle as a reduction goes on. */
INLINE seat take_dealt_seat(const packing *p, int matrices)
{
    const int left_over = p->n % DEALT;
    const int deal = thread_index() / DEALT;
    const int beyond = thread_index() - matrices * (p->n - left_over);
    const int k =
        beyond >= 0 ? beyond / matrices : left_over + deal / matrices * DEALT + thread_index() % DEALT;
    return seat_at(p, (beyond >= 0 ? beyond : deal) % matrices, k);
}

INLINE pack *column_of(const seat *s, int k)
{
    return s->columns + (ptrdiff_t)(k * s->pitch);
}

INLINE scalar *gammas_of(const seat *s)
{
    return (scalar *)(s->memory + 1);
}

INLINE band_entry *band_line(const seat *s)
{
    return (band_entry *)(gammas_of(s) + s->padded);
}

/* Each stage has these to itself. */
INLINE scalar *work_line(const seat *s, int number)
{
    return (scalar *)(band_line(s) + s->padded) + (ptrdiff_t)(number * s->padded);
}

INLINE int pack_with(int row)
{
    return (int)((unsigned)row / PACK);
}

INLINE int packs_of(const seat *s)
{
    return pack_with(s->n + PACK - 1);
}

/* Zeros the first `count` work lines. They must be free, and the caller's next barrier ends it. */
INLINE void clear_lines(const seat *s, int count)
{
    for (int i = s->k; i < count * s->padded; i += s->n)
        work_line(s, 0)[i] = zero();
}

/* The largest over the matrix's threads. Each `slot` serves once. */
INLINE uint32_t largest_in(uint32_t *slot, uint32_t magnitude)
{
    raise_to(slot, magnitude);
    block_barrier();
    return *slot;
}

INLINE uint32_t entry_magnitude(band_entry entry)
{
    return MAX(real_magnitude(entry.above), real_magnitude(entry.diagonal));
}

/* A matrix of a view, turned so that neighbouring threads take neighbouring entries: `own` is the thread's in
 * the first line. */
typedef struct {
    scalar *own;
    int64_t line_stride;
    bool lines_are_rows;
} line_walk;

INLINE line_walk walk_lines(const seat *s, const orthon_view *view)
{
    const bool by_rows = rows_are_contiguous(view);
    const line_walk w = {matrix_at(view, s->t.index) +
                             s->k * (by_rows ? view->column_stride : view->row_stride),
                         by_rows ? view->row_stride : view->column_stride, by_rows};
    return w;
}

/* Fills the columns with the rows of the Hermitian matrix, scaled, or with zeros if it is not finite. Returns
 * its magnitude. */
INLINE uint32_t load_packed(const seat *s, const problem *p)
{
    const line_walk w = walk_lines(s, &p->a);
    const int first = w.lines_are_rows ? s->k : 0;
    const int end = w.lines_are_rows ? s->n : s->k + 1;
    const scalar *source = w.own;
    pack *target = s->columns;
    UNROLL_BY(4)
    for (int line = 0; line < s->n; line++, source += w.line_stride, target += s->pitch)
        if ((line >= first) & (line < end))
            start_copy(&UNPACKED(target, s->k), source, sizeof(scalar));
    if (s->k == 0)
        s->memory->matrix_magnitude = s->memory->band_magnitude = s->memory->coupling_magnitude = 0;
    finish_copies();
    block_barrier();

    /* What has come is one triangle of the matrix or of its conjugate. The thread mirrors its part. */
    const real sign = w.lines_are_rows != p->conjugated ? 1 : -1;
    uint32_t magnitude = 0;
    UNROLL_BY(4)
    for (int line = first; line < end; line++) {
        scalar *entry = &UNPACKED(column_of(s, line), s->k);
        const scalar x =
            make_scalar(real_part(*entry), choose_real(line == s->k, 0, sign * imaginary_part(*entry)));
        magnitude = include_magnitude(magnitude, x);
        if (IS_COMPLEX)
            *entry = x;
        UNPACKED(s->own, line) = conjugate(x);
    }
    for (int i = s->n; i < packs_of(s) * PACK; i++)
        UNPACKED(s->own, i) = zero();
    magnitude = largest_in(&s->memory->matrix_magnitude, magnitude);

    const real factor = scaling_for(magnitude).apply;
    for (int i = 0; i < packs_of(s); i++) {
        pack packed = s->own[i];
        UNROLL
        for (int e = 0; e < PACK; e++)
            packed.at[e] = choose(is_finite_magnitude(magnitude), scale(factor, packed.at[e]), zero());
        s->own[i] = packed;
    }
    return magnitude;
}

/* Stores factor times each column as the view's column `place`, which is the thread's own to give. */
INLINE void store_packed(const seat *s, const orthon_view *view, int place, real factor)
{
    int *columns_by_place = (int *)band_line(s);
    columns_by_place[place] = s->k;
    block_barrier();
    line_walk w = walk_lines(s, view);
    if (!w.lines_are_rows) {
        UNROLL_BY(4)
        for (int line = 0; line < s->n; line++, w.own += w.line_stride)
            *w.own = scale(factor, UNPACKED(column_of(s, columns_by_place[line]), s->k));
        return;
    }
    const pack *column = column_of(s, columns_by_place[s->k]);
    for (int i = 0; i < packs_of(s); i++) {
        const pack packed = column[i];
        UNROLL
        for (int e = 0; e < PACK; e++, w.own += w.line_stride)
            if (i * PACK + e < s->n)
                *w.own = scale(factor, packed.at[e]);
    }
}

static inline packing packing_for(int64_t n)
{
    const size_t lines = sizeof(matrix_memory) + (size_t)ROUND_UP(n, LINE_GRAIN) * LINE_REALS * sizeof(real);
    const int pitch = (int)(STAGGERED((size_t)n * sizeof(scalar)) / PACK_BYTES);
    const packing p = {(int)n, 1, pitch, ROUND_UP((int)n * pitch - DEALT, BANK_PACKS) + DEALT,
                       (int)STAGGERED(lines)};
    return p;
}

static inline size_t packed_bytes(const packing *p)
{
    return (size_t)p->matrices * (size_t)(p->matrix_pitch * PACK_BYTES + p->line_bytes);
}

/* Sets the matrices of a block. A multiprocessor takes a time for each warp, and for each wave of blocks a
 * latency. The prices are in warps, fitted to timings on an H100. */
static inline launch_shape pack_blocks(const queue *q, packing *p, int64_t batch)
{
    enum { WAVE_PRICE = 14, BLOCK_RESERVE = 1024 };
    launch_shape best = independent_blocks(0, 0, 0);
    int64_t least = INT64_MAX;
    for (packing tried = *p;
         tried.matrices * p->n <= PACKED_WARPS * WARP && packed_bytes(&tried) <= q->gpu.shared_bytes;
         tried.matrices++) {
        const int warps = DIVIDE_UP(tried.matrices * p->n, WARP);
        const int64_t blocks = DIVIDE_UP(batch, tried.matrices);
        const int64_t each = DIVIDE_UP(blocks, q->gpu.multiprocessors);
        const int64_t fitting =
            (int64_t)((q->gpu.shared_bytes + BLOCK_RESERVE) / (packed_bytes(&tried) + BLOCK_RESERVE));
        const int64_t waves = DIVIDE_UP(each, MIN(fitting, PACKED_WARPS / warps));
        const int64_t price =
            (each + waves) * warps + waves * WAVE_PRICE; /* larger blocks wait longer at barriers */
        if (price < least) {
            least = price;
            p->matrices = tried.matrices;
            best = independent_blocks(blocks, warps, packed_bytes(&tried));
        }
    }
    return best;
}

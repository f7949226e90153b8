/* A block's slab of columns, held in registers while reflectors come by.
 *
 * A team of lanes has COLUMNS neighbouring columns, and deals their packs round. The columns end where the
 * registers do, so the rows that a reflector leaves alone come first, and each phase of a loop over
 * reflectors skips a fixed number of packs. Reflectors come through a ring of two batches in shared memory. A
 * batch lies within one phase. */
#pragma once

#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"

enum {
    COLUMNS = 2,
    PACKS = LONGEST_COLUMN_BYTES / WARP / PACK_BYTES, /* of a lane in each column */
    ENTRIES = PACKS * PACK,
    PHASE_PACKS = PACKS / 8,
    SLAB_WARPS = 8,
    LONGEST_BATCH = 8
};

typedef struct {
    int lane_bits;
    int warps;   /* a power of two */
    int columns; /* of a block */
    int blocks;  /* of a matrix */
    int batch;   /* reflectors */
    int bytes;
} slab_shape;

typedef struct {
    team t;
    pack *memory;
    int lane_bits;
    int warp_column, next_warp_column; /* the first of the thread's warp, and of the next */
    int first_row;                     /* of the registers: at most zero */
    int first_column;                  /* of the block */
    int columns, batch;
    int pitch; /* packs of a reflector in the ring: each lane's, and one more, of which the first has γ */
} slab;

/* The fewest lanes whose registers hold so many rows, and for which a phase has a whole batch. */
static inline int least_lane_bits(int64_t rows)
{
    return bits_for(DIVIDE_UP(MAX(rows, (int64_t)8 * LONGEST_BATCH), ENTRIES));
}

static inline slab_shape slab_shape_for(const queue *q, int64_t columns, int lane_bits, int max_warps)
{
    slab_shape s;
    const int64_t all_warps = DIVIDE_UP(DIVIDE_UP(columns, COLUMNS) << lane_bits, WARP);
    s.lane_bits = lane_bits;
    s.warps = 1 << bits_for(MIN(all_warps, max_warps));
    s.columns = COLUMNS * s.warps * WARP >> lane_bits;
    s.blocks = (int)DIVIDE_UP(columns, s.columns);
    const int line_bytes = ((PACKS + 1) << lane_bits) * PACK_BYTES;
    const bool has_room =
        (size_t)line_bytes * 2 * LONGEST_BATCH <= q->gpu.shared_bytes * s.warps / (SLAB_WARPS + 1);
    s.batch = has_room ? LONGEST_BATCH : LONGEST_BATCH / 2;
    s.bytes = MAX(2 * s.batch * line_bytes, s.columns * ((PACKS / 2 << lane_bits) + 1) * PACK_BYTES);
    return s;
}

/* Block `number` of matrix `index`. */
INLINE slab take_slab(slab_shape shape, int rows, int index, int number)
{
    const int lanes = 1 << shape.lane_bits;
    const team t = {lanes, pinned(thread_index() & (lanes - 1)), pinned(thread_index() >> shape.lane_bits),
                    index, true};
    const int warp_columns = WARP * COLUMNS >> shape.lane_bits;
    const int first_column = pinned(number * shape.columns);
    const int warp_column = pinned(first_column + warp_index() * warp_columns);
    const slab s = {t,
                    (pack *)pinned_shared(shared_memory()),
                    shape.lane_bits,
                    warp_column,
                    warp_column + warp_columns,
                    ROUND_UP(rows, LONGEST_BATCH) - ENTRIES * lanes,
                    first_column,
                    shape.columns,
                    shape.batch,
                    (PACKS + 1) * lanes};
    return s;
}

INLINE int row_of(const slab *s, int entry)
{
    return s->first_row + (entry / PACK * s->t.lanes + s->t.lane) * PACK + entry % PACK;
}

INLINE int column_of(const slab *s, int c)
{
    return s->first_column + s->t.number * COLUMNS + c;
}

INLINE void clear_shared(int packs)
{
    pack zeros;
    UNROLL
    for (int i = 0; i < PACK; i++)
        zeros.at[i] = zero();
    UNROLL_BY(1)
    for (int i = thread_index(); i < packs; i += block_threads())
        ((pack *)shared_memory())[i] = zeros;
    block_barrier();
}

/* Moves one half of the slab's rows between a view and a tile that takes the ring's place. */
INLINE void transfer_half(const slab *s, const orthon_view *view, int half, tile_transfer way)
{
    const int rows = ENTRIES / 2 * s->t.lanes;
    const int top = s->first_row + half * rows;
    const int first = MAX(top, 0);
    orthon_view part = *view;
    part.data =
        matrix_at(view, s->t.index) + first * view->row_stride + s->first_column * view->column_stride;
    part.rows = MIN(top + rows, (int)view->rows) - first;
    const int columns = MIN((int)view->columns - s->first_column, s->columns);
    if (way == INTO_TILE && (part.rows < rows || columns < s->columns))
        clear_shared(s->columns * (rows / PACK + 1));
    const team whole_block = {block_threads(), thread_index(), 0, 0, true};
    const tile staged = {(scalar *)shared_memory() + (first - top), 1, rows + PACK};
    if (part.rows > 0)
        transfer(whole_block, staged, &part, 0, columns, way);
}

INLINE pack *in_tile(const slab *s, int c, int i)
{
    return s->memory +
           ((s->t.number * COLUMNS + c) * (PACKS / 2 * s->t.lanes + 1) + i * s->t.lanes + s->t.lane);
}

/* Entries outside the view are zero, and so is the ring afterwards. */
INLINE void load_slab(const slab *s, scalar x[COLUMNS][ENTRIES], const orthon_view *view)
{
    UNROLL
    for (int half = 0; half < 2; half++) {
        transfer_half(s, view, half, INTO_TILE);
        finish_copies();
        block_barrier();
        UNROLL
        for (int at = 0; at < COLUMNS * PACKS / 2; at++) {
            const pack packed = *in_tile(s, at % COLUMNS, at / COLUMNS);
            UNROLL
            for (int k = 0; k < PACK; k++)
                x[at % COLUMNS][half * ENTRIES / 2 + at / COLUMNS * PACK + k] = packed.at[k];
        }
        block_barrier();
    }
    clear_shared(2 * s->batch * s->pitch);
}

INLINE void store_slab(const slab *s, scalar x[COLUMNS][ENTRIES], const orthon_view *view)
{
    UNROLL
    for (int half = 0; half < 2; half++) {
        block_barrier();
        UNROLL
        for (int at = 0; at < COLUMNS * PACKS / 2; at++) {
            pack packed;
            UNROLL
            for (int k = 0; k < PACK; k++)
                packed.at[k] = x[at % COLUMNS][half * ENTRIES / 2 + at / COLUMNS * PACK + k];
            *in_tile(s, at % COLUMNS, at / COLUMNS) = packed;
        }
        block_barrier();
        transfer_half(s, view, half, OUT_OF_TILE);
    }
}

INLINE pack *in_ring(const slab *s, int j)
{
    return s->memory + (ptrdiff_t)((j & (2 * s->batch - 1)) * s->pitch);
}

/* Where a reflector's pack number `i`, counted from the matrix's first row, lies in its line of the ring. */
INLINE int place_in_line(const slab *s, int i)
{
    const int k = i - s->first_row / PACK;
    return (k & (s->t.lanes - 1)) * (PACKS + 1) + (k >> s->lane_bits);
}

INLINE int phase_of_row(const slab *s, int row)
{
    return (int)((unsigned)(row - s->first_row) / (PHASE_PACKS * PACK) >> s->lane_bits);
}

/* Starts to bring the batch that begins with reflector `first`, as far as its phase reads it. */
INLINE void fetch_batch(const slab *s, const reflectors *q, int first)
{
    const int packs = (int)q->vectors.column_stride / PACK;
    const int skipped = MAX(s->first_row / PACK + phase_of_row(s, first) * PHASE_PACKS * s->t.lanes, 0);
    UNROLL_BY(1)
    for (int j = first + warp_index(); j < first + s->batch; j += block_warps()) {
        const pack *from = (const pack *)(matrix_at(&q->vectors, s->t.index) + j * q->vectors.column_stride);
        pack *line = in_ring(s, j);
        pack *to = line + place_in_line(s, skipped + lane_index());
        UNROLL_BY(4)
        for (int i = skipped + lane_index(); i < packs; i += WARP, to += WARP >> s->lane_bits)
            start_copy(to, from + i, PACK_BYTES);
        if (lane_index() == 0)
            start_copy(line + PACKS, matrix_at(&q->gammas, s->t.index) + j, sizeof(scalar));
    }
}

/* Σ conj(u) x over the lane's packs from `skipped` on, which is a constant. */
INLINE scalar lane_product(const scalar u[ENTRIES], const scalar x[ENTRIES], int skipped)
{
    enum { CHAINS = IS_COMPLEX ? 1 : PACK };
    scalar sums[CHAINS];
    UNROLL
    for (int i = 0; i < CHAINS; i++)
        sums[i] = mul(conjugate(u[skipped * PACK + i]), x[skipped * PACK + i]);
    UNROLL
    for (int i = skipped * PACK + CHAINS; i < ENTRIES; i++)
        sums[i % CHAINS] = add_inner(sums[i % CHAINS], u[i], x[i]);
    UNROLL
    for (int i = 1; i < CHAINS; i++)
        sums[0] = add(sums[0], sums[i]);
    return sums[0];
}

/* Sums `count` numbers over the team, side by side. */
INLINE void sum_each(const slab *s, scalar *sums, int count)
{
    UNROLL
    for (int mask = 1; mask < WARP; mask *= 2) {
        if (mask >= s->t.lanes)
            break;
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = add(sums[i], from_partner(sums[i], mask));
    }
}

INLINE pack *own_packs(const slab *s, int j)
{
    return in_ring(s, j) + (ptrdiff_t)s->t.lane * (PACKS + 1);
}

INLINE void read_reflector(const slab *s, scalar u[ENTRIES], int j, int skipped)
{
    const pack *own = own_packs(s, j);
    UNROLL
    for (int i = skipped; i < PACKS; i++) {
        const pack packed = own[i];
        UNROLL
        for (int k = 0; k < PACK; k++)
            u[i * PACK + k] = packed.at[k];
    }
}

INLINE void subtract_multiple(scalar x[ENTRIES], scalar weight, const scalar u[ENTRIES], int skipped)
{
    UNROLL
    for (int i = skipped * PACK; i < ENTRIES; i++)
        x[i] = subtract_product(x[i], weight, u[i]);
}

/* x = H x or Hᴴ x, for reflector j of the ring. */
INLINE void reflect(const slab *s, scalar x[COLUMNS][ENTRIES], int j, bool by_adjoint, int skipped)
{
    const scalar gamma = in_ring(s, j)[PACKS].at[0];
    scalar u[ENTRIES] = {zero()};
    read_reflector(s, u, j, skipped);
    scalar products[COLUMNS] = {lane_product(u, x[0], skipped), lane_product(u, x[1], skipped)};
    sum_each(s, products, COLUMNS);
    UNROLL
    for (int c = 0; c < COLUMNS; c++)
        subtract_multiple(x[c], mul(by_adjoint ? conjugate(gamma) : gamma, products[c]), u, skipped);
}

/* Calls function(arguments, skipped) for a row's phase. It is no loop, as the loops within must see constant
 * lengths, or their arrays leave the registers. */
#define IN_PHASE(phase, function, ...)                       \
    ((phase) == 0   ? function(__VA_ARGS__, 0)               \
     : (phase) == 1 ? function(__VA_ARGS__, PHASE_PACKS)     \
     : (phase) == 2 ? function(__VA_ARGS__, 2 * PHASE_PACKS) \
     : (phase) == 3 ? function(__VA_ARGS__, 3 * PHASE_PACKS) \
     : (phase) == 4 ? function(__VA_ARGS__, 4 * PHASE_PACKS) \
     : (phase) == 5 ? function(__VA_ARGS__, 5 * PHASE_PACKS) \
     : (phase) == 6 ? function(__VA_ARGS__, 6 * PHASE_PACKS) \
                    : function(__VA_ARGS__, 7 * PHASE_PACKS))

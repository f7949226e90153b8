/* How a matrix lies in the registers of a crew, which is a block or half a warp, and QR's load and store
 * stages for it.
 *
 * Columns are dealt round to teams of lanes, and a column's packs round its team. So the part that is left
 * stays evenly spread, and as the matrix ends where the registers do, that part is a corner of every thread's
 * share. A step has a phase for each size of that corner, and a small matrix starts in a late one.
 *
 * A tile in shared memory has columns as long as the registers', with zeros round the matrix. A comes in by
 * it, each column returns there when its turn comes, and Q leaves by it. Two more columns take turns with the
 * reflector of a step. */
#pragma once

#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "math/reflector.h"

/* A share takes an eighth more than powers of two would, so that the sizes just past those need no more
 * warps. */
enum { PHASES = 9, PACKS = PACK == 4 ? 5 : PHASES, SLOTS = PACK == 4 ? PHASES : 5, MAX_WARPS = 8 };

#define packs_in(phase) DIVIDE_UP((phase) * PACKS, PHASES)
#define slots_in(phase) DIVIDE_UP((phase) * SLOTS, PHASES)

typedef struct {
    problem p;
    int lane_bits; /* of a team */
    int threads;   /* of a crew: half a warp, or whole ones */
    int bytes;     /* of a crew */
} arguments;

/* What is known of each column. */
typedef struct {
    reflector h;
    real sign, undo; /* of R's diagonal entry, and of the scaling */
} column_notes;

typedef struct {
    scalar x[SLOTS][PACKS * PACK];
    int lanes, lane, teams, team;
    int end_row; /* with the padding */
    int columns; /* that the registers hold now */
    int pitch;   /* of the tile, in packs */
    pack *tile;  /* the thread's first pack of column 0; the reflectors' columns are -1 and -2 */
    column_notes *notes;
} state;

INLINE void begin(state *s, const arguments *a)
{
    const int thread = thread_index() % a->threads;
    pack *memory = (pack *)(shared_memory() + (ptrdiff_t)(thread_index() / a->threads * a->bytes));
    s->lanes = pinned(1 << a->lane_bits);
    s->lane = thread & (s->lanes - 1);
    s->teams = a->threads >> a->lane_bits;
    s->team = pinned(thread >> a->lane_bits);
    s->end_row = ROUND_UP((int)a->p.a.rows, PACK);
    s->columns = (int)a->p.a.columns;
    s->pitch = PACKS * s->lanes | 1;
    s->tile = (pack *)pinned_shared(memory + (2 * s->pitch + s->lane));
    s->notes = (column_notes *)pinned_shared(memory + (ptrdiff_t)((s->columns + 2) * s->pitch));
}

/* The crew's lanes in this warp. */
INLINE team warp_of_crew(const arguments *a)
{
    const int bits = trailing_zeros(WARP) - (a->threads < WARP);
    team t = join_team(bits, WARP >> bits, a->p.a.batch);
    if (a->threads > WARP) {
        t.index = block_index();
        t.stores = true;
    }
    return t;
}

INLINE int thread_in_crew(const state *s)
{
    return s->team * s->lanes + s->lane;
}

INLINE int column_of(const state *s, int slot)
{
    return s->columns - (SLOTS - slot) * s->teams + s->team;
}

INLINE pack *own_pack(const state *s, int column, int i)
{
    return s->tile + (column * s->pitch + i * s->lanes);
}

/* From row 0 on. */
INLINE pack *packs_of_column(const state *s, int column)
{
    return own_pack(s, column, PACKS) - s->lane - s->end_row / PACK;
}

INLINE scalar *column_in_tile(const state *s, int column)
{
    return (scalar *)packs_of_column(s, column);
}

/* The first step that needs no more than so small a phase. */
INLINE int start_of_phase(const state *s, int phase)
{
    return MAX(s->end_row - packs_in(phase) * PACK * s->lanes, s->columns - slots_in(phase) * s->teams);
}

/* Each warp moves some of the columns. */
INLINE void transfer_tile(const state *s, const arguments *a, const orthon_view *view, int columns,
                          tile_transfer way)
{
    const team t = warp_of_crew(a);
    const int width = DIVIDE_UP(columns, block_warps());
    const int first = warp_index() * width;
    const tile part = {column_in_tile(s, first), 1, s->pitch * PACK};
    if (first < columns && (t.stores || way == INTO_TILE))
        transfer(t, part, view, first, MIN(width, columns - first), way);
}

INLINE void write_slot(const state *s, int column, int slot)
{
    UNROLL
    for (int i = 0; i < PACKS && slot < SLOTS; i++) {
        pack packed;
        UNROLL
        for (int k = 0; k < PACK; k++)
            packed.at[k] = s->x[slot % SLOTS][i * PACK + k];
        *own_pack(s, column, i) = packed;
    }
}

/* The columns from `first` to before `end`. */
INLINE void write_slots(const state *s, int first, int end)
{
    UNROLL
    for (int c = 0; c < SLOTS; c++)
        if (column_of(s, c) >= first && column_of(s, c) < end)
            write_slot(s, column_of(s, c), c);
    block_barrier();
}

/* A column before the first comes from a reflector's, which has zeros. Returns its magnitude. */
INLINE uint32_t read_scaled(state *s, int slot)
{
    const int column = column_of(s, slot);
    uint32_t magnitude = 0;
    UNROLL
    for (int i = 0; i < PACKS; i++) {
        const pack packed = *own_pack(s, MAX(column, -1), i);
        UNROLL
        for (int k = 0; k < PACK; k++) {
            s->x[slot][i * PACK + k] = packed.at[k];
            magnitude = include_magnitude(magnitude, packed.at[k]);
        }
    }
    UNROLL_BY(1)
    for (int mask = 1; mask < s->lanes; mask *= 2) {
        const uint32_t other = shuffle_word_xor(magnitude, mask);
        magnitude = MAX(magnitude, other);
    }
    const scaling by = scaling_for(magnitude);
    UNROLL
    for (int i = 0; i < PACKS * PACK; i++)
        s->x[slot][i] = scale(by.apply, s->x[slot][i]);
    if (s->lane == 0 && column >= 0)
        s->notes[column].undo = by.undo;
    return magnitude;
}

/* Scales each column by itself. Returns the matrix's info. */
INLINE int load_scaled(state *s, const arguments *a)
{
    pack zeros;
    UNROLL
    for (int k = 0; k < PACK; k++)
        zeros.at[k] = zero();
    UNROLL_BY(4)
    for (int i = thread_in_crew(s); i < (s->columns + 2) * s->pitch; i += a->threads)
        (own_pack(s, -2, 0) - s->lane)[i] = zeros;
    block_barrier();
    transfer_tile(s, a, &a->p.a, s->columns, INTO_TILE);
    finish_copies();
    block_barrier();
    bool fails = false;
    UNROLL
    for (int c = 0; c < SLOTS; c++)
        fails |= !is_finite_magnitude(read_scaled(s, c));
    const bool in_block = block_barrier_any(fails);
    return (a->threads > WARP ? in_block : team_any(warp_of_crew(a), fails)) ? ORTHON_INFO_NOT_FINITE
                                                                             : ORTHON_INFO_OK;
}

/* Takes R out of the tile, which leaves the reflectors' tails. Lanes go along R's smaller stride. */
INLINE void store_r(const state *s, const arguments *a, int count, real poison)
{
    const orthon_view *r = &a->p.right;
    const team t = warp_of_crew(a);
    const bool by_rows = rows_are_contiguous(r);
    const int length = (int)(by_rows ? r->columns : r->rows);
    const int lines = (int)(by_rows ? r->rows : r->columns);
    const int64_t global_step = block_warps() * (by_rows ? r->row_stride : r->column_stride);
    const int tile_step = block_warps() * (by_rows ? 1 : s->pitch * PACK);
    UNROLL_BY(1)
    for (int place = t.lane; place < length && t.stores; place += t.lanes) {
        const int i = by_rows ? warp_index() : place;
        const int j = by_rows ? place : warp_index();
        scalar *to = matrix_at(r, t.index) + i * r->row_stride + j * r->column_stride;
        scalar *from = column_in_tile(s, j) + i;
        const real factor = poison * (by_rows ? s->notes[j].undo : i < count ? s->notes[i].sign : 1);
        const int first = by_rows ? 0 : place;
        const int end = by_rows ? place + 1 : lines;
        UNROLL_BY(4)
        for (int line = warp_index(); line < lines;
             line += block_warps(), to += global_step, from += tile_step) {
            const column_notes *notes = &s->notes[MIN(line, s->columns - 1)];
            const scalar entry = scale(*(by_rows ? &notes->sign : &notes->undo), *from);
            const bool is_upper = line >= first && line < end;
            *to = scale(factor, choose(is_upper, entry, zero()));
            *from = choose(is_upper, zero(), *from);
        }
    }
    block_barrier();
}

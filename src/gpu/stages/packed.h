/* Square matrices of any size n in shared memory, with a team of 1, 2 or 4 lanes for each column. A block has
 * several, and their teams follow each other with no regard to warps, so that the time is smooth in n. They
 * meet in their matrix's lines, at barriers of the whole block, which every matrix reaches alike.
 *
 * The including file sets SIDES: 1 for eigh, and 2 for the SVD, where a column has a part for each side. All
 * columns of the block come first in its memory, and then a matrix_memory and the lines for each. */
#pragma once

#define POLES_ARE_SQUARED (SIDES == 2)

#include "gpu/stages/bidiagonal_poles.h"
#include "gpu/stages/one_sided.h"
#include "gpu/stages/spectrum.h"
#include "short_warps.h"

enum { RIGHT, LEFT = SIDES - 1, IS_SVD = SIDES == 2 };

/* Lines are padded to a multiple of LINE_GRAIN. Their room is counted in reals for each row. */
enum {
    LINE_GRAIN = 4,
    PARTS = IS_COMPLEX ? 2 : 1,
    SIDE_LINES = 6,
    WORK_REALS = MAX(8, SIDES * SIDE_LINES * PARTS),
    LINE_REALS = SIDES * PARTS + 2 + WORK_REALS
};

/* Packs that are read at once lie in different banks if DEALT columns of two matrices do. */
enum { DEALT = 4, BANK_PACKS = 8 };

/* The teams that ever win on an H100, where 2^bits lanes for each column take more threads but less time. */
enum { LEAST_LANE_BITS = SIDES * sizeof(scalar) > 8, MOST_LANE_BITS = sizeof(scalar) > 4 ? 2 : 1 };

/* Of a block, and of a multiprocessor. */
enum { PACKED_WARPS = 20 };

typedef struct {
    alignas(PACK_BYTES) row_news first;
    scalar alphas[2];
    uint32_t matrix_magnitude, band_magnitude, coupling_magnitude;
} matrix_memory;

/* How the matrices lie in a block's memory. */
typedef struct {
    int n;
    int matrices;
    int lane_bits;
    int side_pitch, pitch, matrix_pitch; /* of sides, columns and matrices, in packs */
    int line_bytes;                      /* of a matrix, with its matrix_memory */
} packing;

typedef struct {
    team t;
    int n, padded;
    int k; /* its column */
    int side_pitch, pitch;
    pack *columns, *own;
    matrix_memory *memory;
} seat;

INLINE int matrices_in_block(const packing *p, int64_t batch)
{
    return (int)MIN(p->matrices, batch - block_index() * p->matrices);
}

INLINE seat seat_at(const packing *p, int bits, int number, int k)
{
    const team t = {1 << bits, pinned(thread_index() & ((1 << bits) - 1)), number,
                    block_index() * p->matrices + number, true};
    pack *all = (pack *)shared_memory();
    pack *columns = all + (ptrdiff_t)(number * p->matrix_pitch);
    char *lines = (char *)(all + (ptrdiff_t)(p->matrices * p->matrix_pitch));
    const seat s = {t,
                    p->n,
                    ROUND_UP(p->n, LINE_GRAIN),
                    pinned(k),
                    p->side_pitch,
                    p->pitch,
                    columns,
                    (pack *)pinned_shared(columns + (ptrdiff_t)(k * p->pitch)),
                    (matrix_memory *)pinned_shared(lines + (ptrdiff_t)(number * p->line_bytes))};
    return s;
}

/* In a team of 2^bits lanes. Returns false for a spare thread, which must return at once. */
INLINE bool take_seat(seat *s, const packing *p, int bits, int64_t batch)
{
    const int number = thread_index() >> bits;
    *s = seat_at(p, bits, number / p->n, number % p->n);
    if (s->t.number < matrices_in_block(p, batch))
        return true;
    leave_warp();
    return false;
}

/* The same teams, but dealt to the matrices a few columns at a time, with the first columns last if they
 * are left over. Whole warps then fall idle as a reduction goes on. */
INLINE seat take_dealt_seat(const packing *p, int bits, int64_t batch)
{
    const int matrices = matrices_in_block(p, batch);
    const int number = thread_index() >> bits;
    const int left_over = p->n % DEALT;
    const int deal = number / DEALT;
    const int beyond = number - matrices * (p->n - left_over);
    const int k = beyond >= 0 ? beyond / matrices : left_over + deal / matrices * DEALT + number % DEALT;
    return seat_at(p, bits, (beyond >= 0 ? beyond : deal) % matrices, k);
}

/* What all lanes of a team know is written by this one. */
INLINE bool leads(const seat *s)
{
    return s->t.lane == 0;
}

INLINE void team_barrier(const seat *s)
{
    if (s->t.lanes > 1)
        warp_barrier();
}

/* Whether a team must go into a branch, which it does with its whole warp if it has to shuffle. */
INLINE bool goes_along(const seat *s, bool condition)
{
    return s->t.lanes == 1 ? condition : warp_ballot(condition) != 0;
}

/* Of one task or two, a lane has so many `turns` from `first` on, and shares those with its part of the team.
 */
typedef struct {
    team t;
    int first, turns;
} tasks;

INLINE tasks share_tasks(team t, int count)
{
    const bool splits = count == 2 && t.lanes > 1;
    tasks own = {t, splits && t.lane >= t.lanes >> 1, count - splits};
    own.t.lanes >>= splits;
    own.t.lane &= own.t.lanes - 1;
    return own;
}

/* The seat of such a part, with the columns of one side. */
INLINE seat on_side(seat s, team t, int side)
{
    s.t = t;
    s.columns += (ptrdiff_t)(side * s.side_pitch);
    s.own += (ptrdiff_t)(side * s.side_pitch);
    return s;
}

INLINE pack *column_of(const seat *s, int k)
{
    return s->columns + (ptrdiff_t)(k * s->pitch);
}

/* A reflector's number is that of its first row. */
INLINE scalar *gammas_of(const seat *s, int side)
{
    return (scalar *)(s->memory + 1) + (ptrdiff_t)(side * s->padded);
}

INLINE band_entry *band_line(const seat *s)
{
    return (band_entry *)gammas_of(s, SIDES);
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

/* Reflectors reach the last rows most often, so a lane holds its last packs in registers while they come by.
 * It takes those two at a time, and may thus take one that a reflector leaves alone. */
enum { MOST_HELD = 8 };

typedef struct {
    pack at[MOST_HELD];
    int count; /* an even constant */
} held_packs;

/* The lane's packs are counted from the end. */
INLINE int own_pack(const seat *s, int number)
{
    return packs_of(s) - 1 - s->t.lane - number * s->t.lanes;
}

INLINE bool reaches(const seat *s, int first_pack, int number)
{
    return packs_of(s) - number * s->t.lanes > first_pack;
}

INLINE held_packs hold_packs(const seat *s, const pack *column, int most)
{
    held_packs held;
    held.count = MIN(most, TEAM_LIMIT / PACK / s->t.lanes);
    UNROLL
    for (int r = 0; r < MOST_HELD; r++)
        held.at[r] = r < held.count ? column[own_pack(s, r)] : zero_pack();
    return held;
}

INLINE scalar pack_total(pack sums)
{
    UNROLL
    for (int width = PACK / 2; width > 0; width /= 2) {
        UNROLL
        for (int e = 0; e < width; e++)
            sums.at[e] = add(sums.at[e], sums.at[e + width]);
    }
    return sums.at[0];
}

/* Zeros the first `count` work lines. They must be free, and the caller's next barrier ends it. */
INLINE void clear_lines(const seat *s, int count)
{
    UNROLL_BY(1)
    for (int i = s->k * s->t.lanes + s->t.lane; i < pack_with(count * s->padded); i += s->n * s->t.lanes)
        ((pack *)work_line(s, 0))[i] = zero_pack();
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

/* The least odd multiple of the lanes that holds so many packs. Neighbouring teams then use different banks.
 */
static inline int pitch_for(int packs, int lanes)
{
    return (DIVIDE_UP(packs, lanes) | 1) * lanes;
}

/* For one matrix. */
static inline packing packing_for(int64_t n, int lane_bits)
{
    const size_t lines = sizeof(matrix_memory) + (size_t)ROUND_UP(n, LINE_GRAIN) * LINE_REALS * sizeof(real);
    const int lanes = 1 << lane_bits;
    const int packs = DIVIDE_UP((int)n, PACK);
    const int side_pitch = lanes < SIDES ? packs : pitch_for(packs, lanes / SIDES);
    const int pitch = pitch_for(SIDES * side_pitch, lanes);
    const packing p = {(int)n,
                       1,
                       lane_bits,
                       side_pitch,
                       pitch,
                       ROUND_UP((int)n * pitch - DEALT, BANK_PACKS) + DEALT,
                       (int)STAGGERED(lines)};
    return p;
}

static inline size_t packed_bytes(const packing *p)
{
    return (size_t)p->matrices * (size_t)(p->matrix_pitch * PACK_BYTES + p->line_bytes);
}

/* Chooses the lanes of a column and the matrices of a block. A multiprocessor takes a time for each warp, and
 * for each wave of blocks a latency. More lanes shorten both, but only as far as they are in loops over the
 * rows. The prices are in warps, fitted to timings on an H100. */
static inline launch_shape pack_blocks(const queue *q, packing *p, int n, int64_t batch)
{
    enum { WAVE_PRICE = 14, BLOCK_RESERVE = 1024, UNSHARED_ROWS = sizeof(scalar) > 4 ? 16 : 32 };
    launch_shape best = independent_blocks(0, 0, 0);
    int64_t least = INT64_MAX;
    for (int bits = LEAST_LANE_BITS; bits <= MOST_LANE_BITS; bits++) {
        for (packing tried = packing_for(n, bits);
             tried.matrices * n << bits <= PACKED_WARPS * WARP && packed_bytes(&tried) <= q->gpu.shared_bytes;
             tried.matrices++) {
            const int warps = DIVIDE_UP(tried.matrices * n << bits, WARP);
            const int64_t blocks = DIVIDE_UP(batch, tried.matrices);
            const int64_t each = DIVIDE_UP(blocks, q->gpu.multiprocessors);
            const int64_t fitting =
                (int64_t)((q->gpu.shared_bytes + BLOCK_RESERVE) / (packed_bytes(&tried) + BLOCK_RESERVE));
            const int64_t waves = DIVIDE_UP(each, MIN(fitting, PACKED_WARPS / warps));
            const int64_t turns = (each + waves) * warps + waves * WAVE_PRICE; /* larger blocks wait longer */
            const int64_t price = turns * (UNSHARED_ROWS + (n >> bits));
            if (price < least) {
                least = price;
                *p = tried;
                best = independent_blocks(blocks, warps, packed_bytes(&tried));
            }
        }
    }
    return best;
}

/* A kernel for each size of team, which is empty for those that never win. With the lanes as a variable, it
 * would be a quarter slower. */
#define PACKED_KERNEL(body, arguments, bits)                       \
    INLINE void body##_##bits(const arguments *a)                  \
    {                                                              \
        if ((bits) >= LEAST_LANE_BITS && (bits) <= MOST_LANE_BITS) \
            body(a, bits);                                         \
    }                                                              \
    KERNEL(body##_kernel_##bits, body##_##bits, arguments, PACKED_WARPS *WARP, 1)

/* Defines the table body_kernels, by the bits of the lanes. */
#define PACKED_KERNELS(body, arguments) \
    PACKED_KERNEL(body, arguments, 0);  \
    PACKED_KERNEL(body, arguments, 1);  \
    PACKED_KERNEL(body, arguments, 2);  \
    static kernel *const body##_kernels[] = {&body##_kernel_0, &body##_kernel_1, &body##_kernel_2}

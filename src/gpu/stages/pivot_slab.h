/* A slab of an LU panel in the registers of a team of blocks, with a few rows in each thread, and the steps
 * that factor a quad of its columns or apply one.
 *
 * Rows stay in their threads. A row that has been a pivot is closed: its part of U goes straight to its place
 * in the matrix, and what its thread computes from then on is never used. L is passed on in the order of the
 * threads, in packs of columns.
 *
 * A block has workers and then a courier (exchange.h). Its shared memory is a slab_board, two boxes with a
 * message for each block of the team, four rows of U for each warp, and a quad of L and a bank for each row.
 */
#pragma once

#include "gpu/stages/eliminate.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/square.h"
#include "gpu/system_launchers.h"
#include "matrix_units.h"

/* With the courier, each of a multiprocessor's four schedulers has three warps. */
enum { MAX_WORKERS = 11 * WARP, WORKER_REGISTERS = 168, HELD = 384 / sizeof(scalar) };
enum { MIDDLE_DEPTH = 3, MAX_DEPTH = 6 };

/* The columns of a slab whose threads have `depth` rows, which is a constant in a kernel. */
#define width_at(depth) MIN((depth) == 1 ? 256 / (int)sizeof(scalar) : HELD / (depth), WARP)

typedef struct {
    quad entries;
    divisor first;
    real_bits key;
    int row;
} offer;

/* A row's name has its block's rank, its thread and its number there, in that order. */
enum { ROW_BITS = 3, THREAD_BITS = 9 };

typedef struct {
    alignas(PACK_BYTES) int32_t at[QUAD];
} row_quad;

typedef struct {
    word_pair ticket;
    tally tallies[2];
    offer offers[2][MAX_WORKERS / WARP];
    scalar messages[2][lu_message_scalars(width_at(1))];
    uint32_t counts[2];
} slab_board;

typedef struct {
    lu_panel job;
    int first_matrix, matrices, slabs;
} arguments;

typedef struct {
    const arguments *p;
    slab_board *board;
    int depth, width, workers;
    bool is_lone; /* a team of one block, which is a constant too */
    int index, slab, rank;
    int step;      /* of the team's trades */
    int name;      /* of this thread's first row */
    uint32_t open; /* a bit for each of its rows */
    scalar *boxes, *u;
    pack *held_l; /* this thread's first */
    pack *l;      /* likewise, in the relay */
    pack *bank;   /* likewise */
    scalar *slab_top;
    row_quad *chosen;
} slab;

/* Returns what each block of the team has at `own`, which its workers have all seen. */
INLINE const void *trade(slab *s, const void *own, int bytes)
{
    const lu_layout *layout = &s->p->job.layout;
    const int step = s->step++;
    if (s->is_lone)
        return own;
    const int pairs = bytes / (int)sizeof(word_pair);
    const int box_pairs = layout->blocks * lu_message_scalars(s->width) / PACK;
    const word_pair *from = (const word_pair *)own;
    word_pair *box = (word_pair *)s->boxes + (ptrdiff_t)((step & 1) * box_pairs);
    if (layout->in_cluster) {
        UNROLL_BY(1)
        for (int i = thread_index(); i < layout->blocks * pairs; i += s->workers)
            send_in_cluster(box[s->rank * pairs + i % pairs].words, from[i % pairs].words, 2, i / pairs,
                            s->board->tallies, step);
        collect_in_cluster(s->board->tallies, layout->blocks * bytes, step);
        return box;
    }
    word_pair *mail = (word_pair *)s->p->job.mail + (ptrdiff_t)((2 * s->slab + (step & 1)) * box_pairs);
    UNROLL_BY(1)
    for (int i = thread_index(); i < pairs; i += s->workers)
        mail[s->rank * pairs + i] = from[i];
    meet_in_front(s->p->job.counts + 1 + s->slab, (step + 1) * layout->blocks, s->workers);
    UNROLL_BY(1)
    for (int i = thread_index(); i < layout->blocks * pairs; i += s->workers)
        box[i] = mail[i];
    front_barrier(s->workers);
    return box;
}

/* The first of the best. */
INLINE const offer *best_offer(const offer *offers, int count)
{
    return offers + best_lane(offers[MIN(lane_index(), count - 1)].key);
}

INLINE const offer *find_pivot(slab *s, const scalar x[HELD], int k)
{
    offer own = {{{zero()}}, divisor_for(zero()), 0, 0};
    UNROLL
    for (int r = 0; r < s->depth; r++) {
        const real_bits key = pivot_key(s->open >> r & 1, x[r * s->width + k]);
        const bool is_better = r == 0 || key > own.key;
        own.key = is_better ? key : own.key;
        own.row = is_better ? s->name + r : own.row;
        UNROLL
        for (int c = 0; c < QUAD; c++)
            own.entries.at[c] = c < k ? zero() : is_better ? x[r * s->width + c] : own.entries.at[c];
    }
    own.first = divisor_for(own.entries.at[k]); /* while the lanes compare their keys */
    offer *offers = s->board->offers[k % 2];
    if (is_best_lane(whole_warp(), own.key))
        offers[warp_index()] = own;
    front_barrier(s->workers);
    const offer *best = best_offer(offers, s->workers / WARP);
    return s->is_lone ? best
                      : best_offer((const offer *)trade(s, best, sizeof *best), s->p->job.layout.blocks);
}

INLINE void close_row(slab *s, int name)
{
    s->open &= ~(1U << MIN((uint32_t)(name - s->name), 1U << ROW_BITS));
}

/* Pack i of this thread's row r, in quad number q of L. */
INLINE pack *pack_of_l(const slab *s, int q, int i, int r)
{
    return s->l + (((int64_t)q * (QUAD / PACK) + i) * s->p->job.layout.slots + (int64_t)r * s->workers);
}

INLINE pack *held_pack(const slab *s, int i, int r)
{
    return s->held_l + (ptrdiff_t)((i * s->depth + r) * s->workers);
}

/* Factors the first quad of columns that the threads hold, passes it on, and slides the others into its
 * place.
 */
INLINE row_quad factor_quad(slab *s, scalar x[HELD], int q)
{
    const orthon_view *a = &s->p->job.a;
    const int count = s->p->job.count - q * QUAD;
    scalar *u11 =
        s->slab_top + ((a->row_stride + 1) * q * QUAD - (int64_t)s->slab * s->width + thread_index());
    row_quad rows = {};
    UNROLL
    for (int k = 0; k < QUAD; k++) {
        if (k >= count)
            break;
        const offer *best = find_pivot(s, x, k);
        const offer u = *best;
        rows.at[k] = u.row;
        close_row(s, u.row);
        UNROLL
        for (int at = 0; at < s->depth * s->width; at += s->width) {
            x[at + k] = quotient(x[at + k], u.first);
            UNROLL
            for (int c = k + 1; c < QUAD; c++)
                x[at + c] = subtract_product(x[at + c], x[at + k], u.entries.at[c]);
        }
        if (s->rank == 0 && thread_index() >= k && thread_index() < MIN(count, QUAD))
            u11[k * a->row_stride] = best->entries.at[thread_index()];
    }
    UNROLL
    for (int at = 0; at < s->depth * QUAD; at += PACK)
        *pack_of_l(s, q, at % QUAD / PACK, at / QUAD) = *held_pack(s, at % QUAD / PACK, at / QUAD) =
            pack_of(x + (at / QUAD * s->width + at % QUAD));
    if (thread_index() == 0)
        s->chosen[q] = rows;
    hand_to_courier();
    UNROLL
    for (int at = 0; at < s->depth * s->width; at++)
        x[at] = at % s->width + QUAD < s->width ? x[at + QUAD] : x[at];
    return rows;
}

INLINE void write_pivot_row(const slab *s, const scalar x[HELD], int r, pack *line)
{
    UNROLL
    for (int i = 0; i < QUAD / PACK; i++)
        line[i] = *held_pack(s, i, r);
    UNROLL
    for (int c = 0; c < s->width; c += PACK)
        line[(QUAD + c) / PACK] = pack_of(x + (r * s->width + c));
}

/* U12 = L11⁻¹ A12 for quad q, in every warp, with a column in each lane. The threads hold the slab's columns
 * from `left` on. */
INLINE void solve_pivot_rows(slab *s, const scalar x[HELD], int q, row_quad rows, int left)
{
    const int pitch = QUAD + s->width;
    scalar *message = s->board->messages[q & 1];
    UNROLL
    for (int k = 0; k < QUAD; k++) {
        const uint32_t own = (uint32_t)(rows.at[k] - s->name);
        if (own >= (uint32_t)s->depth)
            continue;
        s->open &= ~(1U << own);
        UNROLL
        for (int r = 0; r < s->depth; r++)
            if (own == (uint32_t)r)
                write_pivot_row(s, x, r, (pack *)(message + (ptrdiff_t)(k * pitch)));
    }
    front_barrier(s->workers);
    const scalar *messages = (const scalar *)trade(s, message, QUAD * pitch * (int)sizeof(scalar));

    const lu_panel *job = &s->p->job;
    const int c = MIN(lane_index(), s->width - 1);
    const bool stores =
        s->rank == 0 && thread_index() < MIN(s->width, job->count - s->slab * s->width) - left;
    quad u;
    UNROLL
    for (int k = 0; k < QUAD; k++) {
        const int owner = s->is_lone ? 0 : rows.at[k] >> (THREAD_BITS + ROW_BITS);
        const scalar *line = messages + (ptrdiff_t)((owner * QUAD + k) * pitch);
        const quad l = *(const quad *)line;
        u.at[k] = line[QUAD + c];
        UNROLL
        for (int earlier = 0; earlier < k; earlier++)
            u.at[k] = subtract_product(u.at[k], l.at[earlier], u.at[earlier]);
    }
    UNROLL
    for (int k = 0; k < QUAD; k++) {
        if (lane_index() < s->width)
            s->u[k * s->width + c] = u.at[k];
        if (stores)
            s->slab_top[(q * QUAD + k) * job->a.row_stride + left + c] = u.at[k];
    }
    warp_barrier();
}

INLINE void start_fetching(const slab *s, int q, int i)
{
    UNROLL
    for (int r = 0; r < s->depth; r++)
        start_streaming(held_pack(s, i, r), pack_of_l(s, q, i, r));
}

/* A22 -= L21 U12, in the order of solve_pivot_rows, so that a row that equals a pivot's becomes zero. The
 * next quad of L may take the place of this one meanwhile. */
INLINE void update(slab *s, scalar x[HELD], int q, int left, bool fetches_next)
{
    UNROLL_BY(1)
    for (int i = 0; i < QUAD / PACK; i++) {
        pack l[MAX_DEPTH] = {{{zero()}}};
        UNROLL
        for (int r = 0; r < s->depth; r++)
            l[r] = *held_pack(s, i, r);
        if (fetches_next)
            start_fetching(s, q + 1, i);
        UNROLL
        for (int c = 0; c < s->width; c += PACK) {
            if (c % (2 * QUAD) == 0 && c > 0 && left + c >= s->width)
                break;
            UNROLL
            for (int k = 0; k < PACK; k++) {
                const pack u = *(const pack *)(s->u + (ptrdiff_t)((i * PACK + k) * s->width + c));
                UNROLL
                for (int at = 0; at < s->depth * PACK; at++) {
                    scalar *entry = &x[at / PACK * s->width + c + at % PACK];
                    *entry = subtract_product(*entry, l[at / PACK].at[k], u.at[at % PACK]);
                }
            }
        }
    }
}

/* Packs may reach into the padding, or into columns past the panel. Nothing comes of those. */
INLINE void load_slab(slab *s, scalar x[HELD])
{
    const lu_panel *job = &s->p->job;
    const int rows = (int)job->a.rows - job->first;
    s->open = 0;
    UNROLL
    for (int at = 0; at < s->depth * s->width; at += PACK) {
        const int row = (s->rank * s->workers + thread_index()) * s->depth + at / s->width;
        const bool is_inside = row < rows && s->slab * s->width + at % s->width < job->count;
        pack entries = {{zero()}};
        if (is_inside && thread_index() < s->workers)
            entries = *(const pack *)(s->slab_top + (row * job->a.row_stride + at % s->width));
        UNROLL
        for (int k = 0; k < PACK; k++)
            x[at + k] = entries.at[k];
        s->open |= (uint32_t)(row < rows) << at / s->width;
    }
}

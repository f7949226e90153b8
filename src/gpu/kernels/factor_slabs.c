/* Householder QR as a relay of blocks, each with a slab of columns in registers (slab.h).
 *
 * A block applies the reflectors of the slabs before its own as they appear in memory. Then it makes those of
 * its own columns, and passes them on. Nothing comes back, so a column costs no round trip between blocks,
 * and the blocks need not run at once. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/slab.h"
#include "gpu/stages/stored_reflector.h"

typedef struct {
    factor_job job;
    slab_shape shape;
} arguments;

/* It follows the ring. */
typedef struct {
    reflector
        heads[2 * LONGEST_BATCH]; /* of the block's own reflectors, whose lines have only the tail and α */
    uint32_t slot;
} extra_memory;

typedef struct {
    scalar x[COLUMNS][ENTRIES];
    real betas[COLUMNS];
    extra_memory *extra;
} share;

/* A row's entry number, if this lane has it. All the lane's rows above it have lower numbers, and no others.
 */
INLINE int entry_from(const slab *s, int row)
{
    const int place = row - s->first_row - s->t.lane * PACK;
    return (place >> s->lane_bits & -PACK) + MIN(place & ((PACK << s->lane_bits) - 1), PACK);
}

INLINE int lane_of_row(const slab *s, int row)
{
    return (int)((unsigned)(row - s->first_row) / PACK) & (s->t.lanes - 1);
}

/* By the team that has column j. */
INLINE void write_tail(const slab *s, const scalar x[ENTRIES], int j, int skipped)
{
    const int first = entry_from(s, j + 1);
    scalar alpha = zero();
    UNROLL
    for (int i = PACKS - 1; i >= skipped; i--) {
        pack packed;
        UNROLL
        for (int k = 0; k < PACK; k++) {
            const bool may_be_above = i < skipped + PHASE_PACKS;
            packed.at[k] = choose(may_be_above && i * PACK + k < first, zero(), x[i * PACK + k]);
            alpha = choose(may_be_above && i * PACK + k == first - 1, x[i * PACK + k], alpha);
        }
        own_packs(s, j)[i] = packed;
    }
    if (s->t.lane == lane_of_row(s, j))
        in_ring(s, j)[PACKS].at[0] = alpha;
}

/* Every team makes the reflector for itself, as then its norm is summed along with the products. */
INLINE void make_and_reflect(const slab *s, share *h, int j, int skipped)
{
    const scalar alpha = in_ring(s, j)[PACKS].at[0];
    const int top_lane = lane_of_row(s, j);
    const int top = s->t.lane == top_lane ? entry_from(s, j) : -1;
    scalar u[ENTRIES] = {zero()};
    read_reflector(s, u, j, skipped);
    scalar tops[COLUMNS] = {zero(), zero()};
    UNROLL
    for (int i = skipped * PACK; i < (skipped + PHASE_PACKS) * PACK; i++) {
        tops[0] = choose(i == top, h->x[0][i], tops[0]);
        tops[1] = choose(i == top, h->x[1][i], tops[1]);
    }
    tops[0] = from_lane(tops[0], top_lane, s->t.lanes);
    tops[1] = from_lane(tops[1], top_lane, s->t.lanes);
    scalar sums[] = {lane_product(u, h->x[0], skipped), lane_product(u, h->x[1], skipped),
                     lane_product(u, u, skipped)};
    sum_each(s, sums, COLUMNS + 1);

    real beta = 0;
    const reflector r = make_reflector(alpha, real_part(sums[COLUMNS]), &beta);
    UNROLL
    for (int i = skipped * PACK; i < (skipped + PHASE_PACKS) * PACK; i++)
        u[i] = choose(i == top, r.head, u[i]);
    UNROLL
    for (int c = 0; c < COLUMNS; c++) {
        subtract_multiple(h->x[c], reflection_weight(adjoint(r), tops[c], sums[c]), u, skipped);
        h->betas[c] = choose_real(column_of(s, c) == j, beta, h->betas[c]);
    }
    if (column_of(s, j & 1) == j && s->t.lane == 0)
        h->extra->heads[j & (2 * LONGEST_BATCH - 1)] = r;
}

INLINE void make_batch(const slab *s, share *h, int first, int end, bool has_work, int skipped)
{
    UNROLL_BY(1)
    for (int j = first; j < end; j++) {
        if (column_of(s, 0) == j)
            write_tail(s, h->x[0], j, skipped);
        if (column_of(s, 1) == j)
            write_tail(s, h->x[1], j, skipped);
        block_barrier();
        if (j < s->next_warp_column && has_work)
            make_and_reflect(s, h, j, skipped);
    }
}

INLINE void apply_batch(const slab *s, share *h, int first, int end, int skipped)
{
    UNROLL_BY(1)
    for (int j = first; j < end; j++)
        reflect(s, h->x, j, true, skipped);
}

/* The reflectors' memory starts as zeros. */
INLINE void store_batch(const slab *s, const share *h, const reflectors *q, int first, int end)
{
    const int packs = (int)q->vectors.column_stride / PACK;
    block_barrier();
    UNROLL_BY(1)
    for (int j = first + warp_index(); j < end; j += block_warps()) {
        scalar *to = matrix_at(&q->vectors, s->t.index) + j * q->vectors.column_stride;
        const pack *from = in_ring(s, j) + place_in_line(s, j / PACK + lane_index());
        const reflector r = h->extra->heads[j & (2 * LONGEST_BATCH - 1)];
        const real factor = stored_scaling(r).apply;
        UNROLL_BY(4)
        for (int i = j / PACK + lane_index(); i < packs; i += WARP, from += WARP >> s->lane_bits) {
            pack packed = *from;
            UNROLL
            for (int k = 0; k < PACK; k++)
                packed.at[k] = scale(factor, packed.at[k]);
            ((pack *)to)[i] = packed;
        }
        if (lane_index() == 0) {
            to[j] = scale(factor, r.head);
            matrix_at(&q->gammas, s->t.index)[j] = stored_gamma(r);
        }
    }
}

INLINE void finish_column(const slab *s, scalar x[ENTRIES], int column, real beta)
{
    const int end = entry_from(s, column);
    const real diagonal = choose_real(s->t.lane == lane_of_row(s, column), beta, 0);
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        x[i] = choose(i < end, x[i], from_real(choose_real(i == end, diagonal, 0)));
}

/* Applies the reflectors of earlier slabs, a batch ahead if they are there. */
INLINE void follow(const slab *s, share *h, const factor_job *job, bool has_work)
{
    const int count = MIN(job->count, s->first_column);
    int available = 0;
    bool is_fetched = false;
    UNROLL_BY(1)
    for (int first = 0; first < count; first += s->batch) {
        if (!is_fetched) {
            available =
                await_progress(job->counts + s->t.index, first / s->batch + 1, &h->extra->slot) * s->batch;
            fetch_batch(s, &job->q, first);
        }
        finish_copies();
        block_barrier();
        is_fetched = first + s->batch < MIN(available, count);
        if (is_fetched)
            fetch_batch(s, &job->q, first + s->batch);
        if (has_work)
            IN_PHASE(phase_of_row(s, first), apply_batch, s, h, first, MIN(first + s->batch, count));
    }
}

INLINE void lead(const slab *s, share *h, const factor_job *job, bool has_work)
{
    const int count = MIN(job->count, s->first_column + s->columns);
    const bool has_followers = s->first_column + s->columns < job->a.columns;
    UNROLL_BY(1)
    for (int first = s->first_column; first < count; first += s->batch) {
        const int end = MIN(first + s->batch, count);
        IN_PHASE(phase_of_row(s, first), make_batch, s, h, first, end, has_work);
        if (job->keeps || has_followers)
            store_batch(s, h, &job->q, first, end);
        if (has_followers)
            report_progress(job->counts + s->t.index);
    }
}

INLINE void factor(const arguments *p)
{
    const factor_job *job = &p->job;
    const int matrices = (int)job->a.batch;
    share h;
    h.extra = (extra_memory *)pinned_shared(shared_memory() + p->shape.bytes);
    h.betas[0] = h.betas[1] = 0;
    const int ticket =
        p->shape.blocks > 1 ? take_ticket(job->counts + matrices, &h.extra->slot) : (int)block_index();
    const slab s = take_slab(p->shape, (int)job->a.rows, ticket % matrices, ticket / matrices);
    const bool has_work = s.warp_column < job->a.columns;

    load_slab(&s, h.x, &job->a);
    follow(&s, &h, job, has_work);
    lead(&s, &h, job, has_work);
    UNROLL
    for (int c = 0; c < COLUMNS; c++)
        if (column_of(&s, c) < job->count)
            finish_column(&s, h.x[c], column_of(&s, c), h.betas[c]);
    store_slab(&s, h.x, &job->a);
}

KERNEL(factor_kernel, factor, arguments, SLAB_WARPS *WARP, 1);

/* On an idle GPU, more lanes shorten the steps, though they add blocks to the relay, and most of all the last
 * doubling. */
static int lane_bits_for(const queue *q, const orthon_view *a)
{
    int bits = least_lane_bits(a->rows);
    for (; 2 << bits <= WARP; bits++) {
        const int64_t blocks = DIVIDE_UP(a->columns << (bits + 1), (int64_t)COLUMNS * SLAB_WARPS * WARP);
        const int64_t packs = DIVIDE_UP(a->rows, PACK << bits);
        const int enough = blocks == 1 ? PHASE_PACKS : 2 << bits < WARP ? PACKS / 4 : PACKS / 2;
        if (packs <= enough || a->batch * blocks > q->gpu.multiprocessors)
            break;
    }
    return bits;
}

/* A busy GPU does better with two small blocks on a multiprocessor. A slab has whole batches. */
orthon_status TYPED(factor_slabs)(const queue *q, const factor_job *job)
{
    const orthon_view *a = &job->a;
    const int64_t teams = DIVIDE_UP(a->columns, COLUMNS);
    const int bits = lane_bits_for(q, a);
    const bool is_busy = (a->batch * teams << bits) > (int64_t)q->gpu.multiprocessors * SLAB_WARPS * WARP;
    const arguments p = {
        *job, slab_shape_for(q, a->columns, bits, is_busy && 1 << bits < WARP ? SLAB_WARPS / 2 : SLAB_WARPS)};
    const size_t bytes = (size_t)p.shape.bytes + sizeof(extra_memory);
    return gpu_launch(q, &factor_kernel, independent_blocks(a->batch * p.shape.blocks, p.shape.warps, bytes),
                      &p);
}

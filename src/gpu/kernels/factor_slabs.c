/* Householder QR as a relay of blocks, each with a slab of columns in registers (slab.h).
 *
 * A block applies the reflectors of the slabs before its own as they appear in memory. Then it makes those of
 * its own columns, and passes them on. Nothing comes back, so a column costs no round trip between blocks, and
 * the blocks need not run at once. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/slab.h"
#include "math/reflector.h"

typedef struct {
    factor_job job;
    slab_shape shape;
} arguments;

/* By the warp that has column j: puts its reflector in the ring, and keeps β in the team that has it. */
INLINE void make_line(const slab *s, scalar x[COLUMNS][ENTRIES], real betas[COLUMNS], int j, int skipped)
{
    const bool is_second = j & 1;
    scalar u[ENTRIES];
    scalar sums[2] = {zero(), zero()}; /* α and ‖tail‖² */
    UNROLL
    for (int i = skipped * PACK; i < ENTRIES; i++) {
        u[i] = choose(is_second, x[1][i], x[0][i]);
        if (i < (skipped + PHASE_PACKS) * PACK) {
            sums[0] = choose(row_of(s, i) == j, u[i], sums[0]);
            u[i] = choose(row_of(s, i) > j, u[i], zero());
        }
    }
    sums[1] = from_real(real_part(lane_product(u, u, skipped)));
    sum_both(s, sums);
    if (column_of(s, is_second) != j)
        return;

    pack *line = in_ring(s, j);
    real beta = 0;
    const reflector h = make_reflector(sums[0], real_part(sums[1]), &beta);
    UNROLL
    for (int i = PACKS - 1; i >= skipped; i--) {
        pack packed;
        UNROLL
        for (int k = 0; k < PACK; k++)
            packed.at[k] = choose(i < skipped + PHASE_PACKS && row_of(s, i * PACK + k) == j, h.head, u[i * PACK + k]);
        line[s->t.lane * (PACKS + 1) + i] = packed;
    }
    if (s->t.lane == 0)
        line[PACKS].at[0] = h.gamma;
    betas[0] = choose_real(is_second, betas[0], beta);
    betas[1] = choose_real(is_second, beta, betas[1]);
}

/* Reflectors from `first` to before `end`, which are in the ring unless they are the block's own. */
INLINE void run_batch(const slab *s, scalar x[COLUMNS][ENTRIES], real betas[COLUMNS], int first, int end, bool has_work, int skipped)
{
    const int begin_of_warp = first_of_warp(s, 0);
    const int end_of_warp = first_of_warp(s, 1);
    UNROLL_BY(1)
    for (int j = first; j < end; j++) {
        if (j >= begin_of_warp && j < end_of_warp)
            make_line(s, x, betas, j, skipped);
        if (j >= s->first_column)
            block_barrier();
        if (j + 1 < end_of_warp && has_work)
            reflect(s, x, j, true, skipped);
    }
}

/* The reflectors' memory starts as zeros. */
INLINE void store_batch(const slab *s, const reflectors *q, int first, int end)
{
    const int packs = (int)q->vectors.column_stride / PACK;
    UNROLL_BY(1)
    for (int j = first + warp_index(); j < end; j += block_warps()) {
        pack *to = (pack *)(matrix_at(&q->vectors, s->t.index) + j * q->vectors.column_stride);
        const pack *line = in_ring(s, j);
        UNROLL_BY(4)
        for (int i = j / PACK + lane_index(); i < packs; i += WARP)
            to[i] = line[place_in_line(s, i)];
        if (lane_index() == 0)
            matrix_at(&q->gammas, s->t.index)[j] = line[PACKS].at[0];
    }
}

INLINE void finish_column(const slab *s, scalar x[ENTRIES], int column, real beta)
{
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        x[i] = choose(row_of(s, i) < column, x[i], from_real(choose_real(row_of(s, i) == column, beta, 0)));
}

INLINE void factor(const arguments *p)
{
    const factor_job *job = &p->job;
    const int matrices = (int)job->a.batch;
    const bool is_relay = p->shape.blocks > 1;
    uint32_t *slot = (uint32_t *)(shared_memory() + p->shape.bytes);
    const int ticket = is_relay ? take_ticket(job->counts + matrices, slot) : (int)block_index();
    const slab s = take_slab(p->shape, (int)job->a.rows, ticket % matrices, ticket / matrices);
    uint32_t *progress = job->counts + s.t.index; /* in batches */
    scalar x[COLUMNS][ENTRIES];
    real betas[COLUMNS] = {0, 0};
    load_slab(&s, x, &job->a);

    const int count = MIN(job->count, s.first_column + s.columns);
    const int foreign = MIN(count, s.first_column);
    const bool has_work = first_of_warp(&s, 0) < job->a.columns;
    const bool has_followers = s.first_column + s.columns < job->a.columns;
    int available = 0;
    bool is_fetched = false;
    UNROLL_BY(1)
    for (int first = 0; first < count; first += s.batch) {
        if (first < foreign) {
            if (!is_fetched) {
                available = await_progress(progress, first / s.batch + 1, slot) * s.batch;
                fetch_batch(&s, &job->q, first);
            }
            finish_copies();
            block_barrier();
            is_fetched = first + s.batch < MIN(available, foreign);
            if (is_fetched)
                fetch_batch(&s, &job->q, first + s.batch);
        }
        const int end = MIN(first + s.batch, count);
        IN_PHASE(phase_of_row(&s, first), run_batch, &s, x, betas, first, end, has_work);
        if (first >= foreign && (job->keeps || has_followers))
            store_batch(&s, &job->q, first, end);
        if (first >= foreign && has_followers)
            report_progress(progress);
    }

    UNROLL
    for (int c = 0; c < COLUMNS; c++)
        finish_column(&s, x[c], column_of(&s, c) < job->count ? column_of(&s, c) : INT32_MAX, betas[c]);
    store_slab(&s, x, &job->a);
}

KERNEL(factor_kernel, factor, arguments, SLAB_WARPS *WARP, 1);

/* On an idle GPU, more lanes shorten the steps, as long as they add no block to the relay. A busy one does better
 * with two small blocks on a multiprocessor. A slab has whole batches. */
orthon_status TYPED(factor_slabs)(const queue *q, const factor_job *job)
{
    const orthon_view *a = &job->a;
    const int64_t teams = DIVIDE_UP(a->columns, COLUMNS);
    const int filling_bits = bits_to_fill(q, a->batch * teams, 2, 8);
    const int bits = MAX(least_lane_bits(a->rows), MIN(filling_bits, bits_for(SLAB_WARPS * WARP) - bits_for(teams)));
    const bool is_busy = (a->batch * teams << bits) > (int64_t)q->gpu.multiprocessors * SLAB_WARPS * WARP;
    const arguments p = {*job, slab_shape_for(q, a->columns, bits, is_busy && bits < 5 ? SLAB_WARPS / 2 : SLAB_WARPS)};
    const size_t bytes = (size_t)p.shape.bytes + sizeof(uint32_t);
    return gpu_launch(q, &factor_kernel, independent_blocks(a->batch * p.shape.blocks, p.shape.warps, bytes), &p);
}

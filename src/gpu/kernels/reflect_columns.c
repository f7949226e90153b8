/* V = Q Z and the store stage, with the columns in registers while the reflectors come by, from the last to the
 * first. For short columns that is much quicker than products of panels.
 *
 * A team of lanes has COLUMNS columns, and deals their packs round. The columns end where the registers do, so
 * the rows that a reflector leaves alone come first, and each phase of the loop skips a fixed number of packs.
 * The block brings the reflectors through shared memory, a batch ahead. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "math/sign_rule.h"

enum {
    COLUMNS = 2,
    PACKS = 16, /* of a lane in each column */
    ENTRIES = PACKS * PACK,
    PHASE_PACKS = 2,
    BATCH = 8, /* reflectors */
    MAX_WARPS = 4
};

typedef struct {
    reflect_job job;
    int team_bits;
    int blocks; /* of a matrix */
} arguments;

typedef struct {
    team t;
    int first_row; /* of the registers: at most zero */
    int pitch;     /* packs of a reflector in shared memory: each lane's, and one more, of which the first has γ */
    const reflectors *q;
} layout;

INLINE int row_of(const layout *l, int entry)
{
    return l->first_row + (entry / PACK * l->t.lanes + l->t.lane) * PACK + entry % PACK;
}

INLINE pack *staged(const layout *l, int j)
{
    return (pack *)shared_memory() + (ptrdiff_t)((j & (2 * BATCH - 1)) * l->pitch);
}

/* Starts to bring the batch that begins with reflector `first`. Rows before the matrix's stay zero. */
INLINE void fetch(const layout *l, int first)
{
    const orthon_view *v = &l->q->vectors;
    const int packs = (int)v->column_stride / PACK;
    UNROLL_BY(1)
    for (int j = first + warp_index(); first >= 0 && j < first + BATCH; j += block_warps()) {
        const pack *from = (const pack *)(matrix_at(v, l->t.index) + j * v->column_stride);
        pack *line = staged(l, j);
        UNROLL_BY(1)
        for (int i = lane_index(); i < packs; i += WARP) {
            const int k = i - l->first_row / PACK;
            start_copy(line + ((k & (l->t.lanes - 1)) * (PACKS + 1) + (k >> trailing_zeros((uint32_t)l->t.lanes))), from + i, PACK_BYTES);
        }
        if (lane_index() == 0)
            start_copy(line + PACKS, matrix_at(&l->q->gammas, l->t.index) + j, sizeof(scalar));
    }
}

/* `skipped` is a constant. */
INLINE void reflect(const layout *l, scalar x[COLUMNS][ENTRIES], int j, int skipped)
{
    enum { CHAINS = IS_COMPLEX ? 1 : PACK };
    const pack *line = staged(l, j);
    const scalar gamma = line[PACKS].at[0];
    pack u[PACKS];
    UNROLL
    for (int i = skipped; i < PACKS; i++)
        u[i] = line[l->t.lane * (PACKS + 1) + i];

    scalar products[COLUMNS];
    UNROLL
    for (int c = 0; c < COLUMNS; c++) {
        scalar sums[CHAINS];
        UNROLL
        for (int i = skipped * PACK; i < ENTRIES; i++) {
            const scalar entry = u[i / PACK].at[i % PACK];
            sums[i % CHAINS] = i < skipped * PACK + CHAINS ? mul(conjugate(entry), x[c][i]) : add_inner(sums[i % CHAINS], entry, x[c][i]);
        }
        products[c] = sums[0];
        UNROLL
        for (int i = 1; i < CHAINS; i++)
            products[c] = add(products[c], sums[i]);
    }
    UNROLL
    for (int mask = 1; mask < REFLECTED_BYTES / PACK_BYTES / PACKS; mask *= 2) {
        UNROLL
        for (int c = 0; c < COLUMNS; c++)
            if (mask < l->t.lanes)
                products[c] = add(products[c], from_partner(products[c], mask));
    }
    UNROLL
    for (int c = 0; c < COLUMNS; c++) {
        const scalar weight = mul(gamma, products[c]);
        UNROLL
        for (int i = skipped * PACK; i < ENTRIES; i++)
            x[c][i] = subtract_product(x[c][i], weight, u[i / PACK].at[i % PACK]);
    }
}

INLINE void reflect_batch(const layout *l, scalar x[COLUMNS][ENTRIES], int first, int skipped)
{
    UNROLL_BY(1)
    for (int j = first + BATCH - 1; j >= first; j--)
        reflect(l, x, j, skipped);
}

/* Not a loop: the loops within must see constant lengths, or their arrays leave the registers. */
INLINE void reflect_in_phase(const layout *l, scalar x[COLUMNS][ENTRIES], int first, int phase)
{
    if (phase == 0)
        reflect_batch(l, x, first, 0);
    else if (phase == 1)
        reflect_batch(l, x, first, PHASE_PACKS);
    else if (phase == 2)
        reflect_batch(l, x, first, 2 * PHASE_PACKS);
    else if (phase == 3)
        reflect_batch(l, x, first, 3 * PHASE_PACKS);
    else if (phase == 4)
        reflect_batch(l, x, first, 4 * PHASE_PACKS);
    else if (phase == 5)
        reflect_batch(l, x, first, 5 * PHASE_PACKS);
    else if (phase == 6)
        reflect_batch(l, x, first, 6 * PHASE_PACKS);
    else
        reflect_batch(l, x, first, 7 * PHASE_PACKS);
}

/* The columns lie `apart`. Teams past the last column repeat it. */
INLINE void load_columns(const layout *l, const orthon_view *z, scalar x[COLUMNS][ENTRIES], int first, int apart)
{
    const real *source = value_at(z, l->t.index, 0);
    UNROLL
    for (int i = 0; i < ENTRIES; i++) {
        const int row = row_of(l, i);
        UNROLL
        for (int c = 0; c < COLUMNS; c++) {
            const int at = row * (int)z->row_stride + MIN(first + c * apart, (int)z->columns - 1);
            x[c][i] = from_real((unsigned)row < (unsigned)z->rows ? source[at] : 0);
        }
    }
}

INLINE void store_column(const layout *l, const store_job *job, const scalar x[ENTRIES], int column)
{
    real largest = 0;
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        largest = larger(largest, abs2(x[i]));
    for (int mask = 1; mask < l->t.lanes; mask *= 2)
        largest = larger(largest, real_from_partner(largest, mask));

    int entry = ENTRIES; /* whose row lies past the end */
    scalar leading = from_real(1);
    UNROLL
    for (int i = ENTRIES - 1; i >= 0; i--) {
        entry = can_lead(x[i], largest) ? i : entry;
        leading = choose(can_lead(x[i], largest), x[i], leading);
    }
    int leader = row_of(l, entry);
    for (int mask = 1; mask < l->t.lanes; mask *= 2) {
        const int other = (int)shuffle_word_xor((uint32_t)leader, mask);
        leading = choose(other < leader, from_partner(leading, mask), leading);
        leader = MIN(leader, other);
    }

    const real poison = unless_failed(info_for_magnitude(job->magnitudes[l->t.index]), 1);
    const scalar factor = scale(poison, conjugate(phase_of(leading)));
    const unsigned rows = column < job->target.columns ? (unsigned)job->target.rows : 0;
    scalar *target = matrix_at(&job->target, l->t.index) + (rows ? column : 0) * job->target.column_stride;
    int row = pinned(row_of(l, 0));
    int64_t at = row * job->target.row_stride;
    const int gap = (l->t.lanes - 1) * PACK + 1; /* from the end of a pack to the lane's next */
    UNROLL
    for (int i = 0; i < ENTRIES; i++) {
        const scalar turned = mul(factor, x[i]);
        if ((unsigned)row < rows)
            target[at] = choose(row == leader, from_real(real_part(turned)), turned);
        row += i % PACK < PACK - 1 ? 1 : gap;
        at += i % PACK < PACK - 1 ? job->target.row_stride : gap * job->target.row_stride;
    }
}

INLINE void transform(const arguments *p)
{
    const orthon_view *z = &p->job.store.source;
    const reflectors *q = &p->job.q;
    const int lanes = 1 << p->team_bits;
    const team t = {lanes, pinned(thread_index() & (lanes - 1)), thread_index() >> p->team_bits, (int)block_index() / p->blocks, true};
    const layout l = {t, (int)q->vectors.column_stride - ENTRIES * lanes, (PACKS + 1) * lanes, q};
    const int teams = block_threads() >> p->team_bits;
    const int first = (int)block_index() % p->blocks * teams * COLUMNS + t.number;

    for (int i = thread_index(); i < 2 * BATCH * l.pitch * PACK; i += block_threads())
        ((scalar *)shared_memory())[i] = zero();
    block_barrier();
    const int last_batch = ROUND_UP((int)z->rows - 1, BATCH) - BATCH;
    fetch(&l, last_batch);
    scalar x[COLUMNS][ENTRIES];
    load_columns(&l, z, x, first, teams);

    UNROLL_BY(1)
    for (int j = last_batch; j >= 0; j -= BATCH) {
        finish_copies();
        block_barrier();
        fetch(&l, j - BATCH);
        reflect_in_phase(&l, x, j, ((j - l.first_row) >> p->team_bits) / (PHASE_PACKS * PACK));
    }

    UNROLL_BY(1)
    for (int c = 0; c < COLUMNS; c++) {
        store_column(&l, &p->job.store, x[0], first + c * teams);
        UNROLL
        for (int i = 0; i < ENTRIES; i++)
            x[0][i] = x[1][i];
    }
}

KERNEL(reflect_kernel, transform, arguments, MAX_WARPS *WARP, 2);

/* On an idle GPU, more lanes shorten the steps. */
orthon_status TYPED(reflect_columns)(const queue *q, const reflect_job *job)
{
    const orthon_view *v = &job->q.vectors;
    const int64_t teams = DIVIDE_UP(job->store.target.columns, COLUMNS);
    const int filling_bits = bits_to_fill(q, v->batch * teams, 2, REFLECTED_BYTES / PACK_BYTES / PACKS);
    const int bits = MAX(bits_for(DIVIDE_UP(v->column_stride, ENTRIES)), filling_bits);
    const int64_t all_warps = DIVIDE_UP(teams << bits, WARP);
    const int blocks = (int)DIVIDE_UP(all_warps, MAX_WARPS);
    const size_t bytes = (size_t)2 * BATCH * ((PACKS + 1) << bits) * PACK_BYTES;
    const arguments p = {*job, bits, blocks};
    return gpu_launch(q, &reflect_kernel, independent_blocks(v->batch * blocks, (int)DIVIDE_UP(all_warps, blocks), bytes), &p);
}

/* Blocked Jacobi, from load to store, with a crew of blocks of threads for each matrix.
 *
 * The columns are cut into blocks, and each step pairs those off, as in a round-robin tournament. A pair's
 * Hermitian matrix of 32 × 32 is swept in shared memory, and the product J of its rotations is then applied
 * on the matrix units. The first step rotates every two columns of a pair, and the others only those from
 * different blocks. So a sweep has the rotations of the unblocked method, and its accuracy. */
#include "gpu/stages/jacobi_passes.h"

/* For a matrix that is one pair, sweeps of its Gram matrix save passes over the rows. */
enum { SWEEPS_OF_ONE_PAIR = 8 };

typedef struct {
    sweep_memory swept;
    rotation_matrix j;
    uint32_t slots[2];
    scalar grams[JACOBI_WARPS / QUADRANTS][GRAM_ENTRIES];
} block_memory;

typedef struct {
    crew *c;
    block_memory *memory;
    sweeper s;
    criterion limit;
    bool is_svd;
    int sweep, number;
} step;

INLINE int steps_in_sweep(const jacobi_job *job)
{
    return 2 * job->pairs - 1;
}

/* The last block meets number `step`, and the others meet their mirror images about that one. */
INLINE block_pair pair_in(const jacobi_job *job, int step_number, int pair)
{
    const int ring = steps_in_sweep(job);
    const int top = step_number + pair - (step_number + pair < ring ? 0 : ring);
    const int bottom = pair == 0 ? ring : step_number - pair + (step_number < pair ? ring : 0);
    const block_pair blocks = {top * BLOCK_COLUMNS, bottom * BLOCK_COLUMNS};
    return blocks;
}

/* Where part number `part` of so many tiles starts. */
INLINE int first_tile(int tiles, int part, int parts)
{
    return MIN(tiles, DIVIDE_UP(tiles, parts) * part);
}

/* Applies J to a part of the rows from `top` on. */
INLINE void rotate_part(const crew *c, block_pair pair, const rotation_matrix *j, int top, int part,
                        int parts)
{
    const int tiles = ((int)c->job->w.rows - top) / TILE_ROWS;
    const int end = first_tile(tiles, part + 1, parts);
    UNROLL_BY(1)
    for (int tile = first_tile(tiles, part, parts) + warp_index(); tile < end; tile += block_warps())
        rotate_tile(c->w, pair, top + tile * TILE_ROWS, j);
}

/* Sweeps the matrix in shared memory, and returns whether that was needed. The diagonal that the first step
 * meets gives the results if nothing is. */
INLINE bool sweep_pair(const step *t, block_pair pair, bool reports, scalar j[1][SEGMENT])
{
    const jacobi_job *job = t->c->job;
    const int column = column_at(pair, thread_index());
    block_barrier();
    if (reports && t->number == 0 && thread_index() < SWEPT_SIZE && column < job->p.a.columns)
        t->c->keys[column] = key_for(&job->p, swept_diagonal(&t->s, thread_index()));

    start_as_identity(&t->s, j[0]);
    const ordering order = t->number == 0 ? EVERY_TWO : TOPS_WITH_BOTTOMS;
    int sweeps = 0;
    UNROLL_BY(1)
    for (; sweeps < (job->pairs == 1 ? SWEEPS_OF_ONE_PAIR : 1); sweeps++) {
        if (!block_barrier_any(cell_needs_sweep(&t->s, order, t->limit)))
            break;
        if (order == EVERY_TWO)
            sweep(&t->s, EVERY_TWO, t->limit, !t->is_svd, j, 1);
        else
            sweep(&t->s, TOPS_WITH_BOTTOMS, t->limit, !t->is_svd, j, 1);
    }
    if (reports && sweeps > 0 && thread_index() == 0)
        raise_to(&t->c->state->busy_sweeps, (uint32_t)t->sweep + 1);
    return sweeps > 0;
}

INLINE scalar sum_of_grams(const scalar *grams, int count, int number)
{
    scalar sum = zero();
    UNROLL_BY(4)
    for (int k = 0; k < count; k++)
        sum = add(sum, grams[k * GRAM_ENTRIES + number]);
    return sum;
}

/* Each slice of a pair takes a part of the rows, and all of them get the same sum. */
INLINE void set_gram(const step *t, block_pair pair, int pair_number, int slice)
{
    crew *c = t->c;
    const int slices = c->job->slices;
    const int tiles = c->job->a_rows / TILE_ROWS;
    const int groups = block_warps() / QUADRANTS;
    const int group = warp_index() / QUADRANTS;
    multiply_quadrant(t->memory->grams[group], c->w, pair, warp_index() % QUADRANTS,
                      first_tile(tiles, slice, slices) + group, first_tile(tiles, slice + 1, slices), groups);
    block_barrier();
    const scalar *parts = (const scalar *)t->memory->grams;
    if (slices == 1) {
        for (int number = afresh(thread_index()); number < GRAM_ENTRIES; number += block_threads())
            set_gram_entry(&t->s, c->w, pair, number, sum_of_grams(parts, groups, number));
        return;
    }
    scalar *grams = (scalar *)c->job->grams +
                    (ptrdiff_t)((c->index * c->job->pairs + pair_number) * slices) * GRAM_ENTRIES;
    for (int number = afresh(thread_index()); number < GRAM_ENTRIES; number += block_threads())
        grams[slice * GRAM_ENTRIES + number] = sum_of_grams(parts, groups, number);
    crew_barrier(c);
    UNROLL_BY(2)
    for (int number = afresh(thread_index()); number < GRAM_ENTRIES; number += block_threads())
        set_gram_entry(&t->s, c->w, pair, number, sum_of_grams(grams, slices, number));
}

/* The SVD: a pair of X = A V is swept through its Gram matrix, and X and V become X J and V J. */
INLINE void one_sided_step(const step *t)
{
    crew *c = t->c;
    const jacobi_job *job = c->job;
    UNROLL_BY(1)
    for (int unit = c->rank; unit < job->pairs * job->slices; unit += job->blocks) {
        const int slice = unit / job->pairs;
        const block_pair pair = pair_in(job, t->number, unit % job->pairs);
        set_gram(t, pair, unit % job->pairs, slice);
        scalar j[1][SEGMENT];
        if (!sweep_pair(t, pair, slice == 0, j))
            continue;
        store_rotations(&t->memory->j, &t->s, j[0]);
        block_barrier();
        rotate_part(c, pair, &t->memory->j, 0, slice, job->slices);
    }
    crew_barrier(c);
}

/* eigh keeps the J of this step and of the one before. A sweep has an odd number of steps. */
INLINE int record_of(const step *t, int pair_number, int steps_back)
{
    const jacobi_job *job = t->c->job;
    return (t->c->index * 2 + ((t->sweep + t->number + steps_back) & 1)) * job->pairs + pair_number;
}

INLINE rotation_matrix *recorded_rotations(const step *t, int record)
{
    return (rotation_matrix *)t->c->job->rotations + record;
}

typedef enum { INTO_SWEEP, OUT_OF_SWEEP } direction;

/* Loads start together, as each takes long. */
INLINE void copy_diagonal_tile(const step *t, block_pair pair, direction way)
{
    enum { EACH = SWEPT_SIZE / (JACOBI_WARPS / 2) + 1 };
    const int thread = afresh(thread_index());
    const int i = thread % BLOCK_COLUMNS * 2 + thread / BLOCK_COLUMNS % 2;
    scalar *row = t->c->w.at + column_at(pair, i);
    scalar x[EACH];
    UNROLL
    for (int k = 0; k < EACH && way == INTO_SWEEP; k++) {
        const int j = MIN(thread / WARP + k * block_warps(), SWEPT_SIZE - 1);
        x[k] = row[(int64_t)column_at(pair, j) * t->c->w.pitch];
    }
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int j = thread / WARP + k * block_warps();
        if (j >= SWEPT_SIZE || column_at(pair, i) < column_at(pair, j))
            continue;
        if (way == INTO_SWEEP)
            set_swept(&t->s, i, j, x[k]);
        else
            row[(int64_t)column_at(pair, j) * t->c->w.pitch] = swept_entry(&t->s, i, j);
    }
}

INLINE void sweep_diagonal_tile(const step *t, int pair_number)
{
    const block_pair pair = pair_in(t->c->job, t->number, pair_number);
    copy_diagonal_tile(t, pair, INTO_SWEEP);
    scalar j[1][SEGMENT];
    const bool is_rotated = sweep_pair(t, pair, true, j);
    if (is_rotated)
        copy_diagonal_tile(t, pair, OUT_OF_SWEEP);
    const int record = record_of(t, pair_number, 0);
    store_rotations(recorded_rotations(t, record), &t->s, j[0]);
    if (thread_index() == 0)
        t->c->job->is_rotated[record] = is_rotated;
    block_barrier();
}

/* V is a step behind, so that it can be rotated while the tiles are swept. The last step rotates nothing. */
INLINE void catch_up_vectors(const step *t, int pair_number, int part, int parts)
{
    const jacobi_job *job = t->c->job;
    const int record = record_of(t, pair_number, 1);
    if (!job->p.wants_vectors || t->sweep + t->number == 0 || !job->is_rotated[record])
        return;
    const block_pair pair = pair_in(job, (t->number ? t->number : steps_in_sweep(job)) - 1, pair_number);
    rotate_part(t->c, pair, recorded_rotations(t, record), job->a_rows, part, parts);
}

/* Two warps take the tile of two pairs, in place. */
INLINE void rotate_other_tiles(const step *t)
{
    const crew *c = t->c;
    const jacobi_job *job = c->job;
    const int tiles = triangle(job->pairs - 1);
    UNROLL_BY(1)
    for (int first = c->rank; first < tiles; first += job->blocks * (block_warps() / 2)) {
        const int tile = first + warp_index() / 2 * job->blocks;
        const int of_rows = tile % job->pairs;
        const int of_columns = (of_rows + 1 + tile / job->pairs) % job->pairs;
        const int records[] = {record_of(t, of_rows, 0), record_of(t, of_columns, 0)};
        const block_pair rows = pair_in(job, t->number, of_rows);
        const block_pair columns = pair_in(job, t->number, of_columns);
        if (tile >= tiles || !(job->is_rotated[records[0]] | job->is_rotated[records[1]])) {
            front_barrier(block_threads());
            continue;
        }
        wide z[EIGHTHS][4];
        rotate_rows(z, c->w, rows, columns, warp_index() % 2, recorded_rotations(t, records[0]));
        front_barrier(block_threads());
        rotate_columns(z, c->w, rows, columns, warp_index() % 2, recorded_rotations(t, records[1]));
    }
}

/* eigh: the first slice of a pair sweeps its tile on the diagonal, and then A becomes Jᴴ A J. */
INLINE void two_sided_step(const step *t)
{
    crew *c = t->c;
    const jacobi_job *job = c->job;
    UNROLL_BY(1)
    for (int unit = c->rank; unit < job->pairs * job->slices; unit += job->blocks) {
        const int slice = unit / job->pairs;
        if (slice == 0)
            sweep_diagonal_tile(t, unit);
        if (slice > 0 || job->slices == 1)
            catch_up_vectors(t, unit % job->pairs, MAX(slice - 1, 0), MAX(job->slices - 1, 1));
    }
    crew_barrier(c);
    rotate_other_tiles(t);
    crew_barrier(c);
}

INLINE void solve(const jacobi_job *job, bool is_svd)
{
    block_memory *memory = (block_memory *)shared_memory();
    crew c = join_crew(job, memory->slots);
    if (job->is_settled && job->is_settled[c.index])
        return;
    const entry_range range = measure_matrix(&c);
    load_matrix(&c, range);
    if (stops_before(&job->p, ORTHON_STAGE_SOLVE))
        return;

    step t = {&c, memory, join_sweep(&memory->swept, SWEPT_SIZE, 5), {0, 0}, is_svd, 0, 0};
    bool is_busy = true;
    for (; is_busy && t.sweep != MAX_SWEEPS; t.sweep++) {
        t.limit = criterion_for(&job->p, range, t.sweep);
        for (t.number = 0; t.number < steps_in_sweep(job); t.number++) {
            t.s = sweeper_afresh(t.s);
            if (is_svd)
                one_sided_step(&t);
            else
                two_sided_step(&t);
        }
        is_busy = read_state(&c, &c.state->busy_sweeps) > (uint32_t)t.sweep;
    }
    if (!stops_before(&job->p, STAGE_STORE))
        store_matrix(&c, range, is_busy ? ORTHON_INFO_NOT_CONVERGED : info_for_magnitude(range.largest));
}

INLINE void blocked_eigh(const jacobi_job *job)
{
    solve(job, false);
}

INLINE void blocked_svd(const jacobi_job *job)
{
    solve(job, true);
}

KERNEL(eigh_kernel, blocked_eigh, jacobi_job, JACOBI_WARPS *WARP, 1);
KERNEL(svd_kernel, blocked_svd, jacobi_job, JACOBI_WARPS *WARP, 1);

orthon_status TYPED(jacobi_blocked)(const queue *q, const jacobi_job *job)
{
    const bool is_svd = job->p.kind == SVD;
    const size_t gram_bytes = (size_t)(job->warps / QUADRANTS) * GRAM_ENTRIES * sizeof(scalar);
    launch_shape shape = independent_blocks(job->w.batch * job->blocks, job->warps,
                                            offsetof(block_memory, grams) + (is_svd ? gram_bytes : 0));
    shape.is_cooperative = job->blocks > 1;
    return gpu_launch(q, is_svd ? &svd_kernel : &eigh_kernel, shape, job);
}

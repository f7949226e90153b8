/* Products in single precision on the matrix units, which multiply halves (split_operand.h): a product is
 * low·high + high·low + high·high. The units cut their sums off instead of rounding them, so they add only
 * one step's terms; the steps are added up in the ordinary way, which also undoes the scaling.
 *
 * One kernel splits its operands as it goes. That is done again for each tile of C, so large products have
 * them split beforehand, into memory, and go to another kernel with wider tiles. */
#include "gpu/stages/split_operand.h"
#include "matrix_units.h"

/* A warp's tile has DOWN pieces of A, and `across` of B, which is a constant: NARROW or WIDE. */
enum { DOWN = 4, NARROW = 2, WIDE = 4, SHORT_STEPS = 8 };

/* A lane's sums: for each piece of A and each half piece of B, two rows by two columns. */
typedef real tile_sums[DOWN][2 * WIDE][4];

INLINE int first_piece_of_a(void)
{
    return warp_index() % (WARPS / DOWN) * DOWN;
}

INLINE int first_piece_of_b(int across)
{
    return warp_index() / (WARPS / DOWN) * across;
}

INLINE void read_piece(const split_tile *tile, int piece, fragment halves[2][2])
{
    UNROLL
    for (int i = 0; i < 4; i++)
        halves[i / 2][i % 2] = tile->halves[piece][i / 2][i % 2][lane_index()];
}

/* A piece of A times two of B. The small terms go first, while little is cut off. */
INLINE void multiply_pieces(fragment a[2][2], real undo_a, fragment b[2][2][2], const real undo_b[2],
                            real sums[4][4])
{
    real parts[4][4] = {};
    UNROLL
    for (int term = 0; term < 6; term++) {
        UNROLL
        for (int j = 0; j < 4; j++)
            multiply_halves(parts[j], a[term % 2][term / 2 == 0 ? LOW : HIGH].words,
                            &b[j / 2][term % 2][term / 2 == 1 ? LOW : HIGH].words[(ptrdiff_t)(j % 2 * 2)]);
    }
    UNROLL
    for (int at = 0; at < 16; at++)
        sums[at / 4][at % 4] = fused(undo_a * undo_b[at / 8], parts[at / 4][at % 4], sums[at / 4][at % 4]);
}

INLINE void multiply_step(const split_tile tiles[2], real alpha, tile_sums sums)
{
    const int first = first_piece_of_b(NARROW);
    fragment b[NARROW][2][2];
    read_piece(&tiles[OF_B], first, b[0]);
    read_piece(&tiles[OF_B], first + 1, b[1]);
    const real undo_b[] = {tiles[OF_B].undo[first], tiles[OF_B].undo[first + 1]};
    UNROLL
    for (int i = 0; i < DOWN; i++) {
        fragment a[2][2];
        read_piece(&tiles[OF_A], first_piece_of_a() + i, a);
        multiply_pieces(a, alpha * tiles[OF_A].undo[first_piece_of_a() + i], b, undo_b, sums[i]);
    }
}

/* A lane's entries of C, as pairs of rows. */
typedef struct {
    real *at;
    int64_t pitch;
    int rows, columns; /* from there to the end */
    int pairs;
} window;

INLINE window window_for(const blas_product *p, int across, int index, int top, int left)
{
    const int row = top + first_piece_of_a() * LINES + lane_index() / 4 * 2;
    const int column = left + first_piece_of_b(across) * LINES + lane_index() % 4 * 4;
    const window w = {(real *)((scalar *)p->c.data + index * p->c.batch_stride + column * p->c.pitch) + row,
                      PARTS * p->c.pitch, (int)p->m * PARTS - row, (int)p->n - column, 4 * across * DOWN};
    return w;
}

INLINE int row_of_pair(int pair)
{
    return pair % DOWN * LINES;
}

INLINE int column_of_pair(int pair)
{
    return pair / DOWN / 4 * LINES + pair / DOWN % 4;
}

/* The pair's second row lies two further on. */
INLINE real *sums_of_pair(tile_sums sums, int pair)
{
    const int c = pair / DOWN;
    return &sums[pair % DOWN][c / 4 * 2 + c % 2][c % 4 / 2];
}

/* An odd number of rows is padded, and the padding is read but not written. */
INLINE void load_sums(window w, bool reads, tile_sums sums)
{
    UNROLL
    for (int pair = 0; pair < w.pairs; pair++) {
        const real_pair none = {{0, 0}};
        const real *from = w.at + column_of_pair(pair) * w.pitch + row_of_pair(pair);
        const real_pair both = reads && column_of_pair(pair) < w.columns && row_of_pair(pair) < w.rows
                                   ? *(const real_pair *)from
                                   : none;
        sums_of_pair(sums, pair)[0] = both.at[0];
        sums_of_pair(sums, pair)[2] = both.at[1];
    }
}

INLINE void store_sums(window w, tile_sums sums)
{
    UNROLL
    for (int pair = 0; pair < w.pairs; pair++) {
        const real_pair both = {{sums_of_pair(sums, pair)[0], sums_of_pair(sums, pair)[2]}};
        real *to = w.at + column_of_pair(pair) * w.pitch + row_of_pair(pair);
        if (column_of_pair(pair) < w.columns && row_of_pair(pair) + 1 < w.rows)
            *(real_pair *)to = both;
        if (!IS_COMPLEX && column_of_pair(pair) < w.columns && row_of_pair(pair) + 1 == w.rows)
            *to = both.at[0];
    }
}

INLINE void add_old(window w, tile_sums sums)
{
    tile_sums old = {};
    load_sums(w, true, old);
    UNROLL
    for (int at = 0; at < 2 * w.pairs; at++)
        sums_of_pair(sums, at / 2)[(ptrdiff_t)(at % 2 * 2)] +=
            sums_of_pair(old, at / 2)[(ptrdiff_t)(at % 2 * 2)];
}

/* Splits a step that has been read, and starts to read the next. */
INLINE void prepare_step(const reader readers[2], share shares[2], int step, split_tile *tiles)
{
    split_share(&readers[OF_A], OF_A, step, &shares[OF_A], &tiles[OF_A]);
    split_share(&readers[OF_B], OF_B, step, &shares[OF_B], &tiles[OF_B]);
    read_share(&readers[OF_A], OF_A, step + 1, &shares[OF_A]);
    read_share(&readers[OF_B], OF_B, step + 1, &shares[OF_B]);
}

INLINE void multiply_tile(const blas_product *p, bool a_has_contiguous_terms, bool b_has_contiguous_terms)
{
    const int down = DIVIDE_UP((int)p->m * PARTS, SPLIT_LINES);
    const int across = DIVIDE_UP((int)p->n, SPLIT_LINES);
    const int index = (int)block_index() / (down * across);
    const int top = (int)block_index() % down * SPLIT_LINES;
    const int left = (int)block_index() / down % across * SPLIT_LINES;
    const int steps = DIVIDE_UP((int)p->k, STEP / PARTS);
    const reader readers[2] = {reader_for(p, OF_A, a_has_contiguous_terms, index, top),
                               reader_for(p, OF_B, b_has_contiguous_terms, index, left)};
    split_tile(*memory)[2] = (split_tile(*)[2])pinned_shared(shared_memory());
    share shares[2] = {};
    read_share(&readers[OF_A], OF_A, 0, &shares[OF_A]);
    read_share(&readers[OF_B], OF_B, 0, &shares[OF_B]);

    /* A short sum starts from C, which hides the loads. A long one would round C too often. */
    const bool starts_from_c = p->beta && steps <= SHORT_STEPS;
    tile_sums sums;
    load_sums(window_for(p, NARROW, index, top, left), starts_from_c, sums);

    /* Of the two warps that share a scheduler, one multiplies while the other splits. */
    const int lag = warp_index() / (WARPS / 2);
    UNROLL_BY(1)
    for (int step = 0; step <= steps; step++) {
        if (step < steps)
            prepare_step(readers, shares, step, memory[step & 1]);
        if (lag && step < steps)
            block_barrier_any(false);
        if (step + lag > 0 && step + lag <= steps)
            multiply_step(memory[(step + lag - 1) & 1], REAL(p->alpha), sums);
        if (!lag && step < steps)
            block_barrier_any(false);
    }
    if (p->beta && !starts_from_c)
        add_old(window_for(p, NARROW, index, top, left), sums);
    store_sums(window_for(p, NARROW, index, top, left), sums);
}

INLINE void multiply_any(const blas_product *p)
{
    if (IS_COMPLEX)
        multiply_tile(p, p->a.form != AS_STORED, p->b.form == AS_STORED);
    else if (p->a.form == AS_STORED && p->b.form == AS_STORED)
        multiply_tile(p, false, true);
    else if (p->a.form == AS_STORED)
        multiply_tile(p, false, false);
    else if (p->b.form == AS_STORED)
        multiply_tile(p, true, true);
    else
        multiply_tile(p, true, false);
}

KERNEL(product_kernel, multiply_any, blas_product, WARPS *WARP, 1);

orthon_status TYPED(split_product)(const queue *q, const blas_product *p)
{
    const int64_t tiles = p->batch * DIVIDE_UP(p->m * PARTS, SPLIT_LINES) * DIVIDE_UP(p->n, SPLIT_LINES);
    return gpu_launch(q, &product_kernel, independent_blocks(tiles, WARPS, 4 * sizeof(split_tile)), p);
}

/* In memory, the steps of a tile's lines follow each other. */
INLINE split_tile *tiles_of_lines(const halves_job *job, int which, int index, int number)
{
    return (split_tile *)job->tiles[which] + ((int64_t)index * job->tiles_of[which] + number) * job->steps;
}

enum { STEPS_AT_ONCE = 2 };

INLINE void split_lines(const halves_job *job, int which, bool has_contiguous_terms, int block)
{
    const int runs = DIVIDE_UP(job->steps, STEPS_AT_ONCE);
    const int first = block % runs * STEPS_AT_ONCE;
    const int number = block / runs % job->tiles_of[which];
    const int index = block / runs / job->tiles_of[which];
    const reader r = reader_for(&job->p, which, has_contiguous_terms, index, number * SPLIT_LINES);
    share shares[STEPS_AT_ONCE] = {};
    UNROLL
    for (int i = 0; i < STEPS_AT_ONCE; i++)
        read_share(&r, which, first + i, &shares[i]);
    UNROLL
    for (int i = 0; i < STEPS_AT_ONCE; i++)
        if (first + i < job->steps)
            split_share(&r, which, first + i, &shares[i],
                        tiles_of_lines(job, which, index, number) + first + i);
}

INLINE void split_both(const halves_job *job)
{
    const int of_a = (int)job->p.batch * job->tiles_of[OF_A] * DIVIDE_UP(job->steps, STEPS_AT_ONCE);
    const int block = (int)block_index();
    if (block < of_a && job->p.a.form == AS_STORED)
        split_lines(job, OF_A, false, block);
    else if (block < of_a)
        split_lines(job, OF_A, true, block);
    else if (job->p.b.form == AS_STORED)
        split_lines(job, OF_B, true, block - of_a);
    else
        split_lines(job, OF_B, false, block - of_a);
}

KERNEL(splitting_kernel, split_both, halves_job, WARPS *WARP, 3);

orthon_status TYPED(split_operands)(const queue *q, const halves_job *job)
{
    const int64_t blocks =
        job->p.batch * (job->tiles_of[OF_A] + job->tiles_of[OF_B]) * DIVIDE_UP(job->steps, STEPS_AT_ONCE);
    return gpu_launch(q, &splitting_kernel, independent_blocks(blocks, WARPS, 0), job);
}

/* Steps come through a ring in shared memory, each as a tile of A and two of B. Tiles of C go down bands of
 * BAND, so that the blocks that run at once share their operands. */
enum {
    STEP_TILES = 3,
    RING = SPLIT_RING_BYTES / SPLIT_TILE_BYTES / STEP_TILES,
    BAND = 16,
    THREADS = WARPS * WARP
};

typedef struct {
    halves_job job;
    int down, across, parts;
    int blocks, at_once;
} wide_arguments;

typedef struct {
    int part, top, left;
} place;

INLINE place place_of(const wide_arguments *p, int block)
{
    const int number = block % (p->down * p->across);
    const int band = number / (BAND * p->across) * BAND;
    const int height = MIN(p->down - band, BAND);
    const place at = {block / (p->down * p->across),
                      (band + (number - band * p->across) % height) * SPLIT_LINES,
                      (number - band * p->across) / height * SPLIT_COLUMNS};
    return at;
}

INLINE bool is_left_out(const halves_job *job, place at)
{
    if (job->diagonals < 0)
        return at.left + SPLIT_COLUMNS - at.top / PARTS <= job->diagonals;
    return job->diagonals && at.left - (at.top + SPLIT_LINES) / PARTS >= job->diagonals;
}

/* A block cannot start before it has its tile of C, so the one that it will replace asks for that. */
INLINE void warm_up_later_tile(const wide_arguments *p)
{
    enum { LINE = 128 / sizeof(real) };
    const blas_product *product = &p->job.p;
    if (!product->beta || block_index() + p->at_once >= p->blocks)
        return;
    const place at = place_of(p, (int)block_index() + p->at_once);
    const int column = at.left + thread_index();
    if (is_left_out(&p->job, at))
        return;
    const real *from = (const real *)((const scalar *)product->c.data + at.part * product->c.batch_stride +
                                      column * product->c.pitch);
    for (int row = at.top; column < product->n && row < MIN(at.top + SPLIT_LINES, product->m * PARTS);
         row += LINE)
        warm_up(from + row);
}

/* The thread's first packs of the step that it fetches next. */
typedef struct {
    const pack *of_a, *of_b;
    int64_t between_b; /* in packs */
    int steps_left;
} feed;

INLINE void fetch_tile(const feed *f, split_tile *to, int tile)
{
    enum { PACKS = sizeof(split_tile) / PACK_BYTES };
    const pack *from = tile == 0 ? f->of_a : tile == 1 ? f->of_b : f->of_b + f->between_b;
    UNROLL
    for (int first = 0; first < PACKS; first += THREADS)
        if (f->steps_left > 0 && (first + THREADS <= PACKS || first + thread_index() < PACKS))
            start_streaming((pack *)(to + tile) + first + thread_index(), from + first);
}

INLINE void finish_fetching(feed *f)
{
    close_copies();
    const int packs = sizeof(split_tile) / PACK_BYTES;
    f->of_a += packs;
    f->of_b += packs;
    f->steps_left--;
}

/* Goes down A's pieces with two of B, and back up with the other two. The barrier stands amid the products,
 * so that the matrix units have work on both sides of it. Past it the next step has arrived, and the last
 * one's place is free. */
INLINE void multiply_wide_step(const split_tile *tiles, split_tile *freed, feed *f, real alpha,
                               tile_sums sums)
{
    const split_tile *of_b = tiles + 1 + first_piece_of_b(WIDE) / WARPS;
    fragment a[2][2];
    fragment b[2][2][2];
    real undo_b[2];
    UNROLL
    for (int turn = 0; turn < 2 * DOWN; turn++) {
        const int i = turn < DOWN ? turn : 2 * DOWN - 1 - turn;
        const int j = turn / DOWN * 2;
        UNROLL
        for (int k = 0; k < 2 && turn % DOWN == 0; k++) {
            read_piece(of_b, first_piece_of_b(WIDE) % WARPS + j + k, b[k]);
            undo_b[k] = of_b->undo[first_piece_of_b(WIDE) % WARPS + j + k];
        }
        if (turn != DOWN)
            read_piece(tiles, first_piece_of_a() + i, a);
        const real undo_a = alpha * tiles->undo[first_piece_of_a() + i];
        if (turn == 2) {
            finish_older_copies();
            block_barrier();
        }
        if (turn == 2 || turn == 3 || turn == 5)
            fetch_tile(f, freed, MIN(turn - 2, 2));
        multiply_pieces(a, undo_a, b, undo_b, &sums[i][(ptrdiff_t)2 * j]);
    }
    finish_fetching(f);
}

INLINE void multiply_wide(const wide_arguments *p)
{
    const halves_job *job = &p->job;
    const place at = place_of(p, (int)block_index());
    if (is_left_out(job, at))
        return;
    const int index = at.part / p->parts;
    const int first = at.part % p->parts * PART_STEPS;
    const split_tile *of_a = tiles_of_lines(job, OF_A, index, at.top / SPLIT_LINES) + first;
    const split_tile *of_b =
        tiles_of_lines(job, OF_B, index, (job->first_column + at.left) / SPLIT_LINES) + first;
    feed f = {(const pack *)of_a + thread_index(), (const pack *)of_b + thread_index(),
              job->steps * (int64_t)(sizeof(split_tile) / PACK_BYTES), MIN(job->steps - first, PART_STEPS)};
    split_tile(*ring)[STEP_TILES] = (split_tile(*)[STEP_TILES])pinned_shared(shared_memory());

    tile_sums sums;
    load_sums(window_for(&job->p, WIDE, at.part, at.top, at.left), job->p.beta, sums);
    UNROLL_BY(1)
    for (int step = 0; step < RING - 1; step++) {
        UNROLL
        for (int tile = 0; tile < STEP_TILES; tile++)
            fetch_tile(&f, ring[step], tile);
        finish_fetching(&f);
    }
    finish_older_copies();
    block_barrier();
    warm_up_later_tile(p);
    UNROLL_BY(1)
    for (int step = 0; f.steps_left > 1 - RING; step++)
        multiply_wide_step(ring[step & (RING - 1)], ring[(step - 1) & (RING - 1)], &f, REAL(job->p.alpha),
                           sums);

    const place again = place_of(p, pinned((int)block_index())); /* which saves registers */
    store_sums(window_for(&job->p, WIDE, again.part, again.top, again.left), sums);
}

KERNEL(wide_kernel, multiply_wide, wide_arguments, THREADS, 1);

orthon_status TYPED(multiply_split)(const queue *q, const halves_job *job)
{
    wide_arguments p = {*job,
                        job->tiles_of[OF_A],
                        (int)DIVIDE_UP(job->p.n, SPLIT_COLUMNS),
                        DIVIDE_UP(job->steps, PART_STEPS),
                        0,
                        q->gpu.multiprocessors};
    p.blocks = (int)job->p.batch * p.parts * p.down * p.across;
    return gpu_launch(q, &wide_kernel, independent_blocks(p.blocks, WARPS, SPLIT_RING_BYTES), &p);
}

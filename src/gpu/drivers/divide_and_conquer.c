/* Divide and conquer, level by level over the whole batch. Bands are padded with zeros to a leaf's size times
 * a power of two, which adds little, so all blocks of a level are alike. Deflation is folded
 * into the merges' factors, so the products have fixed sizes and the host never waits. */
#include "gpu/drivers/divide_and_conquer.h"

#include "core/view.h"
#include "gpu/bidiagonal_launchers.h"
#include "gpu/drivers/gemm.h"
#include "gpu/packed_launchers.h"

/* The emulator's build has fewer. */
#ifndef LEAST_ROWS_IN_TURN
#define LEAST_ROWS_IN_TURN 2048
#endif

typedef struct {
    int levels, leaf, padded;
} tree;

typedef struct {
    void *arrays, *factors;
    void *spare; /* for the vectors of every other level */
    void *products;
} memory;

/* Large leaves save levels, but take long on an idle GPU, or with two sides in double precision. Where it
 * adds few rows, their size keeps the columns of all products aligned. */
static tree tree_for(const orthon_view *band, int sides)
{
    enum { MANY_ROWS = 16384, ALIGNED_BYTES = 16 };
    const bool are_large = band->batch * band->columns >= MANY_ROWS && sides * element_bytes(band->type) <= 8;
    const int64_t largest = are_large ? LARGEST_LEAF : LARGEST_LEAF / 2;
    const int levels = MAX(bits_for(DIVIDE_UP(band->columns, largest)), 1);
    const int64_t least = DIVIDE_UP(band->columns, (int64_t)1 << levels);
    const int leaf = (int)ROUND_UP(least, levels <= 2 ? ALIGNED_BYTES / element_bytes(band->type) : 1);
    return (tree){levels, leaf, leaf << levels};
}

static int64_t square_bytes(const orthon_view *band, int sides)
{
    const int64_t padded = tree_for(band, sides).padded;
    return sides * band->batch * padded * padded * element_bytes(band->type);
}

orthon_view take_band_vectors(arena *scratch, const orthon_view *band, int sides)
{
    const int64_t padded = tree_for(band, sides).padded;
    orthon_view z = orthon_row_major(arena_take(scratch, square_bytes(band, sides)), band->type, band->device,
                                     sides * band->batch, padded, padded);
    z.rows = z.columns = band->columns;
    return z;
}

/* With two large sides, the last product takes one after the other, and writes the second over the factors of
 * the first. */
static int turns_for(const orthon_view *band, int sides)
{
    return band->columns >= LEAST_ROWS_IN_TURN ? sides : 1;
}

static memory carve(const orthon_view *band, int sides, void *z, arena *scratch)
{
    const int64_t in_turn = square_bytes(band, sides) / turns_for(band, sides);
    memory m = {.factors = arena_take(scratch, in_turn)};
    if (z && turns_for(band, sides) > 1)
        m.factors = (char *)z + in_turn;
    m.arrays = arena_take(scratch, MERGE_ARRAYS * band->batch * tree_for(band, sides).padded *
                                       element_bytes(band->type));
    m.spare = arena_take(scratch, square_bytes(band, sides) / 2);
    m.products = gemm_take(scratch);
    return m;
}

size_t divide_and_conquer_bytes(const orthon_view *band, int sides)
{
    arena counter = {nullptr, 0, 0};
    carve(band, sides, nullptr, &counter);
    return counter.used;
}

/* The rows of a block's vectors that belong to a half are the half's vectors times its factor. This forms
 * so many `columns` of them, after the `skipped` ones. */
static orthon_status combine_halves(const queue *q, const level_job *job, int sides, void *merged,
                                    int64_t skipped, int64_t columns, void *products)
{
    const int64_t type = job->band.type;
    const int64_t half = job->size / 2;
    const int64_t halves = sides * job->band.batch * (job->padded / half);
    const orthon_view all = orthon_row_major(merged, type, q->device, halves, half, job->size);
    const orthon_view factors = orthon_column_major(job->factors, type, q->device, halves, half, job->size);
    const orthon_view vectors = orthon_row_major(job->vectors, type, q->device, halves, half, half);
    const int64_t count = halves / (job->size == job->padded ? turns_for(&job->band, sides) : 1);
    for (int64_t first = 0; first < halves; first += count)
        TRY(gemm(q, view_block(view_slice(all, first, count), 0, 0, half, columns), SET_TO,
                 plain(view_slice(vectors, first, count)),
                 plain(view_block(view_slice(factors, first, count), 0, skipped, half, columns)), products));
    return ORTHON_OK;
}

orthon_status divide_and_conquer(const queue *q, const orthon_view *band, int sides, spectrum out,
                                 orthon_view z, int64_t skipped, arena scratch)
{
    static level_launcher *const solve[] = {EACH_REAL_TYPE(solve_leaves),
                                            EACH_REAL_TYPE(solve_bidiagonal_leaves)};
    static level_launcher *const solve_packed[] = {EACH_REAL_TYPE(packed_leaves),
                                                   EACH_REAL_TYPE(packed_bidiagonal_leaves)};
    static level_launcher *const merge[] = {EACH_REAL_TYPE(merge_halves),
                                            EACH_REAL_TYPE(merge_bidiagonal_halves)};
    const int kind = 2 * (sides - 1) + (band->type == ORTHON_FLOAT64);
    const tree t = tree_for(band, sides);
    const memory m = carve(band, sides, z.data, &scratch);
    void *vectors[] = {z.data, m.spare};
    level_job job = {*band, t.padded, t.leaf, m.arrays, vectors[t.levels % 2], m.factors, out};
    TRY((t.leaf > WARP ? solve_packed : solve)[kind](q, &job));
    for (int to_go = t.levels - 1; to_go >= 0; to_go--) {
        job.size *= 2;
        TRY(merge[kind](q, &job));
        const bool is_narrow = to_go == 0 && z.columns < z.rows;
        TRY(combine_halves(q, &job, sides, vectors[to_go % 2], is_narrow ? skipped : 0,
                           is_narrow ? z.columns : job.size, m.products));
        job.vectors = vectors[to_go % 2];
    }
    return ORTHON_OK;
}

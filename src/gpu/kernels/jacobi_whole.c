/* Jacobi's method for matrices up to 32 × 32, of which a block of threads takes 1, 4 or 16, from load to
 * store.
 *
 * eigh sweeps the matrix itself. The SVD is one-sided: the workers hold X = A V beside V, and a sweep takes
 * its rotations from Xᴴ X, which is computed anew for each. A block sweeps until all its matrices have
 * converged. */
#include "gpu/stages/jacobi_sweep.h"
#include "gpu/stages/tile.h"
#include "math/sign_rule.h"

enum { MAX_THREADS = WORKERS + MAX_ROTATORS };

/* Arrays of WORKERS have an element for each column of each matrix. */
typedef struct {
    sweep_memory swept;
    entry_range ranges[MAX_SWEPT];
    uint32_t has_failed[MAX_SWEPT];
    real keys[WORKERS];
    int places[WORKERS];
    scalar factors[WORKERS];
    scalar tiles[WORKERS * (SEGMENT + 1)]; /* column-major, with a row of padding */
} block_memory;

typedef struct {
    problem p;
    int bits;     /* of the padded size */
    int matrices; /* of a block */
} arguments;

/* A thread's view of its matrix. Past the end of the batch, it repeats the last one and stores nothing. */
typedef struct {
    const problem *p;
    block_memory *memory;
    sweeper s;
    int size;
    int64_t index;
    bool stores;
    scalar *tile;
} member;

INLINE scalar *tile_column(const member *m, int j)
{
    return m->tile + (ptrdiff_t)(j * (m->size + 1));
}

/* The column of a worker's entry number e. */
INLINE int column_of(const member *m, int e)
{
    return segment_number(&m->s) * SEGMENT + e;
}

INLINE entry_range load(const member *m, scalar x[SEGMENT])
{
    entry_range *common = &m->memory->ranges[m->s.matrix];
    entry_range range = {0, 0};
    UNROLL
    for (int e = 0; e < SEGMENT; e++) {
        x[e] = m->s.is_worker ? input_entry(m->p, m->index, segment_row(&m->s), column_of(m, e)) : zero();
        include_in_range(&range, x[e]);
    }
    if (m->s.is_worker && m->s.number == 0) {
        common->largest = common->least = 0;
        m->memory->has_failed[m->s.matrix] = false;
    }
    block_barrier();
    if (m->s.is_worker)
        join_range(common, range);
    block_barrier();
    range = *common;
    UNROLL
    for (int e = 0; e < SEGMENT; e++)
        x[e] = lifted(range, x[e]);
    return range;
}

INLINE void put_in_tile(const member *m, const scalar x[SEGMENT])
{
    UNROLL
    for (int e = 0; e < SEGMENT; e++)
        if (m->s.is_worker)
            tile_column(m, column_of(m, e))[segment_row(&m->s)] = x[e];
    block_barrier();
}

INLINE void set_gram(const member *m, const scalar x[SEGMENT])
{
    put_in_tile(m, x);
    const int i = 2 * m->s.row;
    const int j = 2 * m->s.column;
    scalar cell[4] = {zero(), zero(), zero(), zero()};
    UNROLL_BY(4)
    for (int k = 0; k < m->p->a.rows; k++) {
        UNROLL
        for (int e = 0; e < 4; e++)
            cell[e] = add_inner(cell[e], tile_column(m, i + e / 2)[k], tile_column(m, j + e % 2)[k]);
    }
    UNROLL
    for (int e = 0; e < 4; e++)
        if (m->s.has_cell && i + e / 2 >= j + e % 2)
            set_swept(&m->s, i + e / 2, j + e % 2, cell[e]);
    block_barrier();
}

INLINE void set_hermitian(const member *m, const scalar x[SEGMENT])
{
    UNROLL
    for (int e = 0; e < SEGMENT; e++)
        if (m->s.is_worker && segment_row(&m->s) >= column_of(m, e))
            set_swept(&m->s, segment_row(&m->s), column_of(m, e), x[e]);
    block_barrier();
}

/* Returns the matrix's info. */
INLINE int converge(const member *m, bool is_svd, entry_range range, scalar rows[][SEGMENT], int count)
{
    UNROLL_BY(1)
    for (int number = 0;; number++) {
        if (is_svd)
            set_gram(m, rows[0]);
        const criterion limit = criterion_for(m->p, range, number);
        const sweeper s = sweeper_afresh(m->s);
        const bool is_busy = cell_needs_sweep(&s, EVERY_TWO, limit);
        if (is_busy && number == MAX_SWEEPS)
            raise_to(&m->memory->has_failed[m->s.matrix], true);
        if (!block_barrier_any(is_busy) || number == MAX_SWEEPS)
            break;
        sweep(&s, EVERY_TWO, limit, false, rows, count);
    }
    return m->memory->has_failed[m->s.matrix] ? ORTHON_INFO_NOT_CONVERGED : info_for_magnitude(range.largest);
}

/* Worker j has column j. It stores the value, and finds the column's place and its sign. */
INLINE void order_columns(const member *m, entry_range range, int info)
{
    const problem *p = m->p;
    const int n = (int)p->a.columns;
    const int j = m->s.number;
    const int first = m->s.matrix * m->size;
    const bool has_column = m->s.is_worker && j < n;
    real *keys = m->memory->keys + first;
    if (has_column)
        keys[j] = key_for(p, swept_diagonal(&m->s, j));
    block_barrier();
    if (has_column) {
        const team alone = {1, 0, 0, 0, true};
        const int place = m->memory->places[first + j] = place_among(alone, keys, 1, n, j);
        if (m->stores)
            *value_at(&p->values, m->index, place) = value_for(p, range, info, keys[j]);
        if (p->wants_vectors)
            m->memory->factors[first + j] = apply_sign_rule(tile_column(m, j), n);
    }
    if (p->info && m->stores && j == 0)
        p->info[m->index] = info;
}

/* From the tile, with neighbouring workers at entries that are near each other in the output. */
INLINE void store_v(const member *m, bool is_svd, real poison)
{
    const problem *p = m->p;
    const bool along_rows = is_svd ? !rows_are_contiguous(&p->right) : rows_are_contiguous(&p->left);
    UNROLL
    for (int e = 0; e < SEGMENT; e++) {
        const int line = e * (m->size / SEGMENT) + (m->s.number >> m->s.bits);
        const int i = along_rows ? line : m->s.number & (m->size - 1);
        const int j = along_rows ? m->s.number & (m->size - 1) : line;
        if (m->stores && MAX(i, j) < p->a.columns)
            store_in_v(p, m->index, i, m->memory->places[m->s.matrix * m->size + j],
                       scale(poison, tile_column(m, j)[i]));
    }
}

INLINE void store_vectors(const member *m, bool is_svd, int info, const scalar x[SEGMENT])
{
    const problem *p = m->p;
    const real poison = unless_failed(info, 1);
    const int i = segment_row(&m->s);
    block_barrier();
    store_v(m, is_svd, poison);
    UNROLL
    for (int e = 0; e < SEGMENT; e++) {
        const int j = column_of(m, e);
        if (!is_svd || !m->stores || j >= p->a.columns || i >= p->a.rows)
            break;
        const int place = m->memory->places[m->s.matrix * m->size + j];
        const scalar factor = scale(poison, m->memory->factors[m->s.matrix * m->size + j]);
        store_entry(&p->left, m->index, i, place, mul(factor, x[e]));
    }
}

INLINE void store_without_columns(const member *m)
{
    const problem *p = m->p;
    for (int j = 0; m->stores && j < p->left.columns; j++)
        for (int i = m->s.number; i < p->left.rows; i += m->size * m->size / SEGMENT)
            store_entry(&p->left, m->index, i, j, from_real(REAL(i == j)));
    if (p->info && m->stores && m->s.number == 0)
        p->info[m->index] = ORTHON_INFO_OK;
}

INLINE member join_matrix(const arguments *a)
{
    member m;
    m.p = &a->p;
    m.memory = (block_memory *)shared_memory();
    m.s = join_sweep(&m.memory->swept, (int)a->p.a.columns, a->bits);
    m.size = 1 << a->bits;
    const int64_t index = block_index() * a->matrices + m.s.matrix;
    m.index = MIN(index, a->p.a.batch - 1);
    m.stores = m.s.is_worker && index < a->p.a.batch;
    m.tile = m.memory->tiles + (ptrdiff_t)(m.s.matrix * m.size * (m.size + 1));
    return m;
}

/* The rows of the SVD are X and V, and those of eigh V. */
INLINE void solve(const arguments *a, bool is_svd, bool wants_vectors)
{
    const member m = join_matrix(a);
    if (a->p.a.columns == 0) {
        store_without_columns(&m);
        return;
    }
    scalar rows[2][SEGMENT];
    const entry_range range = load(&m, rows[0]);
    if (stops_before(m.p, ORTHON_STAGE_SOLVE))
        return;

    if (!is_svd)
        set_hermitian(&m, rows[0]);
    start_as_identity(&m.s, rows[is_svd]);
    const int info = converge(&m, is_svd, range, rows, is_svd + wants_vectors);
    if (stops_before(m.p, STAGE_STORE))
        return;

    if (wants_vectors)
        put_in_tile(&m, rows[is_svd]);
    order_columns(&m, range, info);
    if (wants_vectors)
        store_vectors(&m, is_svd, info, rows[0]);
}

INLINE void whole_eigh(const arguments *a)
{
    solve(a, false, true);
}

INLINE void whole_eigvalsh(const arguments *a)
{
    solve(a, false, false);
}

INLINE void whole_svd(const arguments *a)
{
    solve(a, true, true);
}

INLINE void whole_svdvals(const arguments *a)
{
    solve(a, true, false);
}

enum { WORDS = sizeof(scalar) / 4 };

KERNEL(eigh_kernel, whole_eigh, arguments, MAX_THREADS, WORDS == 1 ? 6 : WORDS == 2 ? 5 : 3);
KERNEL(eigvalsh_kernel, whole_eigvalsh, arguments, MAX_THREADS, WORDS == 1 ? 8 : WORDS == 2 ? 6 : 4);
KERNEL(svd_kernel, whole_svd, arguments, MAX_THREADS, WORDS == 1 ? 5 : WORDS == 2 ? 3 : 2);
KERNEL(svdvals_kernel, whole_svdvals, arguments, MAX_THREADS, WORDS == 1 ? 6 : WORDS == 2 ? 4 : 3);

orthon_status TYPED(jacobi_whole)(const queue *q, const problem *p)
{
    kernel *const kernels[2][2] = {{&eigvalsh_kernel, &eigh_kernel}, {&svdvals_kernel, &svd_kernel}};
    const int bits = p->a.rows <= 8 ? 3 : p->a.rows <= 16 ? 4 : 5;
    const arguments a = {*p, bits, WORKERS * SEGMENT >> 2 * bits};
    const int warps = DIVIDE_UP(WORKERS + (a.matrices << (bits - 1)), WARP);
    return gpu_launch(q, kernels[p->kind == SVD][p->wants_vectors],
                      independent_blocks(DIVIDE_UP(p->a.batch, a.matrices), warps, sizeof(block_memory)), &a);
}

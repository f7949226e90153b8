/* The route `panels`: linear systems of any size on the GPU. The factorizations and the sweeps halve their
 * matrices until a kernel takes the part, so nearly all the arithmetic is in products. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/products.h"
#include "gpu/system_launchers.h"

/* The side of the blocks that go to shared memory. They fit on every GPU. */
enum { LEAF = 64 };

typedef struct {
    const queue *q;
    system_memory m;
    pivot_job pivoting;
    void *products;
    size_t zeroed_bytes; /* from m.magnitudes on */
} solver;

/* The first half of `count` rows, in whole units. */
static int64_t half_of(int64_t count, int64_t unit)
{
    return ROUND_UP(count / 2, unit);
}

static factor block_of(factor t, int64_t row, int64_t column, int64_t rows, int64_t columns)
{
    return (factor){view_block(t.view, row, column, rows, columns), t.is_conjugated};
}

static orthon_view rows_of(orthon_view x, int64_t first, int64_t count)
{
    return view_block(x, first, 0, count, x.columns);
}

/* C -= A B, where A may be an adjoint. The gemm stage would not do: its errors are relative to the largest
 * entries nearby, and elimination must keep the small rows and columns of a matrix that is badly scaled. */
static orthon_status subtract_product(const solver *s, orthon_view c, factor a, orthon_view b)
{
    const blas_product transposed = {.type = c.type,
                                     .batch = c.batch,
                                     .m = c.columns,
                                     .n = c.rows,
                                     .k = b.rows,
                                     .a = {b.data, b.row_stride, b.batch_stride, AS_STORED},
                                     .b = {a.view.data, MAX(a.view.row_stride, a.view.column_stride),
                                           a.view.batch_stride, a.is_conjugated ? ADJOINT : AS_STORED},
                                     .c = {c.data, c.row_stride, c.batch_stride, AS_STORED},
                                     .alpha = -1,
                                     .beta = 1};
    return gpu_multiply(s->q, &transposed, s->products);
}

/* Larger leaves save launches, and smaller ones arithmetic. */
static int64_t leaf_for(const solver *s, orthon_view x)
{
    enum { BUSY_COLUMNS = 32 }; /* on a multiprocessor */
    const int64_t bytes = MAX_SUBSTITUTED * (MAX_SUBSTITUTED * element_bytes(x.type) + 16);
    const bool is_busy = x.batch * x.columns > (int64_t)BUSY_COLUMNS * s->q->gpu.multiprocessors;
    return is_busy || (size_t)bytes > s->q->gpu.shared_bytes ? LEAF : MAX_SUBSTITUTED;
}

/* X = T⁻¹ X, for the lower triangle of T if it goes forward. */
// NOLINTNEXTLINE(misc-no-recursion)
static orthon_status sweep(const solver *s, sweep_kind kind, bool is_forward, factor t, orthon_view x)
{
    static substitution_launcher *const launchers[] = {EACH_TYPE(substitute)};
    const int64_t n = x.rows;
    if (n <= leaf_for(s, x))
        return launchers[x.type](s->q, &(substitution_job){t.view, x, kind, !is_forward, t.is_conjugated});
    const int64_t half = half_of(n, leaf_for(s, x));
    const int64_t first = is_forward ? 0 : half;
    const int64_t second = half - first;
    const orthon_view x1 = rows_of(x, first, is_forward ? half : n - half);
    const orthon_view x2 = rows_of(x, second, n - x1.rows);
    TRY(sweep(s, kind, is_forward, block_of(t, first, first, x1.rows, x1.rows), x1));
    TRY(subtract_product(s, x2, block_of(t, second, first, x2.rows, x1.rows), x1));
    return sweep(s, kind, is_forward, block_of(t, second, second, x2.rows, x2.rows), x2);
}

/* Factors `count` columns from `first` on, which have had the updates of those before. */
// NOLINTNEXTLINE(misc-no-recursion)
static orthon_status factor_lu(const solver *s, int64_t first, int64_t count)
{
    static pivot_launcher *const launchers[] = {EACH_TYPE(pivot_panel)};
    const orthon_view a = s->m.a;
    if (count <= PIVOT_COLUMNS) {
        pivot_job job = s->pivoting;
        job.first = (int)first;
        job.arrivals += first / PIVOT_COLUMNS * a.batch;
        return launchers[a.type](s->q, &job);
    }
    const int64_t half = half_of(count, PIVOT_COLUMNS);
    const int64_t middle = first + half;
    TRY(factor_lu(s, first, half));

    /* U12 = L11⁻¹ A12, and A22 -= L21 U12. */
    const orthon_view u12 = view_block(a, first, middle, half, count - half);
    TRY(sweep(s, UNIT_SWEEP, true, plain(view_block(a, first, first, half, half)), u12));
    TRY(subtract_product(s, view_block(a, middle, middle, a.rows - middle, count - half),
                         plain(view_block(a, middle, first, a.rows - middle, half)), u12));
    return factor_lu(s, middle, count - half);
}

/* Takes Uᴴ U of `count` rows of U from the rows of A that follow, up to `end`. It goes in strips, which leave
 * out most of what is below the diagonal. The terms of a diagonal entry all have one sign, so in double
 * precision, where the gemm stage makes one long sum of them, they go in parts. The
 * leading rows go apart too: they may cancel nearly all of A, and each later term would be rounded at their
 * size. */
static orthon_status update_cholesky(const solver *s, int64_t first, int64_t count, int64_t end)
{
    enum { STRIP = 1024, SHORT_SUM = 512, LEADING = 4 };
    const orthon_view a = s->m.a;
    const int64_t part = real_type(a.type) == ORTHON_FLOAT64 ? SHORT_SUM : count;
    for (int64_t top = first + count; top < end; top += STRIP) {
        const int64_t rows = MIN(STRIP, end - top);
        for (int64_t done = 0, terms = 0; done < count; done += terms) {
            terms = MIN(first + done == 0 ? LEADING : part, count - done);
            const orthon_view u = view_block(a, first + done, top, terms, a.rows - top);
            TRY(gemm(s->q, view_block(a, top, top, rows, u.columns), SUBTRACT,
                     adjoint_of(view_block(u, 0, 0, u.rows, rows)), plain(u), s->products));
        }
    }
    return ORTHON_OK;
}

/* Aᵀ = Uᴴ U, where U = Lᵀ. Makes `count` rows of U from `first` on. */
// NOLINTNEXTLINE(misc-no-recursion)
static orthon_status factor_cholesky(const solver *s, int64_t first, int64_t count)
{
    static shared_system_launcher *const launchers[] = {EACH_TYPE(shared_system)};
    const orthon_view a = s->m.a;
    const int64_t end = first + count;
    if (count <= LEAF) {
        const orthon_view u11 = view_block(a, first, first, count, count);
        const task leaf = {.p = {.a = view_transposed(u11), .right = view_transposed(u11)},
                           .steps = {LOWER_ENTRIES, .factors = BY_CHOLESKY}};
        TRY(launchers[a.type](s->q, &leaf, true));
        return end == a.rows ? ORTHON_OK
                             : sweep(s, FULL_SWEEP, true, adjoint_of(u11),
                                     view_block(a, first, end, count, a.rows - end));
    }
    const int64_t half = half_of(count, LEAF);
    TRY(factor_cholesky(s, first, half));
    TRY(update_cholesky(s, first, half, end));
    return factor_cholesky(s, first + half, count - half);
}

static solver carve(const queue *q, const task *t, arena *scratch)
{
    static pivot_limit *const mail_bytes[] = {EACH_TYPE(pivot_mail_bytes)};
    const orthon_view *a = &t->p.a;
    const int64_t n = a->rows;
    const int64_t words = a->batch * (int64_t)sizeof(int32_t);
    solver s = {.q = q, .m = {.t = *t}, .products = gemm_take(scratch)};
    s.m.both = view_transposed(arena_take_matrices(scratch, a->type, a->device, a->batch,
                                                   ROUND_UP(n, PITCH_ELEMENTS) + right_hand_sides(t), n));
    s.m.a = s.m.b = s.m.both;
    s.m.a.columns = n;
    if (scratch->memory)
        s.m.b = view_block(s.m.both, 0, ROUND_UP(n, PITCH_ELEMENTS), n, right_hand_sides(t));
    int32_t *pivots = arena_take(scratch, n * words);
    int32_t *info = arena_take(scratch, words);
    s.m.pivots = t->pivots ? t->pivots : pivots;
    s.m.info = t->p.info ? t->p.info : info;
    s.pivoting = (pivot_job){.both = s.m.both, .n = (int)n, .pivots = s.m.pivots};
    s.pivoting.moves = arena_take(scratch, a->batch * (int64_t)sizeof(row_moves));
    s.pivoting.mail = arena_take(scratch, mail_bytes[a->type](q));
    const size_t start = scratch->used;
    s.m.magnitudes = arena_take(scratch, words);
    s.pivoting.arrivals = arena_take(scratch, DIVIDE_UP(n, PIVOT_COLUMNS) * words);
    s.zeroed_bytes = scratch->used - start;
    return s;
}

static orthon_status pass(const solver *s, system_pass kind)
{
    static system_pass_launcher *const launchers[] = {EACH_TYPE(pass_over_systems)};
    return launchers[s->m.a.type](s->q, &s->m, kind);
}

static orthon_status solve_chunk(const solver *s)
{
    const system_memory *m = &s->m;
    const system_steps steps = m->t.steps;
    TRY(gpu_clear(s->q, m->magnitudes, s->zeroed_bytes));
    TRY(pass(s, LOAD_A));
    if (m->b.columns > 0)
        TRY(pass(s, LOAD_B));
    if (steps.factors == BY_LU) {
        TRY(pass(s, RESCALE_A));
        TRY(factor_lu(s, 0, m->a.rows));
    }
    if (steps.factors == BY_CHOLESKY)
        TRY(factor_cholesky(s, 0, m->a.rows));
    TRY(pass(s, JUDGE));
    if (m->t.p.right.rows > 0)
        return pass(s, STORE_FACTORS);
    if (m->b.columns == 0)
        return ORTHON_OK;

    if (steps.forward != NO_SWEEP)
        TRY(sweep(s, steps.forward, true, plain(m->a), m->b));
    if (steps.backward != NO_SWEEP)
        TRY(sweep(s, steps.backward, false, steps.entries == LOWER_ENTRIES ? adjoint_of(m->a) : plain(m->a),
                  m->b));
    return pass(s, STORE_X);
}

/* A panel has a block for each matrix, so it takes four times the usual chunk to fill the GPU. */
static int64_t chunk_of(const problem *p)
{
    const int64_t columns = ROUND_UP(p->a.rows + right_hand_sides(task_of(p)), PITCH_ELEMENTS);
    return even_chunk(p, ROUND_UP(p->a.rows, WARP) * columns * element_bytes(p->a.type) / 4);
}

static const char *refusal(const queue *q, const problem *p)
{
    static pivot_limit *const max_rows[] = {EACH_TYPE(max_pivot_rows)};
    if (p->a.rows != p->a.columns)
        return "the matrix must be square";
    if (p->a.rows < 1 || MAX(p->a.rows, p->left.columns) > 1 << 30)
        return "the matrix must have 1 to 2^30 rows, and at most as many right-hand sides";
    if (task_of(p)->steps.factors == BY_LU && p->a.rows > max_rows[p->a.type](q))
        return "a panel of the matrix does not fit in the GPU's registers";
    return gpu_products_obstacle();
}

static size_t workspace_size(const queue *q, const problem *p)
{
    task chunk = *task_of(p);
    chunk.p = first_chunk(p, chunk_of(p));
    arena counter = {NULL, 0, 0};
    carve(q, &chunk, &counter);
    return counter.used;
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    const int64_t count = chunk_of(p);
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const task chunk = task_slice(task_of(p), first, MIN(count, p->a.batch - first));
        arena memory = *scratch;
        const solver s = carve(q, &chunk, &memory);
        TRY(solve_chunk(&s));
    }
    return ORTHON_OK;
}

const route panels_route = {
    .name = "panels",
    .method = "Recursive elimination on the GPU, with panels on the chip and products above them",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};

/* Substitution through a large triangle. A few columns go to a relay. For more, the triangle is halved until
 * a kernel takes the part, so that nearly all the arithmetic is in products. */
#include "gpu/drivers/systems.h"
#include "gpu/products.h"

orthon_status system_pass_over(const queue *q, const system_memory *m, system_pass pass)
{
    static system_pass_launcher *const launchers[] = {EACH_TYPE(pass_over_systems)};
    return launchers[m->a.type](q, m, pass);
}

/* The gemm stage would not do: its errors are relative to the largest entries nearby, and elimination must
 * keep the small rows and columns of a matrix that is badly scaled. */
orthon_status subtract_exact_product(const queue *q, orthon_view c, factor a, orthon_view b, void *memory)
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
    return gpu_multiply(q, &transposed, memory);
}

/* Larger leaves save launches, and smaller ones arithmetic. */
static int64_t leaf_for(const queue *q, const orthon_view *x)
{
    enum { BUSY_COLUMNS = 32 }; /* on a multiprocessor */
    const int64_t bytes = MAX_SUBSTITUTED * (MAX_SUBSTITUTED * element_bytes(x->type) + 16);
    const bool is_busy = x->batch * x->columns > (int64_t)BUSY_COLUMNS * q->gpu.multiprocessors;
    return is_busy || (size_t)bytes > q->gpu.shared_bytes ? MAX_SUBSTITUTED / 2 : MAX_SUBSTITUTED;
}

static substitution_job with_rows(substitution_job job, int64_t first, int64_t count)
{
    job.triangle = view_block(job.triangle, first, first, count, count);
    job.x = view_block(job.x, first, 0, count, job.x.columns);
    return job;
}

// NOLINTNEXTLINE(misc-no-recursion)
orthon_status sweep_by_halves(const queue *q, const substitution_job *job, void *products)
{
    static substitution_launcher *const launchers[] = {EACH_TYPE(substitute)};
    enum { SHORT_SUM = 512 }; /* the roundings of equal terms add up */
    const int64_t n = job->x.rows;
    const int64_t leaf = leaf_for(q, &job->x);
    if (n <= leaf)
        return launchers[job->x.type](q, job);
    const int64_t half = ROUND_UP(n / 2, leaf);
    const int64_t first = job->is_upper ? half : 0;
    const int64_t second = half - first;
    const substitution_job earlier = with_rows(*job, first, job->is_upper ? n - half : half);
    const substitution_job later = with_rows(*job, second, n - earlier.x.rows);
    TRY(sweep_by_halves(q, &earlier, products));
    for (int64_t done = 0; done < earlier.x.rows; done += SHORT_SUM) {
        const int64_t terms = MIN(SHORT_SUM, earlier.x.rows - done);
        const factor t21 = {view_block(job->triangle, second, first + done, later.x.rows, terms),
                            job->is_conjugated};
        TRY(subtract_exact_product(q, later.x, t21, view_block(earlier.x, done, 0, terms, job->x.columns),
                                   products));
    }
    return sweep_by_halves(q, &later, products);
}

/* The relay reads the triangle once for each column. */
bool has_few_columns(const orthon_view *x)
{
    enum { FEW = 4, MOST_ROWS_IN_ALL = 1 << 15 };
    return x->columns <= FEW || (x->columns <= WARP && x->batch <= MOST_ROWS_IN_ALL / x->rows / x->columns);
}

size_t sweep_bytes(const orthon_view *x)
{
    const int64_t reals = x->type == real_type(x->type) ? 1 : 2;
    return has_few_columns(x) ? (size_t)(NOTE_BYTES * (x->batch * x->rows * x->columns * reals + 2))
                              : gpu_product_bytes();
}

orthon_status sweep(const queue *q, substitution_job job, uint32_t *magnitudes, arena scratch)
{
    static sweep_launcher *const launchers[] = {EACH_TYPE(relay_sweep)};
    void *memory = arena_take(&scratch, (int64_t)sweep_bytes(&job.x));
    if (!has_few_columns(&job.x))
        return sweep_by_halves(q, &job, memory);
    TRY(gpu_clear(q, memory, sweep_bytes(&job.x)));
    return launchers[job.x.type](q, &job, magnitudes, memory);
}

#include "composed/composer.h"

#include "core/route.h"
#include "core/view.h"
#include "cpu/blas.h"
#include "gpu/products.h"

static bool runs(const composer *c)
{
    return c->scratch.memory && c->status == ORTHON_OK;
}

static orthon_view take(composer *c, int64_t type, int64_t rows, int64_t columns)
{
    void *memory = arena_take(&c->scratch, c->batch * rows * columns * element_bytes(type));
    c->peak = MAX(c->peak, c->scratch.used);
    return orthon_row_major(memory, type, c->q.device, c->batch, rows, columns);
}

orthon_view new_matrices(composer *c, int64_t rows, int64_t columns)
{
    return take(c, c->type, rows, columns);
}

orthon_view new_reals(composer *c, int64_t rows, int64_t columns)
{
    return take(c, real_type(c->type), rows, columns);
}

orthon_view as_integers(const composer *c, int32_t *integers)
{
    return orthon_row_major(integers, ORTHON_FLOAT32, c->q.device, c->batch, integers != NULL, 1);
}

int32_t *new_marks(composer *c, int64_t sets)
{
    const orthon_view marks = take(c, ORTHON_FLOAT32, sets, 1);
    compute_entries(c, (entry_job){INFOS, .target = marks});
    return marks.data;
}

orthon_view as_marks(const composer *c, int32_t *marks, int64_t rows, int64_t columns)
{
    return (orthon_view){marks, ORTHON_FLOAT32, c->q.device, c->batch, rows, columns, 1, 0, 0};
}

bool may_be_marked(const composer *c, const int32_t *marks)
{
    bool may_be = c->q.device != ORTHON_HOST || !runs(c);
    for (int64_t index = 0; !may_be && index < c->batch; index++)
        may_be = marks[index];
    return may_be;
}

void set_gate(composer *c, const int32_t *marks, int32_t *gate)
{
    orthon_view for_all = as_marks(c, gate, 1, 1);
    for_all.batch_stride = 0;
    compute_entries(c, (entry_job){MARKED, for_all, .only = marks});
    c->q.gate = gate;
}

void lift_gate(composer *c)
{
    c->q.gate = NULL;
}

/* `p` may be the start of a task. */
static void run_part(composer *c, problem *p)
{
    if (view_is_empty(&p->a)) {
        compute_entries(c, (entry_job){INFOS, .target = as_integers(c, p->info)});
        return;
    }
    const route *r = NULL;
    problem_normalize(p, ORTHON_LOWER);
    if (route_choose(&c->q, p, NULL, &r) != ORTHON_OK) {
        c->obstacle = "no route takes one of its steps";
        return;
    }
    const size_t bytes = route_bytes(r, &c->q, p);
    c->peak = MAX(c->peak, c->scratch.used + bytes);
    c->waits |= r->waits;
    if (runs(c)) /* The affinity mask may have grown since the workspace was sized. */
        c->status = route_run(
            r, &c->q, p,
            (arena){c->scratch.memory + c->scratch.used, MIN(bytes, c->scratch.size - c->scratch.used), 0});
}

void decompose_part(composer *c, orthon_operation operation, orthon_view a, orthon_view left,
                    orthon_view values, orthon_view right, int32_t *info)
{
    problem p = problem_for(operation, &a);
    p.left = view_is_empty(&p.left) ? p.left : left;
    p.values = view_is_empty(&p.values) ? p.values : values;
    p.right = view_is_empty(&p.right) ? p.right : right;
    p.info = info;
    run_part(c, &p);
}

void solve_part(composer *c, task t)
{
    t.p.kind = SYSTEM;
    t.p.last_stage = STAGE_STORE;
    run_part(c, &t.p);
}

orthon_status run_entries(const queue *q, int64_t type, const entry_job *job)
{
    static entry_runner *const runners[][TYPE_COUNT] = {
        {EACH_TYPE(entries_on_host)},
#if HAS_GPU
        {EACH_TYPE(entries_on_gpu)},
#endif
    };
    return runners[q->device == ORTHON_HOST ? 0 : COUNT(runners) - 1][type](q, job);
}

void compute_entries(composer *c, entry_job job)
{
    if (runs(c) && !view_is_empty(&job.target))
        c->status = run_entries(&c->q, c->type, &job);
}

/* The gemm stage would not do, as it lets large columns spoil their small neighbours. */
static void multiply_on_gpu(composer *c, const entry_job *job)
{
#if HAS_GPU
    void *memory = arena_take(&c->scratch, (int64_t)gpu_product_bytes());
    c->peak = MAX(c->peak, c->scratch.used);
    c->obstacle = c->obstacle ? c->obstacle : gpu_products_obstacle();
    const blas_product p = {
        .type = c->type,
        .batch = c->batch,
        .m = job->target.rows,
        .n = job->target.columns,
        .k = job->x.columns,
        .a = {job->x.data, job->x.column_stride, job->x.batch_stride, AS_STORED},
        .b = {job->y.data, job->y.column_stride, job->y.batch_stride, AS_STORED},
        .c = {job->target.data, job->target.column_stride, job->target.batch_stride, AS_STORED},
        .alpha = 1};
    if (runs(c))
        c->status = gpu_multiply(&c->q, &p, memory);
#else
    (void)c, (void)job;
#endif
}

void multiply(composer *c, entry_job job)
{
    enum { FEW_TERMS_ON_HOST = 6, FEW_TERMS_ON_GPU = 32, FEW_IN_ALL = 1024 };
    static entry_runner *const on_host[] = {EACH_TYPE(product_on_host)};
    const bool is_on_host = c->q.device == ORTHON_HOST;
    const int64_t m = job.target.rows;
    const int64_t n = job.target.columns;
    const int64_t k = job.x.columns;
    job.rule = PRODUCT;
    if (k <= (is_on_host ? FEW_TERMS_ON_HOST : FEW_TERMS_ON_GPU) || m * n <= FEW_IN_ALL / k) {
        compute_entries(c, job);
        return;
    }
    if (is_on_host && MAX(MAX(m, n), k) > LAPACK_INT_MAX)
        c->obstacle = "the system's BLAS has 32-bit indices, and the matrix overflows them";

    /* The BLAS gets the transposes of row-major copies. */
    const size_t before = c->scratch.used;
    const orthon_view x = new_matrices(c, m, k);
    const orthon_view y = new_matrices(c, k, n);
    const orthon_view product = new_matrices(c, m, n);
    compute_entries(c, (entry_job){COPY, .target = x, .x = job.x, .values = job.values,
                                   .conjugates_x = job.conjugates_x});
    compute_entries(c, (entry_job){COPY, .target = y, .x = job.y, .conjugates_x = job.conjugates_y});
    const entry_job turned = {
        .target = view_transposed(product), .x = view_transposed(y), .y = view_transposed(x)};
    if (!is_on_host)
        multiply_on_gpu(c, &turned);
    else if (runs(c))
        c->status = on_host[c->type](&c->q, &turned);
    compute_entries(c, (entry_job){COPY, .target = job.target, .x = product, .is_hermitian = job.is_hermitian,
                                   .scales = job.scales, .only = job.only});
    c->scratch.used = before;
}

#include "composed/composer.h"

#include "core/route.h"
#include "core/view.h"
#include "cpu/blas.h"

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

/* Its next use may put a matrix's entries where another's are still to be read. */
void release_after(composer *c, size_t used)
{
    launch_waiting(c);
    c->scratch.used = used;
}

orthon_view as_integers(const composer *c, int32_t *integers)
{
    return orthon_row_major(integers, ORTHON_FLOAT32, c->q.device, c->batch, integers != nullptr, 1);
}

int32_t *new_marks(composer *c, int64_t sets)
{
    orthon_view marks = take(c, ORTHON_FLOAT32, sets, 1);
    marks.batch_stride = 1;
    marks.row_stride = c->batch;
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
    launch_waiting(c);
    c->q.gate = gate;
}

void lift_gate(composer *c)
{
    launch_waiting(c);
    c->q.gate = nullptr;
}

/* `p` may be the start of a task. */
static void run_part(composer *c, problem *p)
{
    if (view_is_empty(&p->a)) {
        compute_entries(c, (entry_job){INFOS, .target = as_integers(c, p->info)});
        return;
    }
    const route *r = nullptr;
    problem_normalize(p, ORTHON_LOWER);
    if (route_choose(&c->q, p, nullptr, &r) != ORTHON_OK) {
        c->obstacle = "no route takes one of its steps";
        return;
    }
    const size_t bytes = route_bytes(r, &c->q, p);
    c->peak = MAX(c->peak, c->scratch.used + bytes);
    c->waits |= r->waits;
    launch_waiting(c);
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

static orthon_status launch_entries(const queue *q, int64_t type, const entry_list *list)
{
#if HAS_GPU
    static entry_launcher *const launchers[] = {EACH_TYPE(entries_on_gpu)};
    return launchers[type](q, list);
#else
    (void)q, (void)type, (void)list;
    return ORTHON_NO_GPU;
#endif
}

orthon_status run_entries(const queue *q, int64_t type, const entry_job *job)
{
    static entry_runner *const on_host[] = {EACH_TYPE(entries_on_host)};
    return q->device == ORTHON_HOST ? on_host[type](q, job)
                                    : launch_entries(q, type, &(entry_list){1, {*job}});
}

void launch_waiting(composer *c)
{
    if (!runs(c) || c->waiting->count == 0)
        return;
    c->status = launch_entries(&c->q, c->type, c->waiting);
    c->waiting->count = 0;
}

/* A job waits if a block for each matrix does it in about the time of a launch, or fills the GPU. */
void compute_entries(composer *c, entry_job job)
{
    enum { FEW_ENTRIES = 1024, FEW_IN_A_BATCH = 8192 };
    if (!runs(c) || view_is_empty(&job.target))
        return;
    const int64_t few =
        job.target.batch >= 2 * (int64_t)c->q.gpu.multiprocessors ? FEW_IN_A_BATCH : FEW_ENTRIES;
    const bool waits = c->q.device != ORTHON_HOST && job.target.rows * job.target.columns <= few;
    if (!waits || c->waiting->count == MAX_ENTRY_JOBS)
        launch_waiting(c);
    if (runs(c) && waits)
        c->waiting->jobs[c->waiting->count++] = job;
    else if (runs(c))
        c->status = run_entries(&c->q, c->type, &job);
}

/* The gemm stage would not do, as it lets large columns spoil their small neighbours. */
static void multiply_on_gpu(composer *c, const blas_product *p)
{
#if HAS_GPU
    void *memory = arena_take(&c->scratch, (int64_t)gpu_product_bytes());
    c->peak = MAX(c->peak, c->scratch.used);
    c->obstacle = c->obstacle ? c->obstacle : gpu_products_obstacle();
    launch_waiting(c);
    if (runs(c))
        c->status = gpu_multiply(&c->q, p, memory);
#else
    (void)c, (void)p;
#endif
}

/* The transpose of what a COPY gives, for the BLAS. A dense matrix of the workspace may serve as it is. */
static operand turned_operand(composer *c, entry_job copy)
{
    const orthon_view x = copy.x;
    const bool is_conjugated = copy.conjugates_x && c->type != real_type(c->type);
    const bool may_serve =
        (uintptr_t)x.data - (uintptr_t)c->scratch.memory < c->scratch.used && copy.values.columns == 0;
    copy.target = new_matrices(c, x.rows, x.columns);
    if (may_serve && x.column_stride == 1 && x.row_stride == x.columns && !is_conjugated)
        return (operand){x.data, x.columns, x.batch_stride, AS_STORED};
    if (may_serve && x.row_stride == 1 && x.column_stride == x.rows)
        return (operand){x.data, x.rows, x.batch_stride, is_conjugated ? ADJOINT : TRANSPOSED};
    compute_entries(c, copy);
    return (operand){copy.target.data, x.columns, copy.target.batch_stride, AS_STORED};
}

void multiply(composer *c, entry_job job)
{
    enum { FEW_TERMS_ON_HOST = 6, FEW_TERMS_ON_GPU = 32, FEW_IN_ALL = 1024 };
    static host_multiplier *const on_host[] = {EACH_TYPE(product_on_host)};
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

    const size_t before = c->scratch.used;
    const orthon_view product = new_matrices(c, m, n);
    blas_product turned = {
        c->type, c->batch, n, m, k, .c = {product.data, n, product.batch_stride, AS_STORED}, .alpha = 1};
    turned.a = turned_operand(c, (entry_job){COPY, .x = job.y, .conjugates_x = job.conjugates_y});
    turned.b = turned_operand(
        c, (entry_job){COPY, .x = job.x, .values = job.values, .conjugates_x = job.conjugates_x});
    if (!is_on_host)
        multiply_on_gpu(c, &turned);
    else if (runs(c))
        c->status = on_host[c->type](&c->q, &turned);
    compute_entries(c, (entry_job){COPY, .target = job.target, .x = product, .is_hermitian = job.is_hermitian,
                                   .scales = job.scales, .only = job.only});
    release_after(c, before);
}

/* The steps of a composed function on the CPU. The pool's threads take runs of lines, or for a product slabs
 * of columns. */
#include <stdlib.h>

#include "core/pool.h"
#include "cpu/lapack_calls.h"
#include "math/entry_rules.h"

#define gemm ROUTINE(gemm, gemm)
void gemm(const char *form_a, const char *form_b, number m, number n, number k, const scalar *alpha,
          const scalar *a, number lda, const scalar *b, number ldb, const scalar *beta, scalar *c, number ldc,
          size_t, size_t);

enum { RUN_ENTRIES = 4096, SLAB = 256 };

typedef struct {
    entry_job job;
    bool by_rows;
    int64_t length, lines, run; /* the last two in a matrix and in an item */
} line_job;

/* With a constant rule, the compiler takes the choice among the rules out of the loops. */
[[gnu::always_inline]] static inline void compute_run(const line_job *l, int64_t item, entry_rule rule)
{
    entry_job job = l->job;
    job.rule = rule;
    int64_t index = item * l->run / l->lines;
    int64_t line = item * l->run % l->lines;
    for (int64_t done = 0; done < l->run && index < job.target.batch; done++) {
        for (int64_t place = 0; place < l->length; place++)
            compute_entry(&job, index, l->by_rows ? line : place, l->by_rows ? place : line);
        if (++line == l->lines) {
            line = 0;
            index++;
        }
    }
}

[[gnu::flatten]] static void compute_lines(const void *shared_job, int, int64_t item)
{
    const line_job *l = shared_job;
    if (l->job.rule == COPY)
        compute_run(l, item, COPY);
    else if (l->job.rule == PRODUCT)
        compute_run(l, item, PRODUCT);
    else if (l->job.rule == QUOTIENT)
        compute_run(l, item, QUOTIENT);
    else if (l->job.rule == HUGE_ENTRY)
        compute_run(l, item, HUGE_ENTRY);
    else
        compute_run(l, item, l->job.rule);
}

orthon_status TYPED(entries_on_host)(const queue *q, const entry_job *job)
{
    const orthon_view *target = &job->target;
    line_job l = {*job, .by_rows = llabs(target->column_stride) <= llabs(target->row_stride)};
    l.length = l.by_rows ? target->columns : target->rows;
    l.lines = l.by_rows ? target->rows : target->columns;
    l.run = DIVIDE_UP(RUN_ENTRIES, l.length);
    const int64_t items = DIVIDE_UP(target->batch * l.lines, l.run);
    const int64_t each = job->rule == PRODUCT                             ? 2 + job->x.columns
                         : job->rule <= CHOICE || job->rule >= HUGE_ENTRY ? 2
                                                                          : 20;
    const double nanoseconds = (double)(MIN(l.run, target->batch * l.lines) * l.length * each);
    pool_run(
        &(pool_loop){compute_lines, &l, items, nanoseconds, pool_workers(q->thread_cap, items, nanoseconds)});
    return ORTHON_OK;
}

static scalar *columns_of(operand x, int64_t index, int64_t first)
{
    return (scalar *)x.data + index * x.batch_stride + first * (x.form == AS_STORED ? x.pitch : 1);
}

static void multiply_slab(const void *shared_product, int, int64_t item)
{
    static const char *const forms[] = {[AS_STORED] = "N", [TRANSPOSED] = "T", [ADJOINT] = "C"};
    const blas_product *p = shared_product;
    const int64_t index = item / DIVIDE_UP(p->n, SLAB);
    const int64_t first = item % DIVIDE_UP(p->n, SLAB) * SLAB;
    const scalar factors[] = {from_real(1), zero()};
    gemm(forms[p->a.form], forms[p->b.form], NUMBER(p->m), NUMBER(MIN(p->n - first, SLAB)), NUMBER(p->k),
         &factors[0], columns_of(p->a, index, 0), NUMBER(p->a.pitch), columns_of(p->b, index, first),
         NUMBER(p->b.pitch), &factors[1], columns_of(p->c, index, first), NUMBER(p->c.pitch), 1, 1);
}

orthon_status TYPED(product_on_host)(const queue *q, const blas_product *p)
{
    const int64_t items = p->batch * DIVIDE_UP(p->n, SLAB);
    const double terms = (double)p->m * (double)MIN(p->n, SLAB) * (double)p->k;
    const double nanoseconds = 200 + terms * (double)sizeof(scalar) / 150;
    const int cap = q->thread_cap ? MIN(q->thread_cap, BLAS_SEATS) : BLAS_SEATS;
    const int workers = pool_workers(cap, items, nanoseconds);
    TRY(blas_check_room(workers));
    blas_enter(workers, 1);
    pool_run(&(pool_loop){multiply_slab, p, items, nanoseconds, workers});
    blas_leave(workers, 1);
    return ORTHON_OK;
}

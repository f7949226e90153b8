/* A matrix whose columns fit in a warp's registers is factored in one step. A taller one goes a panel at a
 * time, each by a tree: its rows are dealt round to leaves that do fit, the leaves are factored as a batch,
 * and then their triangles together. So a tall matrix gets TSQR, and a large square one its blocked form.
 *
 * As rows are dealt round, the leaves' triangles lie together at the top, and the next level finds them in
 * place. The matrices of a batch are dealt round in memory too, so all their leaves are one strided batch. */
#include "gpu/drivers/blocked_qr.h"

#include "core/view.h"
#include "gpu/drivers/apply_reflectors.h"

/* One level of one panel's tree. */
typedef struct {
    int64_t origin;    /* its first row and column */
    int64_t count;     /* of reflectors in each leaf; 0 past the last step */
    int64_t leaves;    /* of a matrix */
    int64_t leaf_rows; /* the last may be padding, or zeros below the triangles, which no reflector changes */
    bool is_root;      /* of the last panel, where Q starts from a diagonal */
    reflectors h;
    uint32_t *counts;
    arena rest;
} step;

static int64_t longest_leaf(int64_t type)
{
    return LONGEST_COLUMN_BYTES / element_bytes(type);
}

orthon_view take_qr_matrices(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows,
                             int64_t columns)
{
    const int64_t padded = rows + DIVIDE_UP(rows, longest_leaf(type)) - 1;
    const int64_t pitch = columns < WARP ? columns : ROUND_UP(columns, PITCH_ELEMENTS);
    void *data = arena_take(scratch, batch * padded * pitch * element_bytes(type));
    const bool has_leaves = padded > rows;
    return (orthon_view){data,
                         type,
                         device,
                         batch,
                         padded,
                         columns,
                         has_leaves ? pitch : rows * pitch,
                         has_leaves ? batch * pitch : pitch,
                         1};
}

static step step_over(const qr_job *job, int64_t origin, int64_t rows, int64_t count, arena scratch)
{
    const orthon_view *a = &job->a;
    step s = {.origin = origin, .count = count, .leaves = DIVIDE_UP(rows, longest_leaf(a->type))};
    s.leaf_rows = DIVIDE_UP(rows, s.leaves);
    s.is_root = s.leaves == 1 && origin + count == MIN(job->rows, a->columns);
    s.counts = arena_take(&scratch, (a->batch * s.leaves + 1) * (int64_t)sizeof *s.counts);
    s.h = take_reflectors(&scratch, a->type, a->device, a->batch * s.leaves, s.leaf_rows, count);
    s.rest = scratch;
    return s;
}

static step panel_at(const qr_job *job, int64_t origin, arena scratch)
{
    const int64_t rows = job->rows - origin;
    const int64_t count = MIN(rows, job->a.columns - origin);
    if (count == 0)
        return (step){.count = 0, .rest = scratch};
    return step_over(job, origin, rows, rows <= longest_leaf(job->a.type) ? count : MIN(count, WIDEST_PANEL),
                     scratch);
}

/* Without Q, each step takes the last one's memory. */
static step step_after(const qr_job *job, const step *s, arena start)
{
    const arena scratch = job->q_columns ? s->rest : start;
    return s->leaves > 1 ? step_over(job, s->origin, s->leaves * s->count, s->count, scratch)
                         : panel_at(job, s->origin + s->count, scratch);
}

/* The step's leaves of x, in `columns` columns from `first` on. */
static orthon_view leaves_of(orthon_view x, const step *s, int64_t first, int64_t columns)
{
    x = view_block(x, s->origin, first, s->leaf_rows, columns);
    x.batch *= s->leaves;
    x.row_stride *= s->leaves;
    return x;
}

static int64_t trailing_columns(const qr_job *job, const step *s)
{
    return job->a.columns - s->origin - s->count;
}

/* Otherwise the trailing columns are just more slabs. */
static bool updates_by_products(const qr_job *job, const step *s)
{
    return products_pay(&s->h, trailing_columns(job, s));
}

static bool forms_by_products(const qr_job *job, const step *s)
{
    return job->q_columns &&
           products_pay(&s->h, job->q_columns - s->origin - (s->is_root ? s->count / 2 : 0));
}

/* Where the memory for form_q's products starts. */
static arena after_all_steps(const qr_job *job, arena start, int64_t *count)
{
    step s = panel_at(job, 0, start);
    for (*count = 0; s.count; ++*count)
        s = step_after(job, &s, start);
    return s.rest;
}

qr_needs blocked_qr_needs(const qr_job *job)
{
    const arena start = {NULL, 0, 0};
    int64_t steps = 0;
    const size_t kept = after_all_steps(job, start, &steps).used;
    qr_needs needs = {0, false, steps == 1};
    for (step s = panel_at(job, 0, start); s.count; s = step_after(job, &s, start)) {
        const bool updates = updates_by_products(job, &s);
        const bool forms = forms_by_products(job, &s);
        const size_t updating =
            s.rest.used + (updates ? apply_reflectors_bytes(&s.h, trailing_columns(job, &s)) : 0);
        const size_t forming = forms ? kept + apply_reflectors_bytes(&s.h, job->q_columns - s.origin) : 0;
        needs.bytes = MAX(needs.bytes, MAX(updating, forming));
        needs.needs_products |= updates || forms;
        needs.takes_any_q &= !forms;
    }
    return needs;
}

orthon_status blocked_qr(const queue *q, const qr_job *job, arena scratch)
{
    static factor_launcher *const factor[] = {EACH_TYPE(factor_slabs)};
    for (step s = panel_at(job, 0, scratch); s.count; s = step_after(job, &s, scratch)) {
        const int64_t apart = updates_by_products(job, &s) ? trailing_columns(job, &s) : 0;
        const orthon_view a = leaves_of(job->a, &s, s.origin, job->a.columns - s.origin - apart);
        TRY(gpu_clear(q, s.counts, (size_t)(s.rest.memory + s.rest.used - (char *)s.counts)));
        TRY(factor[a.type](q, &(factor_job){a, s.h, s.counts, (int)s.count, job->q_columns || apart}));
        if (apart)
            TRY(apply_reflectors(q, &s.h, BY_ADJOINT, leaves_of(job->a, &s, s.origin + s.count, apart),
                                 s.rest));
    }
    return ORTHON_OK;
}

orthon_status form_q(const queue *q, const qr_job *job, orthon_view x, arena scratch)
{
    static reflect_launcher *const reflect[] = {EACH_TYPE(reflect_columns)};
    int64_t steps = 0;
    const arena rest = after_all_steps(job, scratch, &steps);
    while (steps-- > 0) {
        step s = panel_at(job, 0, scratch);
        for (int64_t i = 0; i < steps; i++)
            s = step_after(job, &s, scratch);
        const orthon_view part = leaves_of(x, &s, s.origin, x.columns - s.origin);
        if (forms_by_products(job, &s))
            TRY(apply_reflectors(q, &s.h, s.is_root ? BY_Q_ON_TRIANGLE : BY_Q, part, rest));
        else
            TRY(reflect[x.type](q, &(reflect_job){s.h, part, part, NULL, (int)s.count, s.is_root, {0}}));
    }
    return ORTHON_OK;
}

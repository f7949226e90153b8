/* Short columns go to a relay of blocks that hold them in registers, and the others to teams of blocks that
 * leave them in memory. Teams update with a rank of only WARP, so a large matrix gives them a wide panel at a
 * time, and the other columns are updated by products. The next panel's are first, so that it can be factored
 * meanwhile. */
#include "gpu/drivers/blocked_qr.h"

#include "core/parameters.h"
#include "core/view.h"
#include "gpu/qr_launchers.h"

/* The emulator's build has narrower ones, so that small matrices have several. */
#ifndef LARGE_PANEL
#define LARGE_PANEL 512
#endif

static bool fits_registers(const orthon_view *a)
{
    return a->rows * element_bytes(a->type) <= LONGEST_COLUMN_BYTES;
}

/* A team needs many rounds for the last rows of a matrix, and gains most where a few matrices share the GPU.
 */
static bool is_relayed(const queue *q, const orthon_view *a)
{
    enum { SHORT = 192, BUSY_ROWS = 512, BUSY_ENTRIES = 3 << 20 };
    const bool is_busy =
        a->rows <= MIN(BUSY_ROWS, 2 * a->columns) && a->batch * a->rows * a->columns >= BUSY_ENTRIES;
    return fits_registers(a) && is_chosen(q->parameters, BY_RELAY, BY_TEAMS, a->rows <= SHORT || is_busy);
}

static int64_t panel_width(const orthon_view *a)
{
    return MIN(a->rows, a->columns) > (int64_t)4 * LARGE_PANEL ? LARGE_PANEL : LARGE_PANEL / 2;
}

/* Whether products are quicker than a team for the columns after the panel at `first`. */
static bool updates_by_products(const orthon_view *a, int64_t first, int64_t width)
{
    const int64_t least_bytes = (int64_t)LARGE_PANEL * LARGE_PANEL * LARGE_PANEL / 8;
    const int64_t rows = a->rows - first;
    const int64_t columns = a->columns - first - width;
    return MIN(rows, columns) >= width && a->batch * rows * columns * element_bytes(a->type) >= least_bytes;
}

/* Matrices with the batch, rows and type of `like`. */
static orthon_view take_row_major(arena *scratch, const orthon_view *like, int64_t columns)
{
    const int64_t pitch = columns < WARP ? columns : ROUND_UP(columns, PITCH_ELEMENTS);
    void *data = arena_take(scratch, like->batch * like->rows * pitch * element_bytes(like->type));
    return view_block(orthon_row_major(data, like->type, like->device, like->batch, like->rows, pitch), 0, 0,
                      like->rows, columns);
}

/* The counts are followed by the reflectors, so that one call clears both. Teams read only what they wrote.
 */
static void take_counts_and_reflectors(qr_plan *plan, arena *scratch, const orthon_view *a)
{
    const size_t start = scratch->used;
    const bool reads_all = plan->q_columns || plan->is_relayed || plan->panels;
    plan->counts = arena_take(scratch, (a->batch * (plan->panels + 1) + 1) * (int64_t)sizeof *plan->counts);
    const size_t counts_bytes = scratch->used - start;
    if (reads_all || a->columns > WARP)
        plan->h = take_reflectors(scratch, a->type, a->device, a->batch, a->rows, MIN(a->rows, a->columns));
    plan->cleared_bytes = reads_all ? scratch->used - start : counts_bytes;
}

static int64_t blocks_in_team(const queue *q, const orthon_view *a)
{
    const int64_t tasks = DIVIDE_UP(a->rows, LEAST_GROUP_ROWS) * DIVIDE_UP(a->columns, WARP);
    return MAX(MIN(q->gpu.multiprocessors / a->batch, tasks), 1);
}

qr_plan plan_qr(const queue *q, arena scratch, const orthon_view *a, int64_t q_columns)
{
    qr_plan plan = {.q_columns = q_columns, .is_relayed = is_relayed(q, a), .width = panel_width(a)};
    while (!plan.is_relayed && updates_by_products(a, plan.panels * plan.width, plan.width))
        plan.panels++;
    take_counts_and_reflectors(&plan, &scratch, a);
    const int64_t k = MIN(a->rows, a->columns);
    const int64_t slab = MIN(q_columns, ROUND_UP(MAX(k, LARGE_PANEL), WARP));
    plan.forms_by_products =
        q_columns &&
        (!fits_registers(a) || is_chosen(q->parameters, BY_PRODUCTS, IN_REGISTERS,
                                         products_pay(&plan.h, q_columns - MIN(k, q_columns) / 2)));
    plan.between = plan.forming = scratch;
    if (plan.forms_by_products)
        plan.x = take_row_major(&plan.forming, a, slab);

    if (plan.is_relayed) {
        plan.a = take_row_major(&scratch, a, a->columns);
    } else {
        plan.a = arena_take_matrices(&scratch, a->type, a->device, a->batch, a->rows, a->columns);
        plan.blocks = blocks_in_team(q, a);
        plan.squares = arena_take(&scratch, a->batch * team_squares(a->columns, plan.blocks) * WARP * WARP *
                                                element_bytes(a->type));
    }
    plan.updating = scratch;
    return plan;
}

static reflectors reflectors_from(const qr_plan *plan, int64_t first, int64_t count)
{
    return (reflectors){view_block(plan->h.vectors, first, first, plan->a.rows - first, count),
                        view_block(plan->h.gammas, first, 0, count, 1)};
}

/* Split operands of a tall matrix would take more room than all else, and save little time. */
static panel_set take_frugal_panels(arena *scratch, const qr_plan *plan, const reflectors *h, bool is_adjoint)
{
    const orthon_view *a = &plan->a;
    panel_set p = take_panels(scratch, h, is_adjoint);
    p.split_bytes = (size_t)(3 * a->batch * a->columns * a->columns * element_bytes(a->type));
    return p;
}

/* Looking ahead hides latency, which small panels cannot repay and tall ones have little of. */
static bool looks_ahead(const qr_plan *plan)
{
    return plan->width == LARGE_PANEL && plan->a.rows <= 3 * plan->a.columns;
}

/* While one panel is applied, the next is prepared. */
typedef struct {
    panel_set panels[2];
    arena preparing, applying;
    size_t end;
} update_memory;

/* The first panel's T is as large as any. */
static update_memory carve_for_updates(const qr_plan *plan)
{
    arena scratch = plan->updating;
    const reflectors h = reflectors_from(plan, 0, plan->width);
    update_memory m;
    m.panels[0] = take_frugal_panels(&scratch, plan, &h, true);
    m.panels[1] = looks_ahead(plan) ? take_frugal_panels(&scratch, plan, &h, true) : m.panels[0];
    m.preparing = m.applying = scratch;
    arena_take(&scratch, (int64_t)prepare_panels_bytes(&m.panels[0]));
    if (looks_ahead(plan))
        m.applying = scratch;
    const size_t applied = m.applying.used + apply_panels_bytes(&m.panels[0], plan->a.columns - plan->width);
    m.end = MAX(scratch.used, applied);
    return m;
}

size_t forming_bytes(const qr_plan *plan)
{
    arena scratch = plan->forming;
    if (!plan->forms_by_products)
        return scratch.used;
    const panel_set p = take_frugal_panels(&scratch, plan, &plan->h, false);
    const size_t bytes[] = {prepare_panels_bytes(&p), apply_panels_bytes(&p, plan->x.columns)};
    return scratch.used + MAX(bytes[0], bytes[1]);
}

size_t qr_bytes(const qr_plan *plan)
{
    const size_t factoring = plan->panels ? carve_for_updates(plan).end : plan->updating.used;
    const size_t forming = forming_bytes(plan);
    return MAX(factoring, forming);
}

/* Panel `number`, or after the last all that is left. */
static orthon_status factor_panel(const queue *q, const qr_plan *plan, int64_t number, int64_t blocks)
{
    static team_launcher *const factor[] = {EACH_TYPE(factor_in_teams)};
    const orthon_view *a = &plan->a;
    const int64_t first = number * plan->width;
    const int64_t columns = number < plan->panels ? plan->width : a->columns - first;
    const int64_t count = MIN(a->rows - first, columns);
    team_job job = {.a = view_block(*a, first, first, a->rows - first, columns),
                    .squares = plan->squares,
                    .arrivals = plan->counts + number * a->batch,
                    .count = (int)count,
                    .blocks = (int)blocks};
    job.keeps = plan->q_columns || number < plan->panels;
    if (plan->h.vectors.data)
        job.q = reflectors_from(plan, first, count);
    return count ? factor[a->type](q, &job) : ORTHON_OK;
}

static panel_set panel_number(const qr_plan *plan, const update_memory *m, int64_t number)
{
    panel_set p = m->panels[number % 2];
    p.h = reflectors_from(plan, number * plan->width, plan->width);
    return p;
}

static orthon_status factor_and_prepare(const queue *q, const qr_plan *plan, const update_memory *m,
                                        int64_t number, int64_t blocks)
{
    TRY(factor_panel(q, plan, number, blocks));
    if (number == plan->panels)
        return ORTHON_OK;
    const panel_set p = panel_number(plan, m, number);
    return prepare_panels(q, &p, m->preparing);
}

/* Applies a panel to the columns from `begin` to before `end`. */
static orthon_status update(const queue *q, const qr_plan *plan, const update_memory *m, int64_t number,
                            int64_t begin, int64_t end)
{
    const panel_set p = panel_number(plan, m, number);
    const orthon_view x = view_block(plan->a, number * plan->width, begin, p.h.vectors.rows, end - begin);
    return apply_panels(q, &p, BY_Q, x, m->applying);
}

/* The team gets less of the GPU the more there is to update, and is queued first, as its blocks must all find
 * room. A graph has the same work in one queue. */
static orthon_status look_ahead(const queue *q, const qr_plan *plan, const update_memory *m, int64_t number)
{
    const int64_t far = (number + 2) * plan->width;
    const int64_t share = MAX((plan->a.columns - far) / (6 * plan->width), 2);
    const bool forks = !gpu_is_capturing(q);
    queue side = *q;
    TRY(update(q, plan, m, number, far - plan->width, far));
    if (forks)
        TRY(gpu_fork(q, &side));
    orthon_status status = factor_and_prepare(q, plan, m, number + 1, MAX(plan->blocks / share, 1));
    if (status == ORTHON_OK)
        status = update(&side, plan, m, number, far, plan->a.columns);
    const orthon_status joined = forks ? gpu_join(q, &side) : ORTHON_OK;
    return status != ORTHON_OK ? status : joined;
}

static orthon_status factor_by_panels(const queue *q, const qr_plan *plan)
{
    const update_memory m = carve_for_updates(plan);
    TRY(factor_and_prepare(q, plan, &m, 0, plan->blocks));
    for (int64_t number = 0; number < plan->panels; number++) {
        const int64_t next = (number + 1) * plan->width;
        if (number + 1 < plan->panels && looks_ahead(plan)) {
            TRY(look_ahead(q, plan, &m, number));
            continue;
        }
        TRY(update(q, plan, &m, number, next, plan->a.columns));
        TRY(factor_and_prepare(q, plan, &m, number + 1, plan->blocks));
    }
    return ORTHON_OK;
}

orthon_status blocked_qr(const queue *q, const qr_plan *plan)
{
    static factor_launcher *const relay[] = {EACH_TYPE(factor_slabs)};
    const orthon_view *a = &plan->a;
    TRY(gpu_clear(q, plan->counts, plan->cleared_bytes));
    if (plan->is_relayed)
        return relay[a->type](
            q, &(factor_job){*a, plan->h, plan->counts, (int)MIN(a->rows, a->columns), plan->q_columns > 0});
    return plan->panels ? factor_by_panels(q, plan) : factor_panel(q, plan, 0, plan->blocks);
}

orthon_status prepare_q(const queue *q, const qr_plan *plan)
{
    if (!plan->forms_by_products)
        return ORTHON_OK;
    arena scratch = plan->forming;
    const panel_set p = take_frugal_panels(&scratch, plan, &plan->h, false);
    return prepare_panels(q, &p, scratch);
}

orthon_status form_q(const queue *q, const qr_plan *plan, reflection how, orthon_view x)
{
    static reflect_launcher *const reflect[] = {EACH_TYPE(reflect_columns)};
    const int count = (int)MIN(x.rows, plan->a.columns);
    if (!plan->forms_by_products)
        return reflect[x.type](q, &(reflect_job){plan->h, x, x, nullptr, count, how == BY_Q_ON_DIAGONAL, {}});
    arena scratch = plan->forming;
    const panel_set p = take_frugal_panels(&scratch, plan, &plan->h, false);
    return apply_panels(q, &p, how, x, scratch);
}

/* The product of a panel's reflectors is I - Y Vᴴ, with Y = V T. All panels get their Y at once, and then each costs two
 * products. Reflectors that are I fill the last panel, so that all have one width. */
#include "gpu/drivers/apply_reflectors.h"

#include "core/view.h"
#include "gpu/drivers/gemm.h"

typedef struct {
    orthon_view y;
    orthon_view gram, t, weights;
    void *products;
} memory;

static int64_t panels_for(int64_t count)
{
    return DIVIDE_UP(count, WIDEST_PANEL);
}

/* The gammas follow the vectors, so that one call clears both. */
reflectors take_reflectors(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows, int64_t count)
{
    const int64_t padded = ROUND_UP(count, panels_for(count) * PITCH_ELEMENTS);
    reflectors h;
    h.vectors = arena_take_matrices(scratch, type, device, batch, rows, padded);
    h.gammas = arena_take_matrices(scratch, type, device, batch, padded, 1);
    return h;
}

orthon_status clear_reflectors(const queue *q, const reflectors *h)
{
    const char *end = view_slice(h->gammas, h->gammas.batch, 0).data;
    return gpu_clear(q, h->vectors.data, (size_t)(end - (char *)h->vectors.data));
}

static memory carve(const orthon_view *v, int64_t columns, arena *scratch)
{
    const int64_t panels = panels_for(v->columns);
    const int64_t width = v->columns / panels;
    memory m;
    m.y = arena_take_matrices(scratch, v->type, v->device, v->batch, v->rows, v->columns);
    m.products = gemm_take(scratch);
    m.gram = arena_take_matrices(scratch, v->type, v->device, v->batch * panels, width, width);
    m.t = view_transposed(arena_take_matrices(scratch, v->type, v->device, v->batch * panels, width, width));
    m.weights = arena_take_matrices(scratch, v->type, v->device, v->batch, width, columns);
    return m;
}

size_t apply_reflectors_bytes(const reflectors *h, int64_t columns)
{
    arena counter = {NULL, 0, 0};
    carve(&h->vectors, columns, &counter);
    return counter.used;
}

/* Microseconds on an H100, for a million pairs of multiply-adds and for the launches of a panel. The emulator's
 * build makes products cheap, so that small matrices get them. */
#ifndef PANEL_MICROSECONDS
#define PANEL_MICROSECONDS 25
#endif

bool products_pay(const reflectors *h, int64_t columns)
{
    static const double one_at_a_time[TYPE_COUNT] = {0.22, 0.44, 0.66, 1.3};
    static const double by_products[TYPE_COUNT] = {0.06, 0.12, 0.2, 0.35};
    const orthon_view *v = &h->vectors;
    const int64_t panels = panels_for(v->columns);
    const int64_t width = v->columns / panels;
    const double entries = 1e-6 * (double)v->batch * (double)v->columns * ((double)v->rows - (double)v->columns / 2);
    return width >= WARP && by_products[v->type] * entries * (double)(columns + 2 * width) + PANEL_MICROSECONDS * (double)(panels + 1) <
           one_at_a_time[v->type] * entries * (double)columns;
}

/* The same memory as a batch of panels. */
static orthon_view in_panels(orthon_view view, int64_t panels)
{
    view.batch *= panels;
    view.batch_stride /= panels;
    *(view.columns > 1 ? &view.columns : &view.rows) /= panels;
    return view;
}

orthon_status apply_reflectors(const queue *q, const reflectors *h, reflection how, orthon_view x, arena scratch)
{
    static factors_launcher *const find_gram[] = {EACH_TYPE(panel_gram)};
    static factors_launcher *const find_factors[] = {EACH_TYPE(panel_factors)};
    const memory m = carve(&h->vectors, x.columns, &scratch);
    const int64_t panels = panels_for(h->vectors.columns);
    const int64_t width = m.gram.rows;
    const factors_job job = {{in_panels(h->vectors, panels), in_panels(h->gammas, panels)}, (int)panels, m.gram, m.t};
    TRY(find_gram[x.type](q, &job));
    TRY(find_factors[x.type](q, &job));
    TRY(gemm(q, in_panels(m.y, panels), SET_TO, plain(job.q.vectors), plain(m.t), m.products));

    for (int64_t panel = 0; panel < panels; panel++) {
        const int64_t first = (how == BY_ADJOINT ? panel : panels - 1 - panel) * width;
        const int64_t skipped = how == BY_Q_ON_TRIANGLE ? first : 0;
        if (first >= x.rows || skipped >= x.columns)
            continue;
        const orthon_view part = view_block(x, first, skipped, x.rows - first, x.columns - skipped);
        const orthon_view weights = view_block(m.weights, 0, 0, width, part.columns);
        const orthon_view v = view_block(h->vectors, first, first, part.rows, width);
        const orthon_view y = view_block(m.y, first, first, part.rows, width);
        TRY(gemm_in_parts(q, weights, adjoint_of(how == BY_ADJOINT ? y : v), plain(part), m.products));
        TRY(gemm(q, part, SUBTRACT, plain(how == BY_ADJOINT ? v : y), plain(weights), m.products));
    }
    return ORTHON_OK;
}

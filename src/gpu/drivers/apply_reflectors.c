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

/* The same memory as a batch of panels. */
static orthon_view in_panels(orthon_view view, int64_t panels)
{
    view.batch *= panels;
    view.batch_stride /= panels;
    *(view.columns > 1 ? &view.columns : &view.rows) /= panels;
    return view;
}

orthon_status apply_reflectors(const queue *q, const reflectors *h, orthon_view x, arena scratch)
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

    for (int64_t first = (panels - 1) * width; first >= 0; first -= width) {
        const int64_t rows = x.rows - first;
        if (rows <= 0)
            continue;
        const orthon_view part = view_block(x, first, 0, rows, x.columns);
        TRY(gemm_in_parts(q, m.weights, adjoint_of(view_block(h->vectors, first, first, rows, width)), plain(part), m.products));
        TRY(gemm(q, part, SUBTRACT, plain(view_block(m.y, first, first, rows, width)), plain(m.weights), m.products));
    }
    return ORTHON_OK;
}

/* All panels get their T at once, and then each costs three products. Reflectors that are I fill the last
 * panel, so that all have one width.
 *
 * For Qᴴ X, the sums are Yᴴ X with Y = V T. Many reflectors may be nearly parallel to each other and to X's
 * columns, and then each entry of Vᴴ X would be large, and bring its own error. Y has that direction only
 * once.
 *
 * A kernel finds T for narrow panels, of up to WIDEST_PANEL. Wider ones are those merged in pairs, with
 * T12 = -T11 G12 T22 for G = Vᴴ V. Their T and G lie along the diagonal of a larger matrix, so that the
 * narrow panels of the whole batch are evenly spaced. */
#include "gpu/drivers/apply_reflectors.h"

#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/qr_launchers.h"

enum { MOST_MERGED = 4 };

/* Many come in multiples that can be merged. */
static int64_t narrow_panels_for(int64_t count)
{
    const int64_t least = DIVIDE_UP(count, WIDEST_PANEL);
    return ROUND_UP(least, least < MOST_MERGED ? 1 : least < (int64_t)2 * MOST_MERGED ? 2 : MOST_MERGED);
}

/* The gammas follow the vectors, so that one call clears both. */
reflectors take_reflectors(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows,
                           int64_t count)
{
    const int64_t padded = ROUND_UP(count, narrow_panels_for(count) * PITCH_ELEMENTS);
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

/* The constants are microseconds on an H100: for the launches of a panel, for a step on an idle GPU, and for
 * a million pairs of multiply-adds. The emulator's build makes products cheap, so that small matrices get
 * them. */
#ifndef PANEL_MICROSECONDS
#define PANEL_MICROSECONDS 12
#endif

bool products_pay(const reflectors *h, int64_t columns)
{
    static const double step[TYPE_COUNT] = {0.33, 0.42, 0.42, 0.58};
    static const double one_at_a_time[TYPE_COUNT] = {0.29, 0.63, 0.8, 1.8};
    static const double by_products[TYPE_COUNT] = {0.115, 0.19, 0.42, 0.6};
    const orthon_view *v = &h->vectors;
    const int64_t panels = narrow_panels_for(v->columns);
    const int64_t width = v->columns / panels;
    const double entries =
        1e-6 * (double)v->batch * (double)v->columns * ((double)v->rows - (double)v->columns / 2);
    const double in_turn =
        MAX(step[v->type] * (double)v->columns, one_at_a_time[v->type] * entries * (double)columns);
    return width > WARP && by_products[v->type] * entries * (double)(columns + 2 * width) +
                                   PANEL_MICROSECONDS * (double)(panels + 3) <
                               in_turn;
}

static orthon_view take_along_diagonal(arena *scratch, const orthon_view *like, int64_t batch, int64_t width)
{
    orthon_view view = arena_take_matrices(scratch, like->type, like->device, batch, width, width + 1);
    view.columns = width;
    return view;
}

/* The diagonal squares of `width` in such a view. */
static orthon_view squares_of(orthon_view view, int64_t width)
{
    view.batch *= view.rows / width;
    view.batch_stride = width * (view.column_stride + 1);
    view.rows = view.columns = width;
    return view;
}

/* Wide panels make the products quicker, but add work of their own, and more of it on zeros. */
panel_set take_panels(arena *scratch, const reflectors *h, bool is_adjoint)
{
    const orthon_view *v = &h->vectors;
    const int64_t narrow = narrow_panels_for(v->columns);
    const int64_t widest = v->rows / 4;
    int64_t merged = 1;
    while (merged < MOST_MERGED && narrow % (2 * merged) == 0 &&
           2 * merged * v->columns / narrow <= widest + WARP)
        merged *= 2;
    const int64_t panels = narrow / merged;
    const orthon_view t = take_along_diagonal(scratch, v, v->batch * panels, v->columns / panels);
    panel_set p = {*h, is_adjoint, panels, t, {}, INT64_MAX};
    if (is_adjoint)
        p.y = arena_take_matrices(scratch, v->type, v->device, v->batch, v->rows, v->columns);
    return p;
}

static orthon_view t_of_panel(const panel_set *p, int64_t panel)
{
    orthon_view t = view_slice(p->t, panel, p->h.vectors.batch);
    t.batch_stride *= p->panels;
    return t;
}

/* A panel's part of V or Y. */
static orthon_view panel_of(const panel_set *p, orthon_view all, int64_t panel)
{
    const int64_t first = panel * p->t.rows;
    return view_block(all, first, first, p->h.vectors.rows - first, p->t.rows);
}

typedef struct {
    orthon_view gram, gram_parts, half_merged;
    void *products;
} preparing_memory;

/* A few panels have their rows cut into groups, to give the GPU about BLOCKS. */
static preparing_memory carve_for_preparing(const panel_set *p, arena *scratch)
{
    enum { BLOCKS = 1024, LEAST_ROWS = 1024 };
    const orthon_view *t = &p->t;
    const int64_t across = DIVIDE_UP(t->rows, WARP);
    const int64_t groups =
        MIN(BLOCKS / (t->batch * across * (across + 1) / 2), p->h.vectors.rows / LEAST_ROWS);
    preparing_memory m = {.gram = take_along_diagonal(scratch, t, t->batch, t->rows)};
    m.gram_parts = groups > 1 ? take_along_diagonal(scratch, t, t->batch * groups, t->rows) : m.gram;
    if (t->rows > WIDEST_PANEL) {
        m.half_merged = take_along_diagonal(scratch, t, t->batch, t->rows);
        m.products = gemm_take(scratch);
    }
    return m;
}

static arena take_room_for_y(arena *scratch, const panel_set *p)
{
    const size_t wanted = p->is_adjoint ? large_gemm_bytes(&p->y, p->t.rows) : 0;
    return gemm_take_room(scratch, MIN(wanted, p->split_bytes));
}

size_t prepare_panels_bytes(const panel_set *p)
{
    arena counters[2] = {{nullptr, 0, 0}, {nullptr, 0, 0}};
    carve_for_preparing(p, &counters[0]);
    take_room_for_y(&counters[1], p);
    return MAX(counters[0].used, counters[1].used);
}

static orthon_status merge_pairs(const queue *q, const panel_set *p, const preparing_memory *m, int64_t half)
{
    const orthon_view t = squares_of(p->t, 2 * half);
    const orthon_view g21 = view_block(squares_of(m->gram, 2 * half), half, 0, half, half);
    const orthon_view g12_t22 = view_block(squares_of(m->half_merged, 2 * half), 0, 0, half, half);
    TRY(gemm(q, g12_t22, SET_TO, adjoint_of(g21), plain(view_block(t, half, half, half, half)), m->products));
    return gemm(q, view_block(t, 0, half, half, half), SUBTRACT, plain(view_block(t, 0, 0, half, half)),
                plain(g12_t22), m->products);
}

static orthon_status find_t(const queue *q, const panel_set *p, arena scratch)
{
    static factors_launcher *const find_gram[] = {EACH_TYPE(panel_gram)};
    static factors_launcher *const find_factors[] = {EACH_TYPE(panel_factors)};
    const int64_t type = p->t.type;
    const int64_t narrow = narrow_panels_for(p->h.vectors.columns);
    const int64_t width = p->h.vectors.columns / narrow;
    const preparing_memory m = carve_for_preparing(p, &scratch);
    if (narrow > p->panels)
        TRY(gpu_clear(q, p->t.data, (size_t)(p->t.batch * p->t.batch_stride * element_bytes(type))));
    TRY(find_gram[type](q, &(factors_job){p->h, (int)p->panels, m.gram_parts, p->t}));
    if (m.gram_parts.batch > m.gram.batch)
        TRY(add_up_parts(q, m.gram, m.gram_parts, false));
    TRY(find_factors[type](
        q, &(factors_job){p->h, (int)narrow, squares_of(m.gram, width), squares_of(p->t, width)}));
    for (int64_t half = width; half < p->t.rows; half *= 2)
        TRY(merge_pairs(q, p, &m, half));
    return ORTHON_OK;
}

orthon_status prepare_panels(const queue *q, const panel_set *p, arena scratch)
{
    const int64_t rows = p->h.vectors.rows;
    TRY(find_t(q, p, scratch));
    const arena room = take_room_for_y(&scratch, p);
    for (int64_t panel = 0; p->is_adjoint && panel < p->panels && panel * p->t.rows < rows; panel++)
        TRY(large_gemm(q, panel_of(p, p->y, panel), SET_TO, plain(panel_of(p, p->h.vectors, panel)),
                       plain(t_of_panel(p, panel)), room));
    return ORTHON_OK;
}

typedef struct {
    orthon_view sums, weights; /* Vᴴ X and T times that, or for the adjoint both Yᴴ X */
    arena room;
} applying_memory;

/* With T, this comes to about as much as X, or for one matrix 7/4 of it. That may leave the longest panels
 * with slower products. */
static applying_memory carve_for_applying(const panel_set *p, int64_t columns, arena *scratch)
{
    const orthon_view *v = &p->h.vectors;
    const size_t start = scratch->used;
    applying_memory m = {.sums =
                             arena_take_matrices(scratch, v->type, v->device, v->batch, p->t.rows, columns)};
    m.weights = p->is_adjoint
                    ? m.sums
                    : arena_take_matrices(scratch, v->type, v->device, v->batch, p->t.rows, columns);
    const int64_t rows = v->batch > 1 ? v->rows + WIDEST_PANEL : 7 * v->rows / 4 + (int64_t)3 * WIDEST_PANEL;
    const int64_t elements = v->batch * rows * columns - p->t.batch * p->t.batch_stride;
    const int64_t left = elements * element_bytes(v->type) - (int64_t)(scratch->used - start);
    const size_t for_parts = gemm_parts_bytes(&m.sums, v->rows);
    const size_t most = MAX(p->split_bytes, for_parts);
    m.room = gemm_take_room(scratch, columns < WARP || left < 0 ? 0 : MIN((size_t)left, most));
    return m;
}

size_t apply_panels_bytes(const panel_set *p, int64_t columns)
{
    arena counter = {nullptr, 0, 0};
    carve_for_applying(p, columns, &counter);
    return counter.used;
}

/* Vᴴ X, over so many rows and columns of X from a place on its diagonal. */
static orthon_status sum_block(const queue *q, const applying_memory *m, orthon_view v, orthon_view x,
                               int64_t first, int64_t rows, int64_t columns)
{
    return gemm_in_parts(q, view_block(m->sums, 0, first, v.columns, columns),
                         adjoint_of(view_block(v, first, 0, rows, v.columns)),
                         plain(view_block(x, first, first, rows, columns)), m->room);
}

orthon_status apply_panels(const queue *q, const panel_set *p, reflection how, orthon_view x, arena scratch)
{
    enum { LEAST_APART = 128 * PANEL_MICROSECONDS }; /* columns, for one more product to pay */
    const applying_memory m = carve_for_applying(p, x.columns, &scratch);
    const bool is_diagonal = how == BY_Q_ON_DIAGONAL;
    const int64_t top_rows = is_diagonal ? x.columns : MAX(x.columns, p->h.vectors.columns);
    int64_t filled_rows = how == BY_Q ? x.rows : MIN(x.rows, top_rows);
    for (int64_t turn = 0; turn < p->panels; turn++) {
        const int64_t panel = p->is_adjoint ? turn : p->panels - 1 - turn;
        const int64_t first = panel * p->t.rows;
        const int64_t skipped = is_diagonal ? first : 0;
        if (first >= filled_rows)
            continue;
        const orthon_view part = view_block(x, first, skipped, x.rows - first, x.columns - skipped);
        const orthon_view v = panel_of(p, p->h.vectors, panel);
        const orthon_view sums = view_block(m.sums, 0, 0, v.columns, part.columns);
        const orthon_view weights = view_block(m.weights, 0, 0, v.columns, part.columns);

        /* Of a diagonal X, the panel's own square still has only zeros beside it and below. */
        const int64_t apart =
            is_diagonal && MIN(filled_rows, x.columns) - first > LEAST_APART + v.columns ? v.columns : 0;
        if (apart)
            TRY(sum_block(q, &m, v, part, 0, apart, apart));
        TRY(sum_block(q, &m, p->is_adjoint ? panel_of(p, p->y, panel) : v, part, apart,
                      filled_rows - first - apart, part.columns - apart));
        if (!p->is_adjoint)
            TRY(large_gemm(q, weights, SET_TO, plain(t_of_panel(p, panel)), plain(sums), m.room));
        TRY(large_gemm(q, part, SUBTRACT, plain(v), plain(weights), m.room));
        filled_rows = x.rows;
    }
    return ORTHON_OK;
}

size_t apply_reflectors_bytes(const reflectors *h, int64_t columns)
{
    arena counter = {nullptr, 0, 0};
    const panel_set p = take_panels(&counter, h, false);
    const size_t bytes[] = {prepare_panels_bytes(&p), apply_panels_bytes(&p, columns)};
    return counter.used + MAX(bytes[0], bytes[1]);
}

orthon_status apply_reflectors(const queue *q, const reflectors *h, reflection how, orthon_view x,
                               arena scratch)
{
    const panel_set p = take_panels(&scratch, h, false);
    TRY(prepare_panels(q, &p, scratch));
    return apply_panels(q, &p, how, x, scratch);
}

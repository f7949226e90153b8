/* Cholesky's factorization of large matrices. One relay takes the whole matrix, or else a panel at a time,
 * and products then update the rest. */
#include "gpu/drivers/systems.h"

/* The emulator's build has narrow panels. */
#ifndef LARGE_PANEL
#define LARGE_PANEL 512
#endif

typedef struct {
    uint32_t *fates, *counts;
    int64_t counts_each; /* for a panel */
    size_t zeroed_bytes; /* from the fates on */
    arena products;
} cholesky_memory;

/* A relay's arithmetic is slow, so panels are narrow. But the rest of the matrix is updated only after a
 * block of them. */
enum { PANEL = LARGE_PANEL, BLOCK = 2 * PANEL };

/* The last panel takes all that is left once products would no longer pay. In double precision the relay has
 * the matrix units too. */
static int64_t panel_width(const orthon_view *a, int64_t first)
{
    const int64_t last = (int64_t)BLOCK * (real_type(a->type) == ORTHON_FLOAT64 ? 3 : 2);
    return first % BLOCK == 0 && a->rows - first <= last ? a->rows - first : PANEL;
}

bool cholesky_needs_products(const orthon_view *a)
{
    return panel_width(a, 0) < a->rows;
}

static cholesky_memory carve(const orthon_view *a, arena *scratch)
{
    const int64_t word = sizeof(uint32_t);
    const size_t start = scratch->used;
    cholesky_memory memory = {.counts_each = 1 + a->batch * (DIVIDE_UP(a->rows, CHOLESKY_BAND) + 1)};
    memory.fates = arena_take(scratch, 2 * a->batch * word);
    memory.counts = arena_take(scratch, DIVIDE_UP(a->rows, panel_width(a, 0)) * memory.counts_each * word);
    memory.zeroed_bytes = scratch->used - start;
    if (cholesky_needs_products(a))
        memory.products = gemm_take_room(scratch, large_gemm_bytes(a, range_terms(a->type)));
    return memory;
}

size_t cholesky_bytes(const orthon_view *a)
{
    arena counter = {nullptr, 0, 0};
    carve(a, &counter);
    return counter.used;
}

/* A22 -= L21 L21ᴴ, for `count` columns of L and `width` of A22, which starts at row `top`. */
static orthon_status subtract_columns(const queue *q, orthon_view a, int64_t top, int64_t width,
                                      int64_t first, int64_t count, arena room)
{
    const orthon_view a22 = view_block(a, top, top, a.rows - top, width);
    const orthon_view l21 = view_block(a, top, first, a22.rows, count);
    return width == a22.rows ? subtract_gram(q, a22, l21, room)
                             : large_gemm(q, a22, SUBTRACT, plain(l21),
                                          adjoint_of(view_block(l21, 0, 0, width, count)), room);
}

/* Brings the panel at `top` up to date, and after a block all that follows. The leading columns go apart:
 * they may cancel nearly all of A, and each later term would be rounded at their size. */
static orthon_status update(const queue *q, orthon_view a, int64_t top, arena room)
{
    enum { LEADING = 4 };
    const int64_t width = top % BLOCK ? PANEL : a.rows - top;
    const int64_t first = MAX((top - 1) / BLOCK * BLOCK, LEADING);
    if (first == LEADING)
        TRY(subtract_columns(q, a, top, width, 0, LEADING, room));
    return subtract_columns(q, a, top, width, first, top - first, room);
}

orthon_status factor_cholesky(const queue *q, const system_memory *m, arena scratch)
{
    static cholesky_launcher *const launchers[] = {EACH_TYPE(relay_cholesky)};
    const orthon_view *a = &m->a;
    const cholesky_memory memory = carve(a, &scratch);
    cholesky_job job = {*m,           0, (int)panel_width(a, 0), cholesky_needs_products(a), memory.fates,
                        memory.counts};
    job.m.magnitudes = memory.fates + a->batch;
    if (a->rows <= WARP + CHOLESKY_BAND)
        job.counts = nullptr;
    else
        TRY(gpu_clear(q, memory.fates, memory.zeroed_bytes));
    if (job.is_loaded)
        TRY(system_pass_over(q, &job.m, LOAD_A));
    TRY(launchers[a->type](q, &job));
    while (job.first + job.count < a->rows) {
        job.first += job.count;
        job.count = (int)panel_width(a, job.first);
        job.counts += memory.counts_each;
        TRY(update(q, *a, job.first, memory.products));
        TRY(launchers[a->type](q, &job));
    }
    return ORTHON_OK;
}

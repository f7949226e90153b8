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

enum { PANEL = 2 * LARGE_PANEL };

static bool is_double(const orthon_view *a)
{
    return real_type(a->type) == ORTHON_FLOAT64;
}

/* A product in single precision first splits its operands, which a wider strip repays better. */
static int64_t strip_width(const orthon_view *a)
{
    return (int64_t)PANEL * (is_double(a) ? 1 : 2);
}

/* The last panel takes all that is left once products would no longer pay. In double precision the relay has
 * the matrix units too. */
static int64_t panel_width(const orthon_view *a, int64_t first)
{
    const int64_t last = (int64_t)PANEL * (is_double(a) ? 3 : 2);
    return a->rows - first <= last ? a->rows - first : PANEL;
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
    if (cholesky_needs_products(a)) {
        const orthon_view strip =
            orthon_row_major(nullptr, a->type, a->device, a->batch, a->rows, strip_width(a));
        memory.products = gemm_take_room(scratch, large_gemm_bytes(&strip, panel_width(a, 0)));
    }
    return memory;
}

size_t cholesky_bytes(const orthon_view *a)
{
    arena counter = {nullptr, 0, 0};
    carve(a, &counter);
    return counter.used;
}

/* A22 -= L21 L21ᴴ for `count` columns of L. It goes in strips,
 * which leave out most of what is above the diagonal. The leading columns go apart: they may cancel nearly
 * all of A, and each later term would be rounded at their size. */
static orthon_status update(const queue *q, orthon_view a, int64_t first, int64_t count, arena room)
{
    enum { LEADING = 4 };
    for (int64_t left = first + count; left < a.rows; left += strip_width(&a)) {
        const orthon_view strip =
            view_block(a, left, left, a.rows - left, MIN(strip_width(&a), a.rows - left));
        for (int64_t done = 0, terms = 0; done < count; done += terms) {
            terms = first + done == 0 ? LEADING : count - done;
            const orthon_view l = view_block(a, left, first + done, strip.rows, terms);
            TRY(large_gemm(q, strip, SUBTRACT, plain(l),
                           adjoint_of(view_block(l, 0, 0, strip.columns, terms)), room));
        }
    }
    return ORTHON_OK;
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
        const cholesky_job done = job;
        job.first += job.count;
        job.count = (int)panel_width(a, job.first);
        job.counts += memory.counts_each;
        TRY(update(q, *a, done.first, done.count, memory.products));
        TRY(launchers[a->type](q, &job));
    }
    return ORTHON_OK;
}

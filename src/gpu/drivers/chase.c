#include "gpu/drivers/chase.h"

#include "core/view.h"
#include "gpu/chase_launchers.h"

static const chase_kernel *kernel_for(const chased *h)
{
    static const chase_kernel *const kernels[] = {EACH_BAND_WIDTH(&chase_bulges)};
    return kernels[band_build(h->type, h->width)];
}

static int64_t windows_of(const chased *h)
{
    return DIVIDE_UP(h->n - 1, h->width);
}

/* Those of all sides, with a column for each. */
static orthon_view reflectors_of(const chased *h)
{
    return orthon_column_major(h->data, h->type, ORTHON_HOST, h->sides * h->batch,
                               REFLECTORS_BEFORE(h->n, h->width, windows_of(h)) * h->width, 1);
}

static int64_t bytes_of(orthon_view v)
{
    return v.batch * v.batch_stride * element_bytes(v.type);
}

chased take_chased(const queue *q, arena *scratch, const orthon_view *matrices, int sides, bool is_kept)
{
    chased h = {nullptr,        matrices->type, matrices->batch,
                matrices->rows, sides,          chase_width(q->parameters, matrices->type)};
    if (is_kept)
        h.data = arena_take(scratch, bytes_of(reflectors_of(&h)));
    return h;
}

/* The blocks that can run at once. The system takes a little of each one's shared memory. */
static int64_t capacity(const queue *q, const chase_kernel *k)
{
    const int64_t by_registers = (int64_t)k->blocks * q->gpu.registers / (64 << 10);
    const int64_t by_memory = (int64_t)(q->gpu.shared_bytes / (k->shared_bytes + (1 << 10)));
    return q->gpu.multiprocessors * MAX(1, MIN(by_registers, by_memory));
}

/* A launch takes `together` matrices. */
typedef struct {
    int64_t windows, teams, together, mail_bytes;
    void *mail, *parked;
} chase_plan;

static chase_plan plan_chase(const queue *q, const chased *h, arena *scratch)
{
    const int64_t width = h->width;
    const int64_t blocks = capacity(q, kernel_for(h));
    chase_plan p = {.windows = windows_of(h)};
    p.teams = p.windows <= blocks ? p.windows : blocks / 2 * 2;
    p.together = DIVIDE_UP(h->batch, DIVIDE_UP(h->batch, blocks / p.teams));
    p.mail_bytes = p.together * (p.windows + 1) * WINDOW_MAIL_BYTES;
    p.mail = arena_take(scratch, p.mail_bytes);
    p.parked = arena_take(scratch, p.together * p.windows * 2 * width * width * element_bytes(h->type));
    return p;
}

size_t chase_bytes(const queue *q, const chased *h)
{
    arena scratch = {nullptr, 0, 0};
    plan_chase(q, h, &scratch);
    return scratch.used;
}

/* An upper band is transposed, which makes conj(P) the left side, and Q the conjugate of the right. */
orthon_status chase_band(const queue *q, const orthon_view *matrices, const chased *h, orthon_view band,
                         arena scratch)
{
    const chase_plan p = plan_chase(q, h, &scratch);
    const orthon_view lower = h->sides == 1 ? *matrices : view_transposed(*matrices);
    for (int64_t first = 0; first < h->batch; first += p.together) {
        const int64_t count = MIN(p.together, h->batch - first);
        chase_job job = {.lower = view_slice(lower, first, count),
                         .band = view_slice(band, first, count),
                         .is_hermitian = h->sides == 1,
                         .windows = (int)p.windows,
                         .teams = (int)p.teams,
                         .mail = p.mail,
                         .parked = p.parked};
        if (h->data) {
            job.left = view_slice(reflectors_of(h), first, count);
            job.right = view_slice(reflectors_of(h), (h->sides - 1) * h->batch + first, count);
        }
        TRY(gpu_clear(q, p.mail, (size_t)p.mail_bytes));
        TRY(kernel_for(h)->launch(q, &job));
    }
    return ORTHON_OK;
}

static int64_t tiles_of(const chased *h)
{
    return DIVIDE_UP(h->n - 1, BUNDLE);
}

static int64_t passes_of(const chased *h)
{
    return DIVIDE_UP(tiles_of(h), PASS_TILES(h->type, h->width));
}

/* The elements in the bundles of one side for `count` passes. */
static int64_t bundle_elements(const chased *h, int64_t first, int64_t count)
{
    const int64_t fall = PASS_TILES(h->type, h->width);
    return FALLING_SUM(tiles_of(h) - first * fall, fall, count) * CHASE_PASS_WINDOWS(h->type, h->width) *
           BUNDLE_ELEMENTS(h->width);
}

/* Enough for either width of slab. */
static int64_t count_bytes(const chased *h, int64_t passes)
{
    return (1 + passes * h->sides * h->batch * DIVIDE_UP(h->n, PLAIN_SLAB)) * (int64_t)sizeof(uint32_t);
}

/* Bundles take up to three times the room of their reflectors, so they may be made for some passes at a time.
 */
static chased_job carve_for_bundles(const chased *h, arena *scratch)
{
    const int64_t allowed = ROUND_UP(3 * h->n * h->n / 2 / h->sides, BUNDLE);
    const int64_t all = bundle_elements(h, 0, passes_of(h));
    const int64_t room = MIN(MAX(allowed, bundle_elements(h, 0, 1)), all);
    chased_job job = {.reflectors = reflectors_of(h)};
    job.bundles = orthon_column_major(nullptr, h->type, ORTHON_HOST, job.reflectors.batch, room, 1);
    job.bundles.data = arena_take(scratch, bytes_of(job.bundles));
    job.counts = arena_take(scratch, count_bytes(h, passes_of(h)));
    return job;
}

size_t apply_chased_bytes(const chased *h)
{
    arena scratch = {nullptr, 0, 0};
    carve_for_bundles(h, &scratch);
    return scratch.used;
}

orthon_status apply_chased(const queue *q, const chased *h, orthon_view x, arena scratch)
{
    static chased_launcher *const reflect[] = {EACH_BAND_WIDTH(reflect_chased)};
    chased_job job = carve_for_bundles(h, &scratch);
    job.x = x;
    for (; job.first_pass < passes_of(h); job.first_pass += job.passes) {
        job.passes = 1;
        while (job.first_pass + job.passes < passes_of(h) &&
               bundle_elements(h, job.first_pass, job.passes + 1) <= job.bundles.rows)
            job.passes++;
        TRY(gpu_clear(q, job.counts, (size_t)count_bytes(h, job.passes)));
        TRY(reflect[band_build(h->type, h->width)](q, &job));
    }
    return ORTHON_OK;
}

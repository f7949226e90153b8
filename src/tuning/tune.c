/* Measuring a device's tuning table.
 *
 * A sweep takes one workload, type, thread count and stretch up through the sizes, and each size up through
 * the batches. The sweeps come in a shuffled order, and so do the routes at each point, so that a drift of
 * the machine favours none. A route leaves off where its times can be extended, or where it is hopeless. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/pool.h"
#include "core/settings.h"
#include "core/status.h"
#include "core/validate.h"
#include "tuning/source.h"
#include "tuning/text.h"
#include "tuning/trial.h"

/* Sizes lie on both sides of the kernels' classes. The emulator's build has a grid that it can get through.
 */
#ifndef SMALL_GRID
static const axis grid[AXIS_COUNT] = {
    [STRETCHES] = {.count = 9, .points = {-8, -3, 0, 1, 3, 6, 10, 15, 20}},
    [SIZES] = {.count = 27, .points = {1,  2,  3,  4,   5,   8,   9,   12,  16,   17,   24,   32,   33,  48,
                                       64, 65, 96, 128, 129, 192, 256, 512, 1024, 2048, 3072, 4096, 8192}},
    [BATCHES] = {.count = 10, .points = {1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144}},
};
enum { ARRAY_BYTES = 64 << 20, SQUARES_BYTES = 512 << 20 };
#else
static const axis grid[AXIS_COUNT] = {[STRETCHES] = {.count = 2, .points = {0, 1}},
                                      [SIZES] = {.count = 2, .points = {1, 3}},
                                      [BATCHES] = {.count = 2, .points = {1, 4}}};
enum { ARRAY_BYTES = 4096, SQUARES_BYTES = ARRAY_BYTES };
#endif

/* In seconds. Batches grow until a call is `long_enough` and its time goes with the batch. */
typedef struct {
    double long_enough, too_long, each_point;
    int runs;
} effort;

static const effort quick = {3e-4, 5e-3, 1e-4, 2};
static const effort thorough = {3e-3, 5e-2, 2e-3, 4};

/* In seconds. A call that may have helpers is repeated until they are surely awake. */
constexpr double THREADED_CALL = 1.5e-5;
constexpr double WAKING = 1.5e-3;

constexpr double HOPELESS = 4;       /* times the quickest route's time */
constexpr double CLOSE = 1.2;        /* likewise */
constexpr double CATCHING_UP = 0.95; /* times that ratio at the size before */
constexpr double NOISY = 1.4;        /* times the probe's least time */
enum { LARGEST_CHECKED = 1 << 16 /* entries */, FULL_BATCH = 64, LARGE_SQUARE = 1024 };

typedef struct {
    const orthon_context *context;
    effort limits;
    workbench bench;
    tuning_table *times;
    uint64_t random;
    double least_probe;
    int64_t sweeps_done, sweep_count;
    orthon_tuning_report *report;
} tuner;

typedef struct {
    int workload, type, threads, stretch; /* the last two are places on their axes */
} sweep;

static void shuffle(int *order, int count, uint64_t *random)
{
    for (int i = 0; i < count; i++) {
        const int other = (int)(next_random(random) * (i + 1));
        order[i] = order[other];
        order[other] = i;
    }
}

static trial trial_at(const tuner *t, series s, grid_point point)
{
    int64_t at[AXIS_COUNT];
    for (int a = 0; a < AXIS_COUNT; a++)
        at[a] = t->times->axes[a].points[point.at[a]];
    const trial result = {{.route = t->times->routes[s.route], .threads = (int)at[THREADS]},
                          workloads[s.workload].operation,
                          orthon_row_major(nullptr, s.type, t->bench.q.device, at[BATCHES],
                                           at[SIZES] << MAX(at[STRETCHES], 0),
                                           at[SIZES] << MAX(-at[STRETCHES], 0))};
    return result;
}

/* The time is infinite if the route does not take the problem, or the memory does not. */
static orthon_status measure(tuner *t, series s, grid_point point, double *seconds)
{
    const trial call = trial_at(t, s, point);
    const bool is_first = point.at[BATCHES] == 0;
    *seconds = HUGE_VAL;
    const bool is_large_square = call.a.rows == call.a.columns && call.a.rows >= LARGE_SQUARE;
    if (trial_bytes(&call) > (is_large_square ? t->bench.capacity : ARRAY_BYTES))
        return ORTHON_OK;
    const orthon_status status = time_trial(&t->bench, &call, t->limits.runs, t->limits.each_point, seconds);
    if (status == ORTHON_BAD_ROUTE || status == ORTHON_OUT_OF_MEMORY)
        return ORTHON_OK;
    TRY(status);
    if (call.context.threads > 1 && *seconds > THREADED_CALL && *seconds < WAKING)
        TRY(time_trial(&t->bench, &call, t->limits.runs, WAKING, seconds));
    if (call.a.rows * call.a.columns <= LARGEST_CHECKED && (is_first || call.a.batch == FULL_BATCH))
        TRY(check_trial(&t->bench, &call));
    t->report->timings++;
    return table_set(t->times, s, point, fmin(1e9 * *seconds, table_get(t->times, s, point)))
               ? ORTHON_OK
               : FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate memory for the table");
}

/* Where a sweep's routes stand after a size. */
typedef struct {
    bool stays[MAX_TABLE_ROUTES];
    double behind[MAX_TABLE_ROUTES]; /* a lone matrix's time over the quickest route's */
} standing;

/* On a GPU, the methods for square matrices overtake each other at sizes and batches that take long. */
static bool is_contested(const tuner *t, sweep w)
{
    return t->bench.through && grid[STRETCHES].points[w.stretch] == 0;
}

/* A route that is close to the quickest or catching up stays in the sweep, and so does one that costs little
 * to time, as a method for large matrices is hopeless on small ones. */
static void keep_rivals(const tuner *t, const double *alone, standing *s)
{
    double quickest = HUGE_VAL;
    for (int r = 0; r < t->times->route_count; r++)
        quickest = fmin(quickest, alone[r]);
    for (int r = 0; r < t->times->route_count; r++) {
        const double behind = alone[r] / quickest;
        s->stays[r] |= behind < CLOSE || behind < fmin(CATCHING_UP * s->behind[r], HOPELESS) ||
                       alone[r] < t->limits.too_long;
        s->behind[r] = behind;
    }
}

/* Goes up through the batches of one size. */
static orthon_status measure_size(tuner *t, sweep w, int size, standing *s)
{
    bool *stays = s->stays;
    const int count = t->times->route_count;
    const effort *e = &t->limits;
    bool goes_on[MAX_TABLE_ROUTES];
    double latest[MAX_TABLE_ROUTES] = {};
    double alone[MAX_TABLE_ROUTES] = {};
    memcpy(goes_on, stays, sizeof goes_on);
    for (grid_point point = {{w.threads, w.stretch, size, 0}}; point.at[BATCHES] < grid[BATCHES].count;
         point.at[BATCHES]++) {
        int order[MAX_TABLE_ROUTES] = {};
        double now[MAX_TABLE_ROUTES] = {};
        double quickest = HUGE_VAL;
        shuffle(order, count, &t->random);
        for (int i = 0; i < count; i++) {
            now[order[i]] = HUGE_VAL;
            if (goes_on[order[i]])
                TRY(measure(t, (series){w.workload, w.type, order[i]}, point, &now[order[i]]));
            quickest = fmin(quickest, now[order[i]]);
        }
        for (int r = 0; r < count; r++) {
            const bool is_first = point.at[BATCHES] == 0;
            const bool is_timed_now = isfinite(now[r]);
            alone[r] = is_first ? now[r] : alone[r];
            /* Several threads start to help only once a call is long. */
            const bool is_long = now[r] > (w.threads == 0 ? 1 : 3) * e->long_enough;
            const bool is_linear =
                !is_first && (is_long || w.threads == 0) && now[r] > (is_long ? 3 : 3.7) * latest[r];
            const bool is_rival = is_contested(t, w) && now[r] < HOPELESS / 2 * quickest;
            goes_on[r] = is_timed_now && !is_linear && now[r] < (is_rival ? 8 : 1) * e->too_long;
            if (is_timed_now && !goes_on[r] && alone[r] > e->long_enough)
                stays[r] = alone[r] < e->too_long && now[r] < HOPELESS * quickest;
            latest[r] = now[r];
        }
    }
    if (is_contested(t, w))
        keep_rivals(t, alone, s);
    return ORTHON_OK;
}

static orthon_status measure_sweep(tuner *t, sweep w)
{
    const orthon_progress *progress = &t->context->progress;
    standing s = {.behind = {}};
    for (int r = 0; r < MAX_TABLE_ROUTES; r++)
        s.stays[r] = true;
    for (int size = 0; size < grid[SIZES].count; size++) {
        TRY(measure_size(t, w, size, &s));
        if (progress->report && progress->report(progress->user, t->sweeps_done, t->sweep_count))
            return FAIL(ORTHON_CANCELLED, "tuning was cancelled, and has changed nothing");
    }
    return ORTHON_OK;
}

/* Whether a call that never changes takes longer than it did. */
static orthon_status probe_noise(tuner *t, bool *is_noisy)
{
    const axis *threads = &t->times->axes[THREADS];
    const int most = (int)threads->points[threads->count - 1];
    const trial probe = {{.route = t->bench.through ? "divide" : "lanes", .threads = most},
                         ORTHON_EIGH,
                         orthon_row_major(nullptr, ORTHON_FLOAT32, t->bench.q.device,
                                          MIN((int64_t)256 * most, ARRAY_BYTES / 1024), 16, 16)};
    double seconds = 0;
    TRY(time_trial(&t->bench, &probe, 3, 20 * t->limits.each_point, &seconds));
    t->least_probe = fmin(t->least_probe, seconds);
    *is_noisy = seconds > NOISY * t->least_probe;
    return ORTHON_OK;
}

/* eigh is square, and a wide SVD is a tall one. */
static bool is_needed(sweep w)
{
    const decomposition kind = decomposition_of(workloads[w.workload].operation);
    const int64_t stretch = grid[STRETCHES].points[w.stretch];
    return kind == QR || stretch == 0 || (kind == SVD && stretch > 0);
}

/* A sweep that ends on a noisy machine is made again, and the lesser times count. */
static orthon_status measure_sweeps(tuner *t)
{
    enum { MOST_SWEEPS = WORKLOAD_COUNT * TYPE_COUNT * 2 * MAX_POINTS };
    sweep sweeps[MOST_SWEEPS];
    int order[MOST_SWEEPS] = {};
    for (sweep w = {}; w.workload < WORKLOAD_COUNT; w.workload++)
        for (w.type = 0; w.type < TYPE_COUNT; w.type++)
            for (w.threads = 0; w.threads < t->times->axes[THREADS].count; w.threads++)
                for (w.stretch = 0; w.stretch < grid[STRETCHES].count; w.stretch++)
                    if (is_needed(w))
                        sweeps[t->sweep_count++] = w;
    shuffle(order, (int)t->sweep_count, &t->random);

    bool is_noisy = false;
    int repeats = 0;
    TRY(probe_noise(t, &is_noisy));
    for (; t->sweeps_done < t->sweep_count; t->sweeps_done++) {
        TRY(measure_sweep(t, sweeps[order[t->sweeps_done]]));
        TRY(probe_noise(t, &is_noisy));
        t->report->noisy_share += is_noisy / (double)t->sweep_count;
        if (is_noisy && repeats++ < t->sweep_count / 4)
            TRY(measure_sweep(t, sweeps[order[t->sweeps_done]]));
    }
    return ORTHON_OK;
}

/* By the route `staged`, on matrices that take the GPU next to no time: each has 16 bytes, and its
 * results 32. */
static orthon_status measure_link(tuner *t, int threads)
{
    const int64_t batch = ARRAY_BYTES / 4 / 16;
    const struct {
        int threads;
        int64_t batch;
    } cases[LINK_COUNT] = {{1, 1}, {1, batch}, {threads, batch}};
    workbench host;
    orthon_status status = ORTHON_OK;
    TRY(workbench_open(&host, ORTHON_HOST, ARRAY_BYTES / 4));
    for (int i = 0; status == ORTHON_OK && i < LINK_COUNT; i++) {
        const trial call = {{.route = "staged", .threads = cases[i].threads, .placement = ORTHON_BY_TABLE},
                            ORTHON_QR_REDUCED,
                            orthon_row_major(nullptr, ORTHON_FLOAT32, ORTHON_HOST, cases[i].batch, 2, 2)};
        double seconds = 1;
        status = time_trial(&host, &call, 2 * t->limits.runs, t->limits.each_point, &seconds);
        t->times->link[i] =
            MAX(llround(1e9 * seconds / (i == LINK_LATENCY ? 1 : (double)batch * 48 / (1 << 20))), 1);
    }
    workbench_close(&host);
    return status;
}

static orthon_status fail_on_file(const char *path)
{
    return FAIL(ORTHON_FILE_ERROR, "could not write %.400s: %m", path);
}

/* Makes the folders on the way, and checks that the last takes files. */
static orthon_status prepare_folder(const char *path)
{
    char folder[PATH_BYTES];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s/", (int)(slash - path), path);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail_on_file(folder);
    }
    return access(folder, W_OK) == 0 ? ORTHON_OK : fail_on_file(folder);
}

/* The old table stays whole until the new one is. */
static orthon_status save(const tuning_table *times, const char *path)
{
    char draft[PATH_BYTES + 32];
    snprintf(draft, sizeof draft, "%s.%ld.draft", path, (long)gettid());
    FILE *file = fopen(draft, "we");
    if (!file)
        return fail_on_file(path);
    table_write(times, file);
    const bool is_written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    if (fclose(file) == 0 && is_written && rename(draft, path) == 0)
        return ORTHON_OK;
    const orthon_status status = fail_on_file(path);
    unlink(draft);
    return status;
}

static orthon_status tune(tuner *t, int threads)
{
    const bool is_cpu = t->bench.q.device == ORTHON_HOST;
    TRY(stamp_table(t->times, t->bench.q.device));
    TRY(user_table_path(&t->times->device, t->report->path));
    TRY(prepare_folder(t->report->path));
    memcpy(t->times->axes, grid, sizeof grid);
    t->times->axes[THREADS] = (axis){.count = is_cpu && threads > 1 ? 2 : 1, .points = {1, threads}};
    for (int i = 0; i < LINK_COUNT; i++)
        t->times->link[i] = 1;
    TRY(measure_sweeps(t));
    if (!is_cpu)
        TRY(measure_link(t, threads));
    TRY(save(t->times, t->report->path));
    orthon_tuning_report *r = t->report;
    append_text(r->summary, sizeof r->summary, "Wrote %lld timings to %.500s.", (long long)r->timings,
                r->path);
    if (r->noisy_share > 0.2)
        append_text(
            r->summary, sizeof r->summary,
            " The machine was noisy at %d%% of the checks: tune again when it is idle, or delete that file.",
            (int)(100 * r->noisy_share));
    return ORTHON_OK;
}

orthon_status orthon_tune(const orthon_context *context, int64_t device, int is_thorough,
                          orthon_tuning_report *report)
{
    static const orthon_context default_context;
    tuner t = {context ? context : &default_context, is_thorough ? thorough : quick, .random = 1,
               .least_probe = HUGE_VAL, .report = report};
    queue q;
    if (!report || device < ORTHON_HOST)
        return FAIL(ORTHON_BAD_ARGUMENT, report ? "device is negative" : "report is NULL");
    *report = (orthon_tuning_report){.timings = 0};
    TRY(validate_context(t.context));
    TRY(apply_settings(t.context, &q));
    TRY(workbench_open(&t.bench, device, device == ORTHON_HOST ? ARRAY_BYTES : SQUARES_BYTES));
    t.times = table_new();
    const orthon_status status = t.times
                                     ? tune(&t, pool_threads(q.thread_cap))
                                     : FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate memory for the table");
    table_free(t.times);
    workbench_close(&t.bench);
    return status;
}

/* Times are interpolated in logarithms on all axes. Beyond the measured points they grow as the work does. */
#include "tuning/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const workload workloads[WORKLOAD_COUNT] = {
    {"eigh", ORTHON_EIGH},       {"eigvalsh", ORTHON_EIGVALSH}, {"svd", ORTHON_SVD_THIN},
    {"svdvals", ORTHON_SVDVALS}, {"qr", ORTHON_QR_REDUCED},
};

/* The power of each axis in the work. */
static const float growth[AXIS_COUNT] = {[THREADS] = 0, [STRETCHES] = 1, [SIZES] = 3, [BATCHES] = 1};

int workload_of(const problem *p)
{
    return p->kind <= QR ? 2 * (int)p->kind + (p->kind != QR && !p->wants_vectors) : -1;
}

tuning_table *table_new(void)
{
    return calloc(1, sizeof(tuning_table));
}

enum { SERIES_COUNT = WORKLOAD_COUNT * TYPE_COUNT * MAX_TABLE_ROUTES };

static float *nth_series(const tuning_table *t, int i)
{
    return t
        ->times[i / MAX_TABLE_ROUTES / TYPE_COUNT][i / MAX_TABLE_ROUTES % TYPE_COUNT][i % MAX_TABLE_ROUTES];
}

void table_free(tuning_table *t)
{
    for (int i = 0; t && i < SERIES_COUNT; i++)
        free(nth_series(t, i));
    free(t);
}

int table_route(const tuning_table *t, const char *name)
{
    for (int i = 0; i < t->route_count; i++)
        if (strcmp(t->routes[i], name) == 0)
            return i;
    return -1;
}

/* The points of the axes from `first` on. */
static int points_from(const tuning_table *t, int first)
{
    int count = 1;
    for (int a = first; a < AXIS_COUNT; a++)
        count *= t->axes[a].count;
    return count;
}

static int offset_of(const tuning_table *t, grid_point point)
{
    int offset = 0;
    for (int a = 0; a < AXIS_COUNT; a++)
        offset = offset * t->axes[a].count + point.at[a];
    return offset;
}

double table_get(const tuning_table *t, series s, grid_point point)
{
    const float *times = t->times[s.workload][s.type][s.route];
    return (double)(times ? exp2f(times[offset_of(t, point)]) : NAN);
}

bool table_set(tuning_table *t, series s, grid_point point, double nanoseconds)
{
    float **times = &t->times[s.workload][s.type][s.route];
    if (!*times) {
        *times = malloc((size_t)points_from(t, 0) * sizeof **times);
        for (int i = 0; *times && i < points_from(t, 0); i++)
            (*times)[i] = NAN;
    }
    if (*times)
        (*times)[offset_of(t, point)] = log2f((float)nanoseconds);
    return *times != nullptr;
}

/* The logarithm of the factor by which the work at `to` exceeds that at `from`, or 0. */
static float extra_work(int a, float from, float to)
{
    const float more = a == STRETCHES ? fabsf(to) - fabsf(from) : to - from;
    return more > 0 ? growth[a] * more : 0;
}

/* `times` has the axes from `a` on, of which the later ones are complete. A slab that has no time at all
 * takes those of the nearest one before it that has some, or else after it. */
static void complete_axis(const tuning_table *t, float *times, int a)
{
    const axis *along = &t->axes[a];
    const ptrdiff_t slab = points_from(t, a + 1);
    int source = 0;
    while (source < along->count && isnan(times[source * slab]))
        source++;
    for (int i = 0; source < along->count && i < along->count; i++) {
        if (!isnan(times[i * slab])) {
            source = i;
            continue;
        }
        const float extra = extra_work(a, along->logs[source], along->logs[i]);
        for (int j = 0; j < slab; j++)
            times[i * slab + j] = times[source * slab + j] + extra;
    }
}

void table_complete(tuning_table *t)
{
    for (int a = 0; a < AXIS_COUNT; a++) {
        axis *along = &t->axes[a];
        for (int i = 0; i < along->count; i++)
            along->logs[i] = a == STRETCHES ? (float)along->points[i] : log2f((float)along->points[i]);
    }
    for (int i = 0; i < SERIES_COUNT; i++)
        for (int a = AXIS_COUNT - 1; nth_series(t, i) && a >= 0; a--)
            for (int first = 0; first < points_from(t, 0); first += points_from(t, a))
                complete_axis(t, nth_series(t, i) + first, a);
}

static void locate_on_axis(location *where, const axis *along, int a, float x)
{
    int below = 0;
    while (below + 1 < along->count && along->logs[below + 1] <= x)
        below++;
    const float past = x - along->logs[below];
    const bool is_between = past > 0 && below + 1 < along->count;
    const float share = is_between ? past / (along->logs[below + 1] - along->logs[below]) : 0;
    where->beyond += is_between ? 0 : extra_work(a, along->logs[below], x);
    for (int c = 0; c < where->corners; c++) {
        where->offsets[c] = where->offsets[c] * along->count + below;
        if (is_between) {
            where->offsets[where->corners + c] = where->offsets[c] + 1;
            where->weights[where->corners + c] = where->weights[c] * share;
            where->weights[c] *= 1 - share;
        }
    }
    where->corners <<= is_between;
}

/* Threads beyond the table's count as taking their share of the batch away. */
static float batch_coordinate(const tuning_table *t, const problem *p, int threads, float crowding)
{
    const axis *measured = &t->axes[THREADS];
    const float share = MIN((float)measured->points[measured->count - 1] / (float)threads, 1);
    return log2f((float)p->a.batch * crowding * share);
}

location table_locate(const tuning_table *t, const problem *p, int threads, float crowding)
{
    const float m = (float)p->a.rows;
    const float n = (float)p->a.columns;
    const float coordinates[AXIS_COUNT] = {log2f((float)threads), log2f(m / n), log2f(MIN(m, n)),
                                           batch_coordinate(t, p, threads, crowding)};
    location where = {.corners = 1, .weights = {1}};

    /* A square factor multiplies the arithmetic, which for few columns is only part of the time. */
    if (p->left.columns > p->a.columns)
        where.beyond = log2f(1 + (m - n) / (2 * (n + 8)));
    for (int a = 0; a < AXIS_COUNT; a++)
        locate_on_axis(&where, &t->axes[a], a, coordinates[a]);
    return where;
}

double table_predict(const tuning_table *t, series s, const location *where)
{
    const float *times = s.route >= 0 ? t->times[s.workload][s.type][s.route] : nullptr;
    if (!times)
        return HUGE_VAL;
    float sum = where->beyond;
    for (int c = 0; c < where->corners; c++)
        sum += where->weights[c] * times[where->offsets[c]];
    return 1e-9 * (double)exp2f(MIN(sum, 120));
}

double table_turns_factor(const tuning_table *t, const problem *p, int threads,
                          double (*turns)(const problem *p, int threads))
{
    const axis *batches = &t->axes[BATCHES];
    if (p->a.batch == batches->points[0] && threads == t->axes[THREADS].points[0])
        return 1;
    location where = {.corners = 1, .weights = {1}};
    locate_on_axis(&where, &t->axes[THREADS], THREADS, log2f((float)threads));
    locate_on_axis(&where, batches, BATCHES, batch_coordinate(t, p, threads, 1));
    float sum = where.beyond;
    for (int c = 0; c < where.corners; c++) {
        const problem measured = first_chunk(p, batches->points[where.offsets[c] % batches->count]);
        const int64_t on = t->axes[THREADS].points[where.offsets[c] / batches->count];
        sum += where.weights[c] * log2f((float)turns(&measured, (int)on));
    }
    return turns(p, threads) / (double)exp2f(sum);
}

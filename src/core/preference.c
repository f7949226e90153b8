#include "core/preference.h"

#include <string.h>

/* A route with rows here is preferred within any of them, and one without everywhere. The bounds are
 * estimates from a few timings on an H100 and on AVX-512 cores. */
static const struct {
    const char *route;
    int64_t max_side; /* the longer one */
    int64_t min_batch;
    bool needs_vectors;
} ranges[] = {
    {"ql", 7, 65536, true},  {"golub_kahan", 7, 65536, true}, {"lanes", 16, 1, false},
    {"lanes", 64, 3, false}, {"lanes", INT64_MAX, 8, false},
};

bool is_preferred(const char *route, const problem *p)
{
    bool has_rows = false;
    for (int i = 0; i < COUNT(ranges); i++) {
        if (strcmp(ranges[i].route, route) != 0)
            continue;
        has_rows = true;
        if (MAX(p->a.rows, p->a.columns) <= ranges[i].max_side && p->a.batch >= ranges[i].min_batch &&
            (p->wants_vectors || !ranges[i].needs_vectors))
            return true;
    }
    return !has_rows;
}

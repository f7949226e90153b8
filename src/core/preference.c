#include "core/preference.h"

#include <string.h>

/* A route with rows here is preferred within any of them, and one without everywhere. The bounds are
 * estimates from a few timings on an H100 and on AVX-512 cores. */
static const struct {
    const char *route;
    int64_t max_side; /* the longer one */
    int64_t min_batch;
    bool needs_vectors;
    int64_t max_reals; /* in a matrix, or 0 for any number */
} ranges[] = {
    {"ql", 7, 65536, true, 0},
    {"golub_kahan", 7, 65536, true, 0},
    {"lanes", 11, 1, false, 0},
    {"lanes", 16, 2, false, 0},
    {"lanes", 32, 4, false, 0},
    {"lanes", INT64_MAX, 8, false, 1600},
    {"lanes", INT64_MAX, 64, false, 4096},
};

bool is_preferred(const char *route, const problem *p)
{
    const int64_t reals = p->a.rows * p->a.columns * (p->a.type >= ORTHON_COMPLEX64 ? 2 : 1);
    bool has_rows = false;
    for (int i = 0; i < COUNT(ranges); i++) {
        if (strcmp(ranges[i].route, route) != 0)
            continue;
        has_rows = true;
        if (MAX(p->a.rows, p->a.columns) <= ranges[i].max_side && p->a.batch >= ranges[i].min_batch &&
            (p->wants_vectors || !ranges[i].needs_vectors) &&
            (reals <= ranges[i].max_reals || !ranges[i].max_reals))
            return true;
    }
    return !has_rows;
}

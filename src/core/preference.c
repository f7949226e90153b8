#include "core/preference.h"

#include <string.h>

#include "core/view.h"

/* A route with rows here is preferred within any of them, and one without everywhere. The bounds are
 * estimates from a few timings on an H100 and on AVX-512 cores. */
static const struct {
    const char *route;
    int64_t max_side; /* the longer one */
    int64_t min_batch;
    bool needs_vectors;
    int64_t max_bytes; /* of a matrix's real part, or 0 for any number */
    int64_t min_rows, min_columns;
} ranges[] = {
    {"ql", 7, 65536, true, 0, 0, 0},
    {"golub_kahan", 7, 65536, true, 0, 0, 0},
    {"cyclic", INT64_MAX, 1, false, 0, 33, 17},
    {"cyclic", INT64_MAX, 1, false, 0, 17, 33},
    {"packed", 40, 1, false, 0, 0, 0},
    {"packed", 56, 1, true, 12800, 0, 0},
    {"packed", 80, 128, false, 25600, 0, 0},
    {"packed", 96, 128, true, 51200, 0, 0},
    {"packed", 160, 128, true, 102400, 129, 0},
    {"lanes", 11, 1, false, 0, 0, 0},
    {"lanes", 16, 2, false, 0, 0, 0},
    {"lanes", 32, 4, false, 0, 0, 0},
    {"lanes", INT64_MAX, 4, false, 2048, 0, 0},
    {"lanes", INT64_MAX, 8, false, 6400, 0, 0},
    {"cores", 512, 1, false, 0, 0, 0},
    {"cores", INT64_MAX, 1, false, 0, 5, 0},
};

/* Where `gram` beats `bidiag`. Its steps wait for one exchange and not two, and a tall matrix costs it a
 * product and not a QR. But all its work is in double precision. */
static const struct {
    bool with_vectors, is_square;
    int64_t min_columns, max_columns;
    int64_t max_values; /* of the batch */
    int64_t max_aspect; /* rows over columns */
} gram_ranges[] = {
    {false, true, 65, 1280, 2048, 1},
    {false, true, 2800, INT64_MAX, INT64_MAX, 1},
    {false, false, 1, INT64_MAX, INT64_MAX, INT64_MAX},
    {true, false, 65, 1280, 2048, 16},
};

static bool prefers_gram(const problem *p)
{
    const int64_t n = p->a.columns;
    for (int i = 0; i < COUNT(gram_ranges); i++)
        if (p->wants_vectors == gram_ranges[i].with_vectors && (p->a.rows == n) == gram_ranges[i].is_square &&
            n >= gram_ranges[i].min_columns && n <= gram_ranges[i].max_columns &&
            p->a.batch * n <= gram_ranges[i].max_values && p->a.rows / n <= gram_ranges[i].max_aspect)
            return true;
    return false;
}

/* Beyond this, exchanging rows in lanes costs more than LAPACK's whole factorization. */
enum { MAX_SYSTEM_IN_LANES = 32 };

/* The bytes of a matrix's real part up to which `lanes` beats `cores` on a batch that fills the threads. */
static int64_t most_bytes_in_lanes(const problem *p)
{
    if (p->kind == QR || (p->kind == SVD && p->wants_vectors))
        return 12288;
    return (p->kind == EIGH || p->kind == SVD) && !p->wants_vectors ? 32768 : 20480;
}

bool is_preferred(const char *route, const problem *p)
{
    if (strcmp(route, "gram") == 0)
        return prefers_gram(p);
    const int64_t bytes = p->a.rows * p->a.columns * element_bytes(real_type(p->a.type));
    if (p->kind == SYSTEM && p->a.rows > MAX_SYSTEM_IN_LANES && strcmp(route, "lanes") == 0)
        return false;
    if (strcmp(route, "lanes") == 0 && p->a.batch >= 64 && bytes <= most_bytes_in_lanes(p))
        return true;
    bool has_rows = false;
    for (int i = 0; i < COUNT(ranges); i++) {
        if (strcmp(ranges[i].route, route) != 0)
            continue;
        has_rows = true;
        if (MAX(p->a.rows, p->a.columns) <= ranges[i].max_side && p->a.batch >= ranges[i].min_batch &&
            (p->wants_vectors || !ranges[i].needs_vectors) &&
            (bytes <= ranges[i].max_bytes || !ranges[i].max_bytes) && p->a.rows >= ranges[i].min_rows &&
            p->a.columns >= ranges[i].min_columns)
            return true;
    }
    return !has_rows;
}

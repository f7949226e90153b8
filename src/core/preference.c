#include "core/preference.h"

/* From timings on AVX-512 cores. A group of lanes takes as long as four or five matrices by rows, until it
 * outgrows the first cache. Rows lose once they outgrow the second, or sooner if LAPACK has idle cores. */
bool is_preferred(const route *r, const problem *p)
{
    enum {
        LEAST_IN_LANES = 4,
        MOST_ROWS_IN_LANES = 32,
        MOST_BY_ROWS = 2 * 512 * 512,
        MOST_ALONE = 2 * 320 * 320
    };
#if HAS_GPU
    /* From timings on an H100. A team has all of its matrix's right-hand sides to itself. */
    enum { MOST_COLUMNS_IN_TEAM = 64, MOST_ROWS_IN_SHARED = 128 };
    if (r == &team_route)
        return p->left.columns <= MOST_COLUMNS_IN_TEAM;
    if (r == &shared_route)
        return p->a.rows <= MOST_ROWS_IN_SHARED;
#endif
    if (r == &lanes_route && p->kind == SYSTEM)
        return p->a.batch >= LEAST_IN_LANES && p->a.rows <= MOST_ROWS_IN_LANES;
    return r != &rows_route ||
           p->a.rows * (p->a.columns + p->left.columns) <= (p->a.batch > 1 ? MOST_BY_ROWS : MOST_ALONE);
}

#include "core/preference.h"

/* From a few timings on AVX-512 cores. Beyond 32 rows, exchanging them in lanes costs more than LAPACK's
 * whole factorization. */
bool is_preferred(const route *r, const problem *p)
{
    const int64_t most_rows = p->a.batch >= 4 ? 32 : p->a.batch >= 2 ? 16 : 11;
    return p->kind != SYSTEM || r != &lanes_route || p->a.rows <= most_rows;
}

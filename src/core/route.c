#include "core/route.h"

#include <string.h>

#include "core/partial.h"
#include "core/settings.h"
#include "core/signature.h"
#include "core/status.h"

/* The order breaks ties, and decides where there are no times. Rows for host and for device arrays may share
 * a name. */
static const route *const table[] = {
#if HAS_GPU
    &thread_route,
    &divide_route,
    &golub_kahan_route,
    &ql_route,
    &householder_route,
    &cyclic_route,
    &packed_route,
    &tridiag_route,
    &blocked_route,
    &gram_route,
    &bidiag_route,
    &jacobi_route,
    &cores_through_host_route,
    &through_host_route,
    &thread_system_route,
    &shared_route,
    &panels_route,
    &composed_route,
    &waiting_composed_route,
#endif
    &lanes_route,
    &rows_route,
    &cores_route,
    &lapack_route,
    &host_jacobi_route,
    &host_composed_route,
#if HAS_GPU
    &staged_route,
    &combined_route,
#endif
};
_Static_assert(COUNT(table) <= MAX_ROUTES, "too many routes");

const route *route_at(int index)
{
    return index < COUNT(table) ? table[index] : NULL;
}

static bool computes(const route *r, decomposition kind)
{
    return r->decompositions >> kind & 1U;
}

static bool is_for(const route *r, int64_t device)
{
    return r->arrays == (device == ORTHON_HOST ? ON_HOST : ON_GPU);
}

bool route_serves(const route *r, const problem *p)
{
    return computes(r, p->kind) && is_for(r, p->a.device);
}

/* A call on device arrays waits only where nothing else takes it. */
bool is_timed(const route *r, int64_t device)
{
    return is_for(r, device) && !r->waits && !r->predict &&
           (computes(r, EIGH) || computes(r, SVD) || computes(r, QR));
}

/* The first row with this name for the decomposition, or NULL. */
static const route *find(decomposition kind, const char *name)
{
    for (int i = 0; i < COUNT(table); i++)
        if (computes(table[i], kind) && strcmp(table[i]->name, name) == 0)
            return table[i];
    return NULL;
}

static const char *nth_name(decomposition kind, int index)
{
    for (int i = 0; i < COUNT(table); i++)
        if (find(kind, table[i]->name) == table[i] && index-- == 0)
            return table[i]->name;
    return NULL;
}

const char *orthon_route_name(orthon_operation operation, int index)
{
    operation = whole_operation(operation);
    if (poses_task(operation))
        return nth_name(task_kind(operation), index);
    return (unsigned)operation > ORTHON_QR_R ? NULL : nth_name(decomposition_of(operation), index);
}

orthon_status route_check_name(decomposition kind, const char *name)
{
    if (find(kind, name))
        return ORTHON_OK;
    char known[256] = "";
    for (int i = 0; nth_name(kind, i); i++)
        append_text(known, sizeof known, "%s%s", i ? ", " : "", nth_name(kind, i));
    return FAIL(ORTHON_BAD_ROUTE, "route \"%.64s\" is unknown: this operation has %s", name, known);
}

orthon_status route_required(const orthon_context *context, const problem *p, requirement *required)
{
    const char *jacobi = host_jacobi_route.name;
    const bool needs_jacobi =
        context->accuracy == ORTHON_ACCURACY_RELATIVE && computes(&host_jacobi_route, p->kind);
    if (needs_jacobi && context->route && strcmp(context->route, jacobi) != 0)
        return FAIL(ORTHON_BAD_ROUTE, "route \"%.64s\" does not give relative accuracy: only \"%s\" does",
                    context->route, jacobi);
    *required = context->route ? (requirement){context->route, "The route was forced."}
                : needs_jacobi ? (requirement){jacobi, "It is the route for relative accuracy."}
                               : (requirement){NULL, NULL};
    const char *name = route_of_environment();
    for (int i = 0; name && !required->name && i < COUNT(table); i++)
        if (route_serves(table[i], p) && strcmp(table[i]->name, name) == 0)
            *required = (requirement){name, "ORTHON_ROUTE forces it."};
    return ORTHON_OK;
}

size_t route_bytes(const route *r, const queue *q, const problem *p)
{
    if (p->a.batch == 0)
        return 0;
    return is_partial(p) ? partial_bytes(r, q, p) : r->workspace ? r->workspace(q, p) : 0;
}

orthon_status route_run(const route *r, const queue *q, const problem *p, arena scratch)
{
    return is_partial(p) ? run_partial(r, q, p, scratch) : r->run(q, p, &scratch);
}

#include "core/route.h"

#include <string.h>

#include "core/parameters.h"
#include "core/partial.h"
#include "core/settings.h"
#include "core/signature.h"
#include "core/status.h"

/* The order breaks ties, and decides where there are no times. Rows for host and for device arrays may share
 * a name. */
// clang-format off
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
    &band_route,
    &jacobi_route,
    &cores_through_host_route,
    &through_host_route,
    &thread_system_route,
    &team_route,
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
// clang-format on

/* A variant is a route with a parameter set. It is timed and chosen as the others are, after which it comes.
 */
// clang-format off
static const struct {
    const route *of;
    const char *name;
    unsigned parameters;
} variants[] = {
#if HAS_GPU
    {&blocked_route, "blocked:relay", BY_RELAY},
    {&blocked_route, "blocked:teams", BY_TEAMS},
    {&blocked_route, "blocked:products", BY_PRODUCTS},
    {&blocked_route, "blocked:registers", IN_REGISTERS},
    {&band_route, "band:narrow", NARROW_BAND},
    {&band_route, "band:slabs", WIDE_SLABS},
#endif
};
// clang-format on
static_assert(COUNT(table) + COUNT(variants) <= MAX_ROUTES, "too many routes");

static route varied[COUNT(variants)];

[[gnu::constructor]] static void make_variants(void)
{
    for (int i = 0; i < COUNT(variants); i++) {
        varied[i] = *variants[i].of;
        varied[i].name = variants[i].name;
        varied[i].parameters = variants[i].parameters;
    }
}

const route *route_at(int index)
{
    const int variant = index - COUNT(table);
    return variant < 0 ? table[index] : variant < COUNT(variants) ? &varied[variant] : nullptr;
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

/* The first row with this name for the decomposition, or null. */
static const route *find(decomposition kind, const char *name)
{
    for (int i = 0; route_at(i); i++)
        if (computes(route_at(i), kind) && strcmp(route_at(i)->name, name) == 0)
            return route_at(i);
    return nullptr;
}

static const char *nth_name(decomposition kind, int index)
{
    for (int i = 0; route_at(i); i++)
        if (find(kind, route_at(i)->name) == route_at(i) && index-- == 0)
            return route_at(i)->name;
    return nullptr;
}

const char *orthon_route_name(orthon_operation operation, int index)
{
    operation = whole_operation(operation);
    if (poses_task(operation))
        return nth_name(task_kind(operation), index);
    return (unsigned)operation > ORTHON_QR_R ? nullptr : nth_name(decomposition_of(operation), index);
}

orthon_status route_check_name(decomposition kind, const char *name)
{
    if (find(kind, name))
        return ORTHON_OK;
    char known[384] = "";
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
                               : (requirement){nullptr, nullptr};
    const char *name = route_of_environment();
    for (int i = 0; name && !required->name && route_at(i); i++)
        if (route_serves(route_at(i), p) && strcmp(route_at(i)->name, name) == 0)
            *required = (requirement){name, "ORTHON_ROUTE forces it."};
    return ORTHON_OK;
}

static queue with_parameters(queue q, const route *r)
{
    q.parameters = r->parameters | (q.parameters & WITHOUT_HALVES);
    return q;
}

const char *route_refusal(const route *r, const queue *q, const problem *p)
{
    const queue own = with_parameters(*q, r);
    return r->refusal(&own, p);
}

size_t route_bytes(const route *r, const queue *q, const problem *p)
{
    if (p->a.batch == 0)
        return 0;
    const queue own = with_parameters(*q, r);
    return is_partial(p) ? partial_bytes(r, &own, p) : r->workspace ? r->workspace(&own, p) : 0;
}

orthon_status route_run(const route *r, const queue *q, const problem *p, arena scratch)
{
    const queue own = with_parameters(*q, r);
    return is_partial(p) ? run_partial(r, &own, p, scratch) : r->run(&own, p, &scratch);
}

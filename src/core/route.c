#include "core/route.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/preference.h"
#include "core/signature.h"
#include "core/status.h"

/* Rows for host and for device arrays may share a name. */
static const route *const table[] = {
#if HAS_GPU
    &thread_route,        &ql_route,          &golub_kahan_route,      &divide_route,
    &cyclic_route,        &householder_route, &packed_route,           &tridiag_route,
    &blocked_route,       &gram_route,        &bidiag_route,           &cores_through_host_route,
    &through_host_route,  &jacobi_route,      &thread_system_route,    &shared_route,
    &panels_route,        &composed_route,    &waiting_composed_route,
#endif
    &lanes_route,         &cores_route,       &lapack_route,           &host_jacobi_route,
    &host_composed_route,
};

static bool computes(const route *r, decomposition kind)
{
    return r->decompositions >> kind & 1U;
}

static bool serves(const route *r, const problem *p)
{
    return computes(r, p->kind) && r->arrays == (p->a.device == ORTHON_HOST ? ON_HOST : ON_GPU);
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
    if (poses_task(operation))
        return nth_name(task_kind(operation), index);
    return (unsigned)operation > ORTHON_QR_R ? NULL : nth_name(decomposition_of(operation), index);
}

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

static orthon_status fail_unknown(decomposition kind, const char *name)
{
    char known[256] = "";
    for (int i = 0; nth_name(kind, i); i++)
        append(known, sizeof known, "%s%s", i ? ", " : "", nth_name(kind, i));
    return FAIL(ORTHON_BAD_ROUTE, "route \"%.64s\" is unknown: this operation has %s", name, known);
}

/* A call that forces no route gets the first for which this is NULL. */
static const char *objection(const route *r, const queue *q, const problem *p)
{
    const char *refusal = r->refusal(q, p);
    return refusal || is_preferred(r->name, p) ? refusal : "it is slower at this size and batch";
}

static bool needs_jacobi(const orthon_context *context, const problem *p)
{
    return context->accuracy == ORTHON_ACCURACY_RELATIVE && computes(&host_jacobi_route, p->kind);
}

orthon_status route_required(const orthon_context *context, const problem *p, const char **name)
{
    *name = needs_jacobi(context, p) ? host_jacobi_route.name : context->route;
    if (context->route && strcmp(context->route, *name) != 0)
        return FAIL(ORTHON_BAD_ROUTE, "route \"%.64s\" does not give relative accuracy: only \"%s\" does",
                    context->route, *name);
    return ORTHON_OK;
}

orthon_status route_choose(const queue *q, const problem *p, const char *forced, const route **chosen)
{
    const char *refusal = p->a.device == ORTHON_HOST ? "it needs arrays on a GPU" : "it needs host arrays";
    for (int i = 0; i < COUNT(table); i++) {
        if (!serves(table[i], p) || (forced && strcmp(table[i]->name, forced) != 0))
            continue;
        *chosen = table[i];
        refusal = forced ? table[i]->refusal(q, p) : objection(table[i], q, p);
        if (!refusal)
            return ORTHON_OK;
    }
    if (!forced)
        return FAIL(ORTHON_TOO_LARGE, "no route can take a: %s", refusal);
    if (!find(p->kind, forced))
        return fail_unknown(p->kind, forced);
    return FAIL(ORTHON_BAD_ROUTE, "route \"%s\" cannot take a: %s", forced, refusal);
}

void route_explain(const queue *q, const problem *p, const route *chosen, const orthon_context *context,
                   char *text, size_t size)
{
    snprintf(text, size, "%s.", chosen->method);
    if (context->route || needs_jacobi(context, p)) {
        append(text, size,
               context->route ? " The route was forced." : " It is the route for relative accuracy.");
        return;
    }
    append(text, size, " It is the first route for %s arrays that suits this input.",
           chosen->arrays == ON_HOST ? "host" : "GPU");
    for (int i = 0; i < COUNT(table) && table[i] != chosen; i++)
        if (serves(table[i], p))
            append(text, size, " Not %s: %s.", table[i]->name, objection(table[i], q, p));
}

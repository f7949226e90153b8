/* Routes: the ways to solve a problem, and the choice among them. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"

typedef enum { ON_HOST, ON_GPU } residence;

typedef struct {
    const char *name;
    const char *method;
    unsigned decompositions; /* bit `kind` is set for each that it computes */
    residence arrays;
    bool waits; /* for the GPU */

    /* Why it cannot solve the problem, or NULL if it can. Only correctness counts here, never speed. */
    const char *(*refusal)(const queue *q, const problem *p);
    /* The bytes that `run` takes from its arena. NULL for none. */
    size_t (*workspace)(const queue *q, const problem *p);
    orthon_status (*run)(const queue *q, const problem *p, arena *scratch);
} route;

extern const route thread_route, divide_route, ql_route, golub_kahan_route, householder_route, packed_route,
    tridiag_route, blocked_route, gram_route, bidiag_route, cores_through_host_route, through_host_route,
    lanes_route, cores_route, lapack_route;
extern const route cyclic_route, jacobi_route, host_jacobi_route;
extern const route thread_system_route, shared_route, panels_route, composed_route, waiting_composed_route,
    host_composed_route;

/* The name of the route that the context forces, or that its accuracy needs, or NULL for any. */
orthon_status route_required(const orthon_context *context, const problem *p, const char **name);

/* The route called `forced`, or with NULL the preferred one, among those that take the problem. */
orthon_status route_choose(const queue *q, const problem *p, const char *forced, const route **chosen);

/* Says in words what `chosen` does and why the problem got it. */
void route_explain(const queue *q, const problem *p, const route *chosen, const orthon_context *context,
                   char *text, size_t size);

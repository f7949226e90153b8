/* Routes: the ways to solve a problem. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"

typedef enum { ON_HOST, ON_GPU } residence;

typedef struct {
    const char *name;
    const char *method;
    unsigned decompositions; /* bit `kind` is set for each that it computes */
    residence arrays;
    bool waits;          /* for the GPU */
    bool uses_float64;   /* on single precision too */
    int narrows_from;    /* the min(m, n) from which it takes fewer vectors than values (partial.h), or 0 */
    unsigned parameters; /* not 0 for a variant of another route */

    /* Why it cannot solve the problem, or null if it can. Only correctness counts here, never speed. */
    const char *(*refusal)(const queue *q, const problem *p);
    /* The bytes that `run` takes from its arena. null for none. */
    size_t (*workspace)(const queue *q, const problem *p);
    orthon_status (*run)(const queue *q, const problem *p, arena *scratch);
    /* For a route on the CPU: how its time goes with the batch and the threads, in a unit of its own. That
     * has steps, which interpolation would miss. */
    double (*turns)(const problem *p, int threads);
    /* Only for a route that is made of others, and so is not timed itself: its time, or infinity if it is
     * sure to be over that of its `rival`. */
    double (*predict)(const queue *q, const problem *p, double rival);
} route;

extern const route thread_route, divide_route, ql_route, golub_kahan_route, householder_route, packed_route,
    tridiag_route, blocked_route, gram_route, bidiag_route, cores_through_host_route, through_host_route,
    lanes_route, cores_route, lapack_route;
extern const route band_route, cyclic_route, jacobi_route, host_jacobi_route;
extern const route thread_system_route, team_route, shared_route, panels_route, composed_route,
    waiting_composed_route, host_composed_route;
extern const route rows_route, staged_route, combined_route;

enum { MAX_ROUTES = 48 };

/* A row of the route table, or null past the last. */
const route *route_at(int index);

/* Whether it is for such a decomposition and such arrays. */
bool route_serves(const route *r, const problem *p);

/* Whether the tuning table of such a device has its times. */
bool is_timed(const route *r, int64_t device);

/* Fails, with the names that there are, unless the decomposition has a route of this one. */
orthon_status route_check_name(decomposition kind, const char *name);

/* A route that the context, its accuracy or the environment asks for, and a sentence that says which does. */
typedef struct {
    const char *name, *why; /* null if the choice is free */
} requirement;

orthon_status route_required(const orthon_context *context, const problem *p, requirement *required);

/* For a part of another route's problem: as choose_timed (choice.h), but host arrays stay on the CPU. */
orthon_status route_choose(const queue *q, const problem *p, const char *forced, const route **chosen);

/* The route's own functions, with its parameters, and for a part of a spectrum too. */
const char *route_refusal(const route *r, const queue *q, const problem *p);
size_t route_bytes(const route *r, const queue *q, const problem *p);
orthon_status route_run(const route *r, const queue *q, const problem *p, arena scratch);

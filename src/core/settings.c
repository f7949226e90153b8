#include "core/settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/pool.h"
#include "core/route.h"
#include "core/status.h"

static atomic_int process_thread_cap, process_placement;

static struct {
    int placement; /* negative if the variable is malformed */
    char route[65];
    bool has_such_route;
} environment;

static void read_environment(void)
{
    static const char *const names[] = {"", [ORTHON_BY_TABLE] = "table", [ORTHON_CPU_ONLY] = "cpu",
                                        [ORTHON_DYNAMIC] = "dynamic"};
    const char *placement = getenv("ORTHON_PLACEMENT");
    environment.placement = placement ? COUNT(names) - 1 : 0;
    while (placement && environment.placement >= 0 && strcmp(placement, names[environment.placement]) != 0)
        environment.placement--;

    const char *name = getenv("ORTHON_ROUTE");
    snprintf(environment.route, sizeof environment.route, "%s", name ? name : "");
    for (int i = 0; route_at(i); i++)
        environment.has_such_route |= strcmp(route_at(i)->name, environment.route) == 0;
}

orthon_status apply_settings(const orthon_context *context, queue *q)
{
    static pthread_once_t is_read = PTHREAD_ONCE_INIT;
    pthread_once(&is_read, read_environment);
    if (environment.placement < 0)
        return FAIL(ORTHON_BAD_ARGUMENT, "ORTHON_PLACEMENT must be table, cpu or dynamic");
    if (environment.route[0] && !environment.has_such_route)
        return FAIL(ORTHON_BAD_ROUTE, "ORTHON_ROUTE is \"%s\", which is no route", environment.route);

    const int of_process = process_placement;
    q->placement = context->placement ? context->placement
                                      : (orthon_placement)(of_process ? of_process : environment.placement);
    if ((unsigned)q->placement > ORTHON_DYNAMIC)
        return FAIL(ORTHON_BAD_ARGUMENT, "placement is not an orthon_placement: %d", (int)q->placement);
    q->thread_cap = context->threads ? context->threads : process_thread_cap;
    return q->thread_cap > 0 ? ORTHON_OK : pool_default_cap(&q->thread_cap);
}

const char *route_of_environment(void)
{
    return environment.route[0] ? environment.route : nullptr;
}

void orthon_set_threads(int threads)
{
    process_thread_cap = threads;
}

int orthon_threads(void)
{
    int cap = process_thread_cap;
    return cap > 0 || pool_default_cap(&cap) == ORTHON_OK ? pool_threads(cap) : 1;
}

orthon_placement orthon_set_placement(orthon_placement placement)
{
    return (orthon_placement)atomic_exchange(&process_placement, (int)placement);
}

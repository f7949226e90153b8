#include "core/choice.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/partial.h"
#include "core/pool.h"
#include "core/preference.h"
#include "core/status.h"
#include "core/view.h"
#include "tuning/source.h"

/* A call so short is not worth asking how many threads there are, or whether a GPU would help. */
constexpr double SHORT_FOR_THREADS = 1.5e-5;
constexpr double SHORT_FOR_GPU = 4e-5;

/* Times that are closer than this are noise, and some routes share kernels. The earlier route then wins. */
constexpr double TIE = 1.03;

/* What a route must gain to be worth taking host arrays to a GPU, or the CPU's cores as well. */
constexpr double WORTH_MOVING = 1.1;

/* Quickest first. Routes without a time follow in the order of the route table, and so those that wait come
 * last. */
typedef struct {
    int count;
    choice at[MAX_ROUTES];
} ranking;

static void insert(ranking *r, choice c)
{
    int place = r->count++;
    for (; place > 0 && r->at[place - 1].seconds > c.seconds; place--)
        r->at[place] = r->at[place - 1];
    r->at[place] = c;
}

static double predict(const tuning *t, const location *where, int index, const problem *p, int threads)
{
    const route *r = route_at(index);
    const bool is_double = real_type(p->a.type) == ORTHON_FLOAT64 || r->uses_float64;
    const double seconds =
        table_predict(t->times, (series){workload_of(p), (int)p->a.type, t->slots[index]}, where) *
        (double)(t->slowdown * (is_double ? t->float64_slowdown : 1));
    return r->turns && isfinite(seconds) ? seconds * table_turns_factor(t->times, p, threads, r->turns)
                                         : seconds;
}

static void rank_by_table(ranking *r, const tuning *t, const problem *p, int threads)
{
    const bool has_times = t && t->times;
    const location where = has_times ? table_locate(t->times, p, threads, t->crowding) : (location){};
    r->count = 0;
    for (int i = 0; route_at(i); i++) {
        choice c = {route_at(i), HUGE_VAL};
        if (!route_serves(c.by, p) || c.by->predict)
            continue;
        if (has_times)
            c.seconds = predict(t, &where, i, p, threads);
        insert(r, c);
    }
}

static const tuning *tuning_of(const queue *q, const problem *p)
{
    return workload_of(p) >= 0 && !view_is_empty(&p->a) ? tuning_for(q->device) : nullptr;
}

/* Programs repeat their calls, and the shortest ones would notice the ranking. */
static const ranking *remembered_ranking(const queue *q, const problem *p, int threads)
{
    const int64_t key[] = {q->device, threads,      p->a.type,      p->a.batch,
                           p->a.rows, p->a.columns, p->left.columns};
    enum { SLOTS = 4 * (COMPOSITE + 1) }; /* so that the parts of one call keep theirs */
    static thread_local int64_t latest_keys[SLOTS][COUNT(key)];
    static thread_local ranking rankings[SLOTS];
    const int slot = 4 * (int)p->kind + 2 * p->wants_vectors + (threads > 1);
    if (rankings[slot].count == 0 || memcmp(key, latest_keys[slot], sizeof key) != 0) {
        rank_by_table(&rankings[slot], tuning_of(q, p), p, threads);
        memcpy(latest_keys[slot], key, sizeof key);
    }
    return &rankings[slot];
}

/* A copy, as the routes' refusals may rank their parts. */
static void rank(ranking *r, const queue *q, const problem *p)
{
    const ranking *known = remembered_ranking(q, p, 1);
    if (q->device == ORTHON_HOST && known->count > 0 && known->at[0].seconds > SHORT_FOR_THREADS &&
        isfinite(known->at[0].seconds))
        known = remembered_ranking(q, p, pool_threads(q->thread_cap));
    r->count = known->count;
    memcpy(r->at, known->at, (size_t)known->count * sizeof *r->at);
}

static bool is_earlier(const route *r, const route *than)
{
    int i = 0;
    while (route_at(i) != r && route_at(i) != than)
        i++;
    return route_at(i) == r;
}

static bool is_wanted(const route *r, const char *forced)
{
    return !forced || strcmp(r->name, forced) == 0;
}

orthon_status choose_timed(const queue *q, const problem *p, const char *forced, choice *chosen)
{
    problem whole;
    if (is_partial(p)) {
        whole = whole_problem(p);
        p = &whole;
    }
    const char *refusal = p->a.device == ORTHON_HOST ? "it needs arrays on a GPU" : "it needs host arrays";
    ranking r;
    rank(&r, q, p);
    *chosen = (choice){nullptr, HUGE_VAL};
    double limit = HUGE_VAL;
    for (int i = 0; i < r.count && (!chosen->by || (!forced && r.at[i].seconds < limit)); i++) {
        const route *by = r.at[i].by;
        if (!is_wanted(by, forced) || (!forced && !is_preferred(by, p)) ||
            (chosen->by && !is_earlier(by, chosen->by)))
            continue;
        refusal = route_refusal(by, q, p);
        if (!refusal) {
            *chosen = r.at[i];
            limit = fmin(limit, TIE * chosen->seconds);
        }
    }

    /* The routes that are made of others must beat the best of those. */
    const bool may_gain =
        q->placement != ORTHON_CPU_ONLY && chosen->seconds > SHORT_FOR_GPU && isfinite(chosen->seconds);
    const bool is_settled = forced ? chosen->by != nullptr : !may_gain;
    for (int i = 0; !is_settled && route_at(i); i++) {
        const route *made = route_at(i);
        if (!made->predict || !route_serves(made, p) || !is_wanted(made, forced))
            continue;
        const double rival = chosen->seconds / WORTH_MOVING;
        const double seconds = made->predict(q, p, rival);
        if (!forced && !(seconds < rival))
            continue;
        refusal = route_refusal(made, q, p);
        if (!refusal)
            *chosen = (choice){made, seconds};
    }
    if (chosen->by)
        return ORTHON_OK;
    if (!forced)
        return FAIL(ORTHON_TOO_LARGE, "no route can take a: %s", refusal);
    TRY(route_check_name(p->kind, forced));
    return FAIL(ORTHON_BAD_ROUTE, "route \"%s\" cannot take a: %s", forced, refusal);
}

orthon_status route_choose(const queue *q, const problem *p, const char *forced, const route **chosen)
{
    queue in_place = *q;
    in_place.placement = ORTHON_CPU_ONLY;
    choice c;
    TRY(choose_timed(&in_place, p, forced, &c));
    *chosen = c.by;
    return ORTHON_OK;
}

double quickest_seconds(const queue *q, const problem *p)
{
    choice c;
    return choose_timed(q, p, nullptr, &c) == ORTHON_OK ? c.seconds : HUGE_VAL;
}

double least_gpu_seconds(const problem *p)
{
    ranking r;
    rank_by_table(&r, tuning_for_any_gpu(), p, 1);
    return r.count > 0 ? r.at[0].seconds : HUGE_VAL;
}

static double known_or_zero(double seconds)
{
    return isfinite(seconds) ? seconds : 0;
}

void explain_choice(const queue *q, const problem *p, choice chosen, const char *why_forced,
                    orthon_plan *plan)
{
    ranking r;
    rank(&r, q, p);
    for (int i = 0; chosen.by->predict && route_at(i); i++) /* otherwise this might start CUDA */
        if (route_at(i)->predict && route_serves(route_at(i), p))
            insert(&r, (choice){route_at(i), route_at(i)->predict(q, p, HUGE_VAL)});

    const tuning *t = tuning_of(q, p);
    snprintf(plan->origin, sizeof plan->origin, "%s", t ? t->origin : "No table has such calls.");
    plan->seconds = known_or_zero(chosen.seconds);
    plan->runner_count = 0;
    snprintf(plan->reason, sizeof plan->reason, "%s. %s", chosen.by->method,
             why_forced                 ? why_forced
             : isfinite(chosen.seconds) ? "It is predicted to be the quickest."
                                        : "It is the first route that suits this input.");
    for (int i = 0; i < r.count; i++) {
        const route *other = r.at[i].by;
        const char *refusal = other == chosen.by ? nullptr : route_refusal(other, q, p);
        if (refusal && !why_forced)
            append_text(plan->reason, sizeof plan->reason, " Not %s: %s.", other->name, refusal);
        if (!refusal && other != chosen.by && plan->runner_count < COUNT(plan->runners_up))
            plan->runners_up[plan->runner_count++] =
                (orthon_runner_up){other->name, known_or_zero(r.at[i].seconds)};
    }
}

/* The thread pool: its caps, callers at once, and fork. */
#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/quota.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"

static int pool_size(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *task = nullptr; tasks && (task = readdir(tasks));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
        FILE *name = task->d_name[0] == '.' ? nullptr : fopen(text, "r");
        if (name) {
            count += fgets(text, sizeof text, name) && strcmp(text, "orthon\n") == 0;
            fclose(name);
        }
    }
    if (tasks)
        closedir(tasks);
    return count;
}

static int cores(void)
{
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask);
}

static int default_threads(void)
{
    const int quota = quota_in_cores("");
    return quota > 0 ? MIN(quota, cores()) : cores();
}

static const char *route;

static call solved(int64_t batch, int64_t n, int threads)
{
    const call c = call_new((call_shape){ORTHON_EIGH, ORTHON_FLOAT64, ORTHON_HOST, batch, n, n, ROW_MAJOR,
                                         ROW_MAJOR, ORTHON_LOWER});
    generator g = {1};
    call_fill(&c, GAUSSIAN, &g);
    check(call_run(&c, &(orthon_context){.route = route, .threads = threads}) == ORTHON_OK, "%s",
          orthon_message());
    return c;
}

static int pool_size_after(int64_t batch, int64_t n, int threads)
{
    call c = solved(batch, n, threads);
    call_free(&c);
    return pool_size();
}

static bool same_bits(const call *expected, int threads)
{
    call c = solved(expected->shape.batch, expected->shape.n, threads);
    bool is_same = true;
    for (int64_t index = 0; index < c.shape.batch; index++)
        is_same &= call_same_bits(&c, expected, index);
    call_free(&c);
    return is_same;
}

static bool holds_in_child(bool (*test)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!test());
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static bool tiny_call_starts_no_thread(void)
{
    return pool_size_after(10, 3, 0) == 0;
}

static bool batch_takes_every_core(void)
{
    return pool_size_after(512, 24, 0) == MIN(default_threads(), 64) - 1;
}

static bool context_caps(void)
{
    return pool_size_after(512, 24, 1) == 0;
}

static bool environment_caps(void)
{
    setenv("ORTHON_NUM_THREADS", "1", 1);
    return pool_size_after(512, 24, 0) == 0 && pool_size_after(512, 24, 2) == MIN(cores(), 2) - 1;
}

static bool malformed_environment_is_refused(void)
{
    setenv("ORTHON_NUM_THREADS", "four", 1);
    orthon_plan plan;
    const orthon_view a = orthon_row_major(nullptr, ORTHON_FLOAT32, ORTHON_HOST, 1, 2, 2);
    return orthon_explain(nullptr, ORTHON_EIGH, &a, &plan) == ORTHON_BAD_ARGUMENT &&
           strstr(orthon_message(), "ORTHON_NUM_THREADS");
}

static bool affinity_caps(void)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    return sched_setaffinity(0, sizeof mask, &mask) == 0 && pool_size_after(512, 24, 8) == 0;
}

static bool helpers_round_as_the_caller_does(void)
{
    pool_size_after(512, 24, 0);
    fesetround(FE_UPWARD);
    call alone = solved(512, 24, 1);
    return same_bits(&alone, 0);
}

/* A batch for the pool, and a matrix for a crew or LAPACK's own threads. */
static call batch, lone;
static atomic_bool may_stop;

static bool both_repeat(void)
{
    return same_bits(&batch, 0) && same_bits(&lone, 0);
}

static void *keep_calling(void *unused)
{
    do
        CHECK(both_repeat());
    while (!may_stop);
    return unused;
}

static void test_callers_and_forks(void)
{
    enum { CALLERS = 6, FORKS = 4 };
    may_stop = false;
    batch = solved(64, 20, 1);
    lone = solved(1, 260, 0);
    const factors f = factors_of(&lone, 0);
    CHECK(residual(f) <= gate_bound(260, 260));
    factors_free(f);

    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        pthread_create(&callers[i], nullptr, keep_calling, nullptr);
    for (int i = 0; i < FORKS; i++)
        CHECK(holds_in_child(both_repeat));
    may_stop = true;
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], nullptr);
    CHECK(holds_in_child(batch_takes_every_core));
    call_free(&batch);
    call_free(&lone);
}

static bool lone_matrix_takes_a_crew(void)
{
    return (pool_size_after(1, 260, 0) > 0) == (default_threads() > 1);
}

static bool lanes_repeat_on_any_threads(void)
{
    route = "lanes";
    call alone = solved(509, 24, 1);
    return same_bits(&alone, 0);
}

static void test_caps(void)
{
    CHECK(holds_in_child(tiny_call_starts_no_thread));
    CHECK(holds_in_child(batch_takes_every_core));
    CHECK(holds_in_child(context_caps));
    CHECK(holds_in_child(environment_caps));
    CHECK(holds_in_child(malformed_environment_is_refused));
    CHECK(holds_in_child(affinity_caps));
    CHECK(holds_in_child(helpers_round_as_the_caller_does));
}

int main(void)
{
    unsetenv("ORTHON_NUM_THREADS");

    /* The children inherit the environment as the first call read it, so they come before any. */
    static const char *const routes[] = {"lapack", "cores"};
    for (int i = 0; i < COUNT(routes); i++) {
        route = routes[i];
        test_caps();
    }
    CHECK(holds_in_child(lone_matrix_takes_a_crew));
    CHECK(holds_in_child(lanes_repeat_on_any_threads));
    for (int i = 0; i < COUNT(routes); i++) {
        route = routes[i];
        test_callers_and_forks();
    }
    return check_summary();
}

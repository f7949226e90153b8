/* Host arrays on emulated GPUs: when they go there, how they are shared, and what happens when that fails. */
#include <stdlib.h>
#include <string.h>

#include "emulator/emulator.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"
#include "unit/tables.h"

enum { BATCH = 600 };

static void pose_as(double cpu_nanoseconds, double gpu_nanoseconds)
{
    install_table(made_up_table(ORTHON_HOST, "lanes", cpu_nanoseconds), ORTHON_HOST);
    install_table(made_up_table(ORTHON_CUDA(0), "thread", gpu_nanoseconds), ORTHON_CUDA(0));
    emulator.questions = 0;
}

static call new_call(int64_t batch)
{
    generator random = {5};
    const call c = call_new((call_shape){ORTHON_SVD_THIN, ORTHON_FLOAT32, ORTHON_HOST, batch, 4, 3, SLICED,
                                         REVERSED, ORTHON_LOWER});
    call_fill(&c, GAUSSIAN, &random);
    return c;
}

static bool gets_route(const call *c, orthon_context context, const char *name)
{
    orthon_plan plan = {.route = ""};
    orthon_explain(&context, c->shape.operation, &c->a.view, &plan);
    return check(strcmp(plan.route, name) == 0, "the route is %s, not %s", plan.route, name);
}

static bool is_solved(const call *c, int64_t count)
{
    bool is_right = array_has_guard_bands(&c->left);
    for (int64_t i = 0; i < count; i++) {
        const factors f = factors_of(c, i);
        is_right = is_right && call_info(c, i) == ORTHON_INFO_OK && residual(f) <= gate_bound(4, 3) &&
                   orthogonality(f) <= gate_bound(4, 3);
        factors_free(f);
    }
    return is_right;
}

static void check_solves(orthon_context context)
{
    call c = new_call(BATCH);
    check(call_run(&c, &context) == ORTHON_OK, "%s", orthon_message());
    CHECK(is_solved(&c, BATCH) && emulator.allocations == 0);
    call_free(&c);
}

static void test_cpu_serves_best(void)
{
    pose_as(80, 1); /* quicker than copying to the built-in table's GPU */
    check_solves((orthon_context){});
    CHECK(emulator.questions == 0);
}

static void test_staged(void)
{
    call c = new_call(BATCH);
    pose_as(1e5, 100);
    check_solves((orthon_context){.placement = ORTHON_CPU_ONLY});
    orthon_set_placement(ORTHON_CPU_ONLY);
    CHECK(call_run(&c, &(orthon_context){.route = "staged"}) == ORTHON_BAD_ROUTE &&
          strstr(orthon_message(), "CPU only"));
    gets_route(&c, (orthon_context){.threads = 1}, "lanes");
    CHECK(emulator.questions == 0);
    gets_route(&c, (orthon_context){.placement = ORTHON_BY_TABLE}, "staged");
    CHECK(orthon_set_placement(ORTHON_DEFAULT_PLACEMENT) == ORTHON_CPU_ONLY);

    check_solves((orthon_context){});
    CHECK(emulator.ports_opened[0] > 0 && emulator.largest_allocation <= 32768); /* the batch has 75 KiB */
    call_free(&c);
}

static void test_lost_gpu(void)
{
    call c = new_call(BATCH);
    pose_as(1e5, 100);
    emulator.launches_until_failure = 2;
    check_solves((orthon_context){});
    CHECK(emulator.launches_until_failure < 0);
    emulator.is_full = true;
    check_solves((orthon_context){});
    CHECK(call_run(&c, &(orthon_context){.route = "staged"}) == ORTHON_OUT_OF_MEMORY &&
          strstr(orthon_message(), "on the GPU"));

    /* A workspace that was sized while there was a GPU. */
    orthon_plan plan;
    CHECK(orthon_explain(nullptr, c.shape.operation, &c.a.view, &plan) == ORTHON_OK &&
          plan.workspace_bytes > 0);
    void *memory = malloc(MAX(plan.workspace_bytes, 1));
    check_solves((orthon_context){.workspace = memory, .workspace_bytes = plan.workspace_bytes});
    emulator.gpu_count = 0;
    check_solves((orthon_context){.workspace = memory, .workspace_bytes = plan.workspace_bytes});
    free(memory);
    gets_route(&c, (orthon_context){.threads = 1}, "lanes");
    check_solves((orthon_context){});
    call_free(&c);
}

/* The CPU is a third as fast, so it takes the last quarter. */
static void test_combined(void)
{
    call calls[] = {new_call(BATCH), new_call(BATCH), new_call(BATCH)};
    const orthon_context contexts[] = {{.threads = 2}, {.route = "staged"}, {.route = "lanes"}};
    pose_as(3e4, 1e4);
    gets_route(&calls[0], contexts[0], "combined");
    for (int i = 0; i < COUNT(calls); i++)
        CHECK(call_run(&calls[i], &contexts[i]) == ORTHON_OK);
    for (int64_t i = 0; i < BATCH; i++)
        if (i < BATCH * 7 / 10 || i > BATCH * 8 / 10)
            CHECK(call_same_bits(&calls[0], &calls[i < BATCH * 3 / 4 ? 1 : 2], i));
    CHECK(is_solved(&calls[0], BATCH));
    for (int threads = 1; threads <= 16; threads *= 4)
        check_solves((orthon_context){.route = "combined", .threads = threads, .placement = ORTHON_DYNAMIC});
    for (int i = 0; i < COUNT(calls); i++)
        call_free(&calls[i]);
}

static void test_several_gpus(void)
{
    emulator.gpu_count = 3;
    pose_as(1e7, 1e5);
    call few = new_call(10);
    CHECK(call_run(&few, nullptr) == ORTHON_OK && emulator.ports_opened[0] > 0 &&
          emulator.ports_opened[1] == 0);
    check_solves((orthon_context){});
    CHECK(emulator.ports_opened[1] > 0 && emulator.ports_opened[2] > 0);
    check_solves((orthon_context){.route = "combined"});
    check_solves((orthon_context){.route = "combined", .placement = ORTHON_DYNAMIC});
    call_free(&few);
}

typedef struct {
    int64_t done, reports, cancels_from;
} listener;

static int listen(void *user, int64_t done, int64_t total)
{
    listener *l = user;
    CHECK(done > l->done && done <= total && total == BATCH);
    l->done = done;
    l->reports++;
    return done >= l->cancels_from;
}

static void test_progress(void)
{
    pose_as(2.55e6, 1e9); /* two seconds */
    listener patient = {.cancels_from = BATCH + 1};
    check_solves((orthon_context){.threads = 1, .progress = {listen, &patient}});
    CHECK(patient.done == BATCH && patient.reports == 10);

    call c = new_call(BATCH);
    listener hasty = {.cancels_from = 100};
    CHECK(call_run(&c, &(orthon_context){.threads = 1, .progress = {listen, &hasty}}) == ORTHON_CANCELLED);
    CHECK(hasty.done == 120 && is_solved(&c, hasty.done) && !array_is_exactly_written(&c.left));
    call_free(&c);
}

/* With fewer matrices than threads. Cancelling at the very end counts too. */
static int cancel_at_the_end(void *reports, int64_t done, int64_t total)
{
    ++*(int *)reports;
    return done == total;
}

static void test_few_long_matrices(void)
{
    pose_as(1e11, 1e13);
    call c = new_call(7);
    int reports = 0;
    CHECK(call_run(&c, &(orthon_context){.progress = {cancel_at_the_end, &reports}}) == ORTHON_CANCELLED);
    CHECK(reports == 3 && is_solved(&c, 7));
    call_free(&c);
}

int main(void)
{
    static void (*const tests[])(void) = {test_cpu_serves_best,  test_staged,       test_lost_gpu,
                                          test_combined,         test_several_gpus, test_progress,
                                          test_few_long_matrices};
    for (int i = 0; i < COUNT(tests); i++)
        in_fresh_process(tests[i]);
    return check_summary();
}

/* Tuning tables: their text, their predictions, which one serves, and the tuner. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/emulator.h"
#include "support/check.h"
#include "tuning/text.h"
#include "tuning/trial.h"
#include "unit/tables.h"

/* Users keep files of this format, so every later release must read this text. */
static const char format_1[] = "orthon-tuning 1\n"
                               "device Some-CPU\n"
                               "multiprocessors 1\n"
                               "gigabytes-a-second 1\n"
                               "float64-cost 1\n"
                               "vector-bits 256\n"
                               "link 1 1 1\n"
                               "stamp 0.1.0 lanes cores\n"
                               "threads 1 4\n"
                               "stretches 0 2\n"
                               "sizes 4 16\n"
                               "batches 1 16 256\n"
                               "# a comment\n"
                               "svd float64 cores\n"
                               " 1 0 4 1000 4000\n"
                               " 1 0 16 9000\n"
                               " 4 0 4 1000 1000 16000\n"
                               "end\n";

static tuning_table *parse(const char *text, complaint *fault)
{
    return table_parse(text, strlen(text), fault);
}

static double nanoseconds_of(const tuning_table *t, orthon_operation operation, int threads, int64_t batch,
                             int64_t m, int64_t n)
{
    const orthon_view a = orthon_row_major(nullptr, ORTHON_FLOAT64, ORTHON_HOST, batch, m, n);
    const problem p = problem_for(operation, &a);
    const location where = table_locate(t, &p, threads, 1);
    return 1e9 * table_predict(t, (series){workload_of(&p), ORTHON_FLOAT64, table_route(t, "cores")}, &where);
}

static void test_predictions(void)
{
    static const struct {
        int threads, batch, m, n;
        double expected;
    } cases[] = {
        {1, 16, 4, 4, 4000},        /* measured */
        {1, 4, 4, 4, 2000},         /* between batches, */
        {1, 1, 8, 8, 3000},         /* sizes */
        {2, 16, 4, 4, 2000},        /* and threads */
        {1, 1024, 4, 4, 4000 * 64}, /* beyond them */
        {1, 2, 32, 32, 9000 * 2 * 8}, {1, 1, 64, 4, 1000 * 16},
        {64, 4096, 4, 4, 16000},      {1, 1, 2, 2, 1000}, /* below */
    };
    complaint fault;
    tuning_table *t = parse(format_1, &fault);
    if (!check(t != nullptr, "format 1 is refused: %s", fault.text))
        return;
    table_complete(t);
    for (int i = 0; i < COUNT(cases); i++) {
        const double time =
            nanoseconds_of(t, ORTHON_SVD_THIN, cases[i].threads, cases[i].batch, cases[i].m, cases[i].n);
        check(fabs(time / cases[i].expected - 1) < 1e-4, "prediction %d is %g, not %g", i, time,
              cases[i].expected);
    }
    CHECK(isinf(nanoseconds_of(t, ORTHON_SVDVALS, 1, 1, 4, 4)));
    table_free(t);
}

/* The text of format_1, with `old` replaced. */
static const char *edited(const char *old, const char *new)
{
    static char text[2 * sizeof format_1];
    const char *at = strstr(format_1, old);
    snprintf(text, sizeof text, "%.*s%s%s", (int)(at - format_1), format_1, new, at + strlen(old));
    return text;
}

static void test_text(void)
{
    static const char *const edits[][3] = {
        {"orthon-tuning", "\xEF\xBB\xBF\n\northon-tuning", nullptr},
        {"4000\n", "\t4000 # measured\r\n", nullptr},
        {"end\n", "end", nullptr},
        {"tuning 1", "tuning 2", "line 1: the format 2 is that of a later release"},
        {"sizes 4 16", "sizes 16 4", "line 11: expected a whole number from 17"},
        {"svd ", "svds ", "line 14: \"svds\" is no operation"},
        {"64 cores", "64 gram", "line 14: \"gram\" is not a route of the stamp"},
        {"9000", "9,000", "line 16: expected a whole number"},
        {"9000", "0", "line 16: expected a whole number"},
        {"0 16 9000", "0 4 9000", "line 16: an earlier line has these times too"},
        {"0 16 9000", "0 17 9000", "line 16: 17 is not among the sizes"},
        {"16000", "16000 1", "line 17: \"1\" is one word too many"},
        {"000\nend\n", "", "line 17: the table stops before its line \"end\""},
    };
    for (int i = 0; i < COUNT(edits); i++) {
        complaint fault;
        tuning_table *t = parse(edited(edits[i][0], edits[i][1]), &fault);
        check(edits[i][2] ? !t && strstr(fault.text, edits[i][2]) : t != nullptr, "edit %d gives \"%s\"", i,
              fault.text);
        table_free(t);
    }
}

static void test_random_damage(void)
{
    static const char characters[] = "0123456789 -\n#e\0\xFF";
    uint64_t random = 3;
    for (int round = 0; round < 5000; round++) {
        char text[sizeof format_1];
        memcpy(text, format_1, sizeof text);
        for (int i = 0; i <= round % 3; i++)
            text[(int)(next_random(&random) * sizeof text)] =
                characters[(int)(next_random(&random) * sizeof characters)];
        complaint fault;
        tuning_table *t = table_parse(
            text, round % 16 ? sizeof text - 1 : (size_t)(next_random(&random) * sizeof text), &fault);
        if (t)
            table_complete(t);
        CHECK(t ? nanoseconds_of(t, ORTHON_SVD_THIN, 3, 100, 20, 7) > 0
                : strncmp(fault.text, "line ", 5) == 0);
        table_free(t);
    }
}

static orthon_plan plan_for(orthon_operation operation, int64_t type, int64_t device, int64_t batch,
                            int64_t n, const char *name)
{
    orthon_plan plan = {.route = ""};
    const orthon_view a = orthon_row_major(nullptr, type, device, batch, n, n);
    CHECK(orthon_explain(&(orthon_context){.route = name, .threads = 1}, operation, &a, &plan) == ORTHON_OK);
    return plan;
}

static orthon_plan small_plan(void)
{
    return plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 160, 4, nullptr);
}

static void test_built_in_tables(void)
{
    const orthon_plan plan = small_plan();
    CHECK(strcmp(plan.route, "lanes") == 0 && plan.seconds > 0 && !strstr(plan.origin, "not used"));
    CHECK(plan.runner_count >= 2 && plan.seconds < plan.runners_up[0].seconds &&
          plan.runners_up[0].seconds <= plan.runners_up[1].seconds);
    CHECK(strcmp(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 1, 60, nullptr).route, "cores") == 0);
    for (int i = 0; i < WORKLOAD_COUNT * TYPE_COUNT * 2; i++)
        CHECK(plan_for(workloads[i / 8].operation, i / 2 % TYPE_COUNT, i % 2, 7, 300, nullptr).seconds > 0);
}

/* The built-in table's GPU with a quarter of the multiprocessors, and with slow double precision. */
static void test_estimate(void)
{
    const tuning *known = tuning_for_any_gpu();
    memcpy(emulator.traits, known->times->device.traits, sizeof emulator.traits);
    emulator.gpu_count = 2;
    const orthon_plan single = plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_CUDA(0), 4096, 16, "divide");
    const orthon_plan gram = plan_for(ORTHON_SVD_THIN, ORTHON_FLOAT32, ORTHON_CUDA(0), 4096, 64, "gram");
    CHECK(strstr(single.origin, "Estimated for emulator") != nullptr);
    emulator.traits[MULTIPROCESSORS] /= 4;
    emulator.traits[BANDWIDTH] /= 4;
    emulator.traits[FLOAT64_COST] *= 31;
    CHECK(fabs(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_CUDA(1), 1024, 16, "divide").seconds /
                   single.seconds -
               1) < 0.01);
    CHECK(fabs(plan_for(ORTHON_SVD_THIN, ORTHON_FLOAT32, ORTHON_CUDA(1), 1024, 64, "gram").seconds /
                   gram.seconds -
               16) < 0.2);
    CHECK(strcmp(plan_for(ORTHON_SVD_THIN, ORTHON_FLOAT32, ORTHON_CUDA(1), 1024, 64, nullptr).route,
                 "gram") != 0);
}

static void test_user_table(void)
{
    const char *path = install_table(made_up_table(ORTHON_HOST, "lapack", 100), ORTHON_HOST);
    const orthon_plan plan = small_plan();
    CHECK(strcmp(plan.route, "lapack") == 0 && fabs(plan.seconds / 1.6e-5 - 1) < 1e-4 &&
          strstr(plan.origin, path));
    CHECK(fabs(plan.runners_up[0].seconds / 3.2e-5 - 1) < 1e-4);
}

/* A vector takes as long with one matrix as with all. */
static void test_steps(void)
{
    install_table(made_up_table(ORTHON_HOST, "lanes", 100), ORTHON_HOST);
    const double full = plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 32, 4, nullptr).seconds;
    CHECK(fabs(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 29, 4, nullptr).seconds / full - 1) < 1e-4);
    CHECK(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 33, 4, nullptr).seconds > 1.1 * full);
    CHECK(strcmp(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 1, 4, nullptr).route, "cores") == 0);
}

/* A variant is chosen as any route is. */
static void test_variant(void)
{
    install_table(made_up_table(ORTHON_CUDA(0), "blocked:teams", 100), ORTHON_CUDA(0));
    const orthon_plan teams = plan_for(ORTHON_QR_R, ORTHON_FLOAT32, ORTHON_CUDA(0), 2, 70, nullptr);
    CHECK(strcmp(teams.route, "blocked:teams") == 0);
    CHECK(teams.workspace_bytes !=
          plan_for(ORTHON_QR_R, ORTHON_FLOAT32, ORTHON_CUDA(0), 2, 70, "blocked").workspace_bytes);
}

/* Each route is within 3% of the one before, but only the last two are of the quickest. */
static void test_ties(void)
{
    tuning_table *t = made_up_table(ORTHON_HOST, "", 100);
    for (series s = {0, ORTHON_FLOAT32, 0}; s.route < t->route_count; s.route++)
        table_set(t, s, (grid_point){}, 200 - 5 * s.route);
    install_table(t, ORTHON_HOST);
    CHECK(strcmp(small_plan().route, "lapack") == 0);
}

static void check_passed_over(const char *words)
{
    const orthon_plan plan = small_plan();
    check(strcmp(plan.route, "lanes") == 0 && strstr(plan.origin, words), "the origin is: %s", plan.origin);
}

static void test_stale_table(void)
{
    tuning_table *t = made_up_table(ORTHON_HOST, "lapack", 100);
    strcpy(t->routes[0], "gone");
    install_table(t, ORTHON_HOST);
    check_passed_over("it is stale");
}

static void test_damaged_table(void)
{
    tuning_table *t = made_up_table(ORTHON_HOST, "lapack", 100);
    t->link[1] = 0;
    install_table(t, ORTHON_HOST);
    check_passed_over("is not used: line 7: ");
}

static void test_route_of_environment(void)
{
    setenv("ORTHON_ROUTE", "jacobi", 1);
    CHECK(strcmp(small_plan().route, "jacobi") == 0 && strstr(small_plan().reason, "ORTHON_ROUTE"));
    CHECK(strcmp(plan_for(ORTHON_EIGH, ORTHON_FLOAT32, ORTHON_HOST, 100, 4, "cores").route, "cores") == 0);
    CHECK(strcmp(plan_for(ORTHON_QR_R, ORTHON_FLOAT32, ORTHON_HOST, 100, 4, nullptr).route, "lanes") == 0);
}

static void check_refused(const char *variable)
{
    const orthon_view a = orthon_row_major(nullptr, ORTHON_FLOAT32, ORTHON_HOST, 1, 2, 2);
    orthon_plan plan;
    setenv(variable, "quick", 1);
    CHECK(orthon_explain(nullptr, ORTHON_EIGH, &a, &plan) != ORTHON_OK && strstr(orthon_message(), variable));
}

static void test_unknown_route(void)
{
    check_refused("ORTHON_ROUTE");
}

static void test_unknown_placement(void)
{
    check_refused("ORTHON_PLACEMENT");
}

static int cancel_halfway(void *, int64_t done, int64_t total)
{
    return 2 * done > total;
}

static tuning_table *read_back(const char *path)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    complaint fault;
    if (!file)
        give_up("there is no %s", path);
    tuning_table *t = table_parse(text, fread(text, 1, sizeof text, file), &fault);
    fclose(file);
    if (!t)
        give_up("%s: %s", path, fault.text);
    return t;
}

static void test_tuner(void)
{
    orthon_tuning_report report;
    const char *path = install_table(made_up_table(ORTHON_HOST, "lapack", 100), ORTHON_HOST);
    CHECK(orthon_tune(&(orthon_context){.progress = {cancel_halfway, nullptr}}, ORTHON_HOST, false,
                      &report) == ORTHON_CANCELLED);
    tuning_table *t = read_back(path);
    CHECK(t->axes[SIZES].points[0] == 4096);
    table_free(t);

    for (int64_t device = ORTHON_HOST; device <= ORTHON_CUDA(0); device++) {
        check(orthon_tune(&(orthon_context){.threads = 2}, device, false, &report) == ORTHON_OK, "%s",
              orthon_message());
        t = read_back(report.path);
        const series s = {1, ORTHON_COMPLEX64, 0};
        CHECK(table_get(t, s, (grid_point){{0, 0, 1, 0}}) > 0 &&
              (t->link[LINK_ALONE] > 1) == (device != ORTHON_HOST));
        table_free(t);
    }
    setenv("ORTHON_TUNING_DIR", report.path, 1); /* a file */
    CHECK(orthon_tune(nullptr, ORTHON_HOST, false, &report) == ORTHON_FILE_ERROR && report.timings == 0);
    CHECK(orthon_tune(nullptr, ORTHON_CUDA(5), false, &report) == ORTHON_NO_GPU);
}

/* Results of another matrix must fail it. */
static void test_tuners_check(void)
{
    for (int i = 0; i < WORKLOAD_COUNT; i++) {
        workbench w;
        trial t = {{.route = "cores"},
                   workloads[i].operation,
                   orthon_row_major(nullptr, ORTHON_COMPLEX64, ORTHON_HOST, 2, 9, 9)};
        double seconds = 0;
        CHECK(workbench_open(&w, ORTHON_HOST, 4096) == ORTHON_OK);
        CHECK(time_trial(&w, &t, 1, 0, &seconds) == ORTHON_OK && check_trial(&w, &t) == ORTHON_OK);
        ((float *)w.memory)[(size_t)2 * (81 + 9)] += 0.1F; /* an entry of the last matrix */
        CHECK(check_trial(&w, &t) == ORTHON_WRONG_RESULT && strstr(orthon_message(), "\"cores\" is off by"));
        workbench_close(&w);
    }
}

/* Only the first trial on a GPU may allocate. */
static void test_trials_keep_their_workspace(void)
{
    const trial t = {{.route = "blocked"},
                     ORTHON_QR_REDUCED,
                     orthon_row_major(nullptr, ORTHON_FLOAT32, ORTHON_CUDA(0), 2, 9, 9)};
    workbench w;
    double seconds = 0;
    CHECK(workbench_open(&w, ORTHON_CUDA(0), 4096) == ORTHON_OK &&
          time_trial(&w, &t, 1, 0, &seconds) == ORTHON_OK);
    emulator.is_full = true;
    CHECK(time_trial(&w, &t, 2, 0, &seconds) == ORTHON_OK && check_trial(&w, &t) == ORTHON_OK);
    workbench_close(&w);
    CHECK(emulator.allocations == 0);
}

/* Cases in which the route that was measured to be the quickest on an H100 is so by far. */
static void test_choices_on_an_h100(void)
{
    static const struct {
        orthon_operation operation;
        int64_t type, batch, m, n;
        const char *route;
    } cases[] = {
        {ORTHON_EIGH, ORTHON_FLOAT32, 65536, 3, 3, "thread"},
        {ORTHON_SVDVALS, ORTHON_FLOAT32, 10000, 16, 4, "thread"},
        {ORTHON_SVD_THIN, ORTHON_FLOAT64, 4096, 32, 32, "divide"},
        {ORTHON_SVD_THIN, ORTHON_FLOAT32, 1, 33, 33, "packed"},
        {ORTHON_EIGH, ORTHON_FLOAT32, 1, 1024, 1024, "tridiag"},
        {ORTHON_SVD_THIN, ORTHON_FLOAT64, 1, 1024, 1024, "bidiag"},
        {ORTHON_EIGH, ORTHON_FLOAT64, 8, 2048, 2048, "band"},
    };
    static const orthon_operation large[] = {ORTHON_EIGH, ORTHON_EIGVALSH, ORTHON_SVD_THIN, ORTHON_SVDVALS};
    /* In complex128 the two are the same, and the table's noise decides. */
    static const int64_t narrow_up_to[][TYPE_COUNT] = {
        {0, 0, 16384, 0}, {0, 4096, 16384, 0}, {0, 0, 0, 16384}, {0, 0, 4096, 0}};
    memcpy(emulator.traits, tuning_for_any_gpu()->times->device.traits, sizeof emulator.traits);
    emulator.gpu = (gpu_properties){132, 64 << 10, 8, 227 << 10};
    for (int i = 0; i < COUNT(cases); i++) {
        const orthon_view a =
            orthon_row_major(nullptr, cases[i].type, ORTHON_CUDA(0), cases[i].batch, cases[i].m, cases[i].n);
        orthon_plan plan = {.route = ""};
        orthon_explain(nullptr, cases[i].operation, &a, &plan);
        check(strcmp(plan.route, cases[i].route) == 0, "case %d gets %s", i, plan.route);
    }
    for (int i = 0; i < COUNT(large) * TYPE_COUNT; i++) {
        const orthon_operation operation = large[i / TYPE_COUNT];
        for (int64_t n = 4096; n <= 16384; n *= 2) {
            const bool is_narrow = n <= narrow_up_to[i / TYPE_COUNT][i % TYPE_COUNT];
            const char *name = plan_for(operation, i % TYPE_COUNT, ORTHON_CUDA(0), 1, n, nullptr).route;
            check(strcmp(name, is_narrow ? "band:narrow" : "band") == 0, "large case %d gets %s at %d", i,
                  name, (int)n);
        }
    }
}

int main(void)
{
    static void (*const tests[])(void) = {test_built_in_tables,
                                          test_estimate,
                                          test_user_table,
                                          test_ties,
                                          test_steps,
                                          test_variant,
                                          test_stale_table,
                                          test_damaged_table,
                                          test_route_of_environment,
                                          test_unknown_route,
                                          test_unknown_placement,
                                          test_tuner,
                                          test_tuners_check,
                                          test_trials_keep_their_workspace,
                                          test_choices_on_an_h100};
    for (int i = 0; i < COUNT(tests); i++)
        in_fresh_process(tests[i]);
    test_predictions();
    test_text();
    test_random_damage();
    return check_summary();
}

/* orthon-bench: times Orthon on Gaussian matrices beside the fastest vendor routine, and prints TSV. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "factorizations.h"
#include "peers.h"
#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

static const char usage[] =
    "usage: orthon-bench [options] OP TYPE BATCH ROWS COLUMNS\n"
    "       orthon-bench [options] < CASES       the same five words on each line; the rest is ignored\n"
    "  OP              eigh, eigvalsh, svd, svd_full, svdvals, qr, qr_complete, qr_r, cholesky or lu\n"
    "  TYPE            f32, f64, c64 or c128\n"
    "  --cpu           host arrays on the CPU, or wherever --route takes them\n"
    "  --route NAME    force a route; on a GPU, jacobi has cuSOLVER's Jacobi routines as its peers\n"
    "  --threads N     at most N threads, for Orthon and for LAPACK\n"
    "  --layout NAME   row-major (default), column-major, sliced, reversed or batch-innermost\n"
    "  --family NAME   a family of the accuracy gate, such as \"low rank\", in place of Gaussian\n"
    "  --allocate      leave the workspace to the library, as Python does\n"
    "  --no-peers      time Orthon alone\n"
    "  --no-errors     measure no errors, which takes long for large matrices; the fastest peer then counts "
    "as accurate\n"
    "  --stages        the time that each stage adds, in place of the peers";

enum { CASE_WORDS = 5 };

typedef struct {
    int64_t device;
    orthon_context context;
    layout layout;
    int family;
    bool wants_peers, wants_stages, allocates;
} settings;

typedef struct {
    contender base;
    const call *c;
    orthon_context context;
} orthon_contender;

static void run_orthon(contender *self)
{
    const orthon_contender *o = (orthon_contender *)self;
    finish_call(call_run(o->c, &o->context), o->c->shape.device);
}

#ifdef WITH_CUDA
const void *empty_kernel_entry(void);

static void run_empty_kernel(contender *self)
{
    const int32_t *no_gate = nullptr;
    void *parameters[] = {&self, (void *)&no_gate};
    cudaLaunchKernel(empty_kernel_entry(), (dim3){1, 1, 1}, (dim3){1, 1, 1}, parameters, 0, nullptr);
    cudaStreamSynchronize(nullptr);
}
#endif

static peer_result time_peers(const settings *s, const call *c)
{
#ifdef WITH_CUDA
    static gpu_peers *const on_gpu[] = {EACH_TYPE(time_gpu_peers)};
    if (s->device != ORTHON_HOST)
        return on_gpu[c->shape.type](c, s->context.route && strcmp(s->context.route, "jacobi") == 0);
#endif
    return time_cpu_peers(c, s->context.threads);
}

/* An empty field for NaN. */
static void print_number(const char *format, double x)
{
    printf("\t");
    if (!isnan(x))
        printf(format, x);
}

static void print_measurement(measurement m)
{
    printf("\t%s", m.name);
    print_number("%.4g", m.ms);
    print_number("%.1f", m.residual);
    print_number("%.1f", m.orthogonality);
    print_number("%.1f", m.gap);
}

static void print_peer(peer_result peer, double our_ms)
{
    print_measurement(peer.best);
    print_number("%.4g", peer.approximate_ms);
    print_number("%.2f", peer.best.ms / our_ms);
}

static void print_header(const settings *s)
{
    printf("op\ttype\tbatch\trows\tcols\troute\tms\tresidual\torthogonality\tgap");
    if (s->wants_stages)
        printf("\tload_ms\treduce_ms\tsolve_ms\tback_transform_ms\tstore_ms");
    else if (s->wants_peers)
        printf("\tpeer\tpeer_ms\tpeer_residual\tpeer_orthogonality\tpeer_gap\tgesvda_ms\tspeedup");
    printf("\n");
}

/* The first stage includes the call, the launch and the wait. */
static void print_stages(orthon_contender o, double whole_ms)
{
    double before = 0;
    for (int stage = ORTHON_STAGE_LOAD; stage <= ORTHON_STAGE_BACK_TRANSFORM; stage++) {
        o.context.last_stage = stage;
        const double ms = median_ms(&o.base);
        print_number("%.4f", ms - before);
        before = ms;
    }
    print_number("%.4f", whole_ms - before);
}

static void run_factorization(const settings *s, orthon_operation operation, char *const words[CASE_WORDS])
{
    if (s->wants_stages || s->family != GAUSSIAN)
        give_up("%s takes neither --stages nor --family", words[0]);
    const factorization_case c = {operation,
                                  parse_name("type", words[1], type_names, TYPE_COUNT),
                                  s->device,
                                  parse_count("BATCH", words[2]),
                                  parse_count("ROWS", words[3]),
                                  parse_count("COLUMNS", words[4]),
                                  s->layout};
    const measurement ours = time_factorization(&c, &s->context, s->allocates);
    printf("%s\t%s\t%s\t%s\t%s", words[0], words[1], words[2], words[3], words[4]);
    print_measurement(ours);
    if (s->wants_peers)
        print_peer((peer_result){time_factorization_peers(&c), (double)NAN}, ours.ms);
    printf("\n");
    fflush(stdout);
}

static void run_case(const settings *s, char *const words[CASE_WORDS])
{
    const bool is_lu = strcmp(words[0], "lu") == 0;
    if (is_lu || strcmp(words[0], "cholesky") == 0) {
        run_factorization(s, is_lu ? ORTHON_LU_FACTOR : ORTHON_CHOLESKY, words);
        return;
    }
    const call_shape shape = {parse_name("operation", words[0], operation_names, OPERATION_COUNT),
                              parse_name("type", words[1], type_names, TYPE_COUNT),
                              s->device,
                              parse_count("BATCH", words[2]),
                              parse_count("ROWS", words[3]),
                              parse_count("COLUMNS", words[4]),
                              s->layout,
                              s->layout,
                              ORTHON_LOWER};
    const orthon_view like =
        orthon_row_major(nullptr, shape.type, shape.device, shape.batch, shape.m, shape.n);
    orthon_plan plan;
    if (orthon_explain(&s->context, shape.operation, &like, &plan) != ORTHON_OK)
        give_up("%s", orthon_message());

    call c = call_new(shape);
    call_fill(&c, s->family, &(generator){1});
    if (shape.device == ORTHON_HOST)
        usleep(200000); /* OpenBLAS's threads spin for a while after it loads, and after a threaded call */
    array workspace = array_new(ORTHON_FLOAT32, shape.device, 1, 1,
                                (int64_t)(plan.workspace_bytes / sizeof(float)), ROW_MAJOR);
    orthon_contender o = {{nullptr, run_orthon}, &c, s->context};
    if (!s->allocates) {
        o.context.workspace = workspace.view.data;
        o.context.workspace_bytes = plan.workspace_bytes;
    }
    measurement ours = {.ms = median_ms(&o.base)};
    snprintf(ours.name, sizeof ours.name, "%s", plan.route);
    if (wants_errors)
        call_download(&c);
    measure_errors(&c, &ours);

    printf("%s\t%s\t%s\t%s\t%s", words[0], words[1], words[2], words[3], words[4]);
    print_measurement(ours);
    if (s->wants_stages)
        print_stages(o, ours.ms);
    else if (s->wants_peers)
        print_peer(time_peers(s, &c), ours.ms);
    printf("\n");
    fflush(stdout);
    array_free(&workspace);
    call_free(&c);
}

/* Skips blank lines, comments and a header. */
static void run_cases(const settings *s, FILE *file)
{
    char *line = nullptr;
    size_t room = 0;
    for (int number = 1; getline(&line, &room, file) >= 0; number++) {
        char *words[CASE_WORDS];
        for (int i = 0; i < CASE_WORDS; i++)
            words[i] = strtok(i == 0 ? line : nullptr, " \t\r\n");
        if (!words[0] || words[0][0] == '#' || strcmp(words[0], "op") == 0)
            continue;
        if (!words[CASE_WORDS - 1])
            give_up("line %d is not OP TYPE BATCH ROWS COLUMNS, with spaces or tabs between", number);
        run_case(s, words);
    }
    free(line);
}

static settings parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"cpu", no_argument, nullptr, 'c'},
        {"route", required_argument, nullptr, 'r'},
        {"threads", required_argument, nullptr, 't'},
        {"layout", required_argument, nullptr, 'l'},
        {"family", required_argument, nullptr, 'f'},
        {"no-peers", no_argument, nullptr, 'n'},
        {"stages", no_argument, nullptr, 's'},
        {"allocate", no_argument, nullptr, 'a'},
        {"no-errors", no_argument, nullptr, 'e'},
        {"help", no_argument, nullptr, 'h'},
        {nullptr, 0, nullptr, 0},
    };
    settings s = {.device = ORTHON_CUDA(0), .family = GAUSSIAN, .wants_peers = true};
    for (int option = 0; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (option == 'c')
            s.device = ORTHON_HOST;
        else if (option == 'r')
            s.context.route = optarg;
        else if (option == 't')
            s.context.threads = (int)parse_count("--threads", optarg);
        else if (option == 'l')
            s.layout = parse_name("layout", optarg, layout_names, LAYOUT_COUNT);
        else if (option == 'f')
            s.family = family_called(optarg);
        else if (option == 'a')
            s.allocates = true;
        else if (option == 'n')
            s.wants_peers = false;
        else if (option == 'e')
            wants_errors = false;
        else if (option == 's')
            s.wants_stages = true;
        else
            give_up("%s", usage);
    }
    if (argc != optind && argc != optind + CASE_WORDS)
        give_up("%s", usage);
    if (s.device != ORTHON_HOST && orthon_gpu_count() == 0)
        s.device = ORTHON_HOST;
    s.context.placement = s.context.route ? ORTHON_BY_TABLE : ORTHON_CPU_ONLY;
    return s;
}

int main(int argc, char **argv)
{
    const settings s = parse_options(argc, argv);
#ifdef WITH_CUDA
    if (s.device != ORTHON_HOST)
        fprintf(stderr, "an empty launch takes %.4g ms\n",
                median_ms(&(contender){nullptr, run_empty_kernel}));
#endif
    print_header(&s);
    if (argc == optind)
        run_cases(&s, stdin);
    else
        run_case(&s, argv + optind);
    return 0;
}

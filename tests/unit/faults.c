/* Every allocation, thread start and GPU call of a call fails in turn. The call must then say so or do
 * without, leave nothing behind, and the next must work. The linker puts the functions here in front of the
 * real ones, and LeakSanitizer watches the heap. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/status.h"
#include "emulator/emulator.h"
#include "gpu/products.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"

static atomic_int until_fault = -1;
static thread_local int in_emulator; /* whose own allocations do not count */
static bool skips_kernels;           /* as the results of a failed call do not matter */

static bool is_due(void)
{
    return !in_emulator && until_fault >= 0 && until_fault-- == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define WRAP(type, name, parameters, arguments, failure) \
    type __real_##name parameters;                       \
    type __wrap_##name parameters                        \
    {                                                    \
        if (is_due())                                    \
            return failure;                              \
        in_emulator++;                                   \
        type result = __real_##name arguments;           \
        in_emulator--;                                   \
        return result;                                   \
    }
#define WRAP_GPU(name, parameters, arguments) \
    WRAP(orthon_status, name, parameters, arguments, FAIL(ORTHON_GPU_ERROR, "could not " #name))

static const queue *unless_skipped(const queue *q)
{
    static const int32_t closed = 0;
    static thread_local queue gated;
    gated = *q;
    gated.gate = &closed;
    return skips_kernels ? &gated : q;
}

// clang-format off
WRAP(void *, malloc, (size_t bytes), (bytes), nullptr)
WRAP(void *, calloc, (size_t count, size_t bytes), (count, bytes), nullptr)
WRAP(void *, mmap, (void *at, size_t bytes, int rights, int flags, int file, off_t offset),
     (at, bytes, rights, flags, file, offset), MAP_FAILED)
WRAP(int, pthread_create, (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
     (thread, how, run, argument), EAGAIN)
WRAP(void *, gpu_allocate, (const queue *q, size_t bytes), (q, bytes), nullptr)
WRAP_GPU(gpu_enter, (int64_t device, int64_t *previous), (device, previous))
WRAP_GPU(gpu_clear, (const queue *q, void *memory, size_t bytes), (q, memory, bytes))
WRAP_GPU(gpu_copy, (const queue *q, void *to, const void *from, size_t bytes), (q, to, from, bytes))
WRAP_GPU(gpu_start_copy, (const queue *q, void *to, const void *from, size_t bytes), (q, to, from, bytes))
WRAP_GPU(gpu_finish, (const queue *q), (q))
WRAP_GPU(gpu_launch, (const queue *q, kernel *k, launch_shape shape, const void *arguments),
         (unless_skipped(q), k, shape, arguments))
WRAP_GPU(gpu_multiply, (const queue *q, const blas_product *p, void *scratch), (q, p, scratch))
WRAP_GPU(gpu_fork, (const queue *q, queue *side), (q, side))
WRAP_GPU(gpu_open_port, (int64_t device, port **opened), (device, opened))
// clang-format on

/* CUDA's lets go of the second stream even if it fails. */
orthon_status __real_gpu_join(const queue *q, const queue *side);
orthon_status __wrap_gpu_join(const queue *q, const queue *side)
{
    TRY(__real_gpu_join(q, side));
    return is_due() ? FAIL(ORTHON_GPU_ERROR, "could not join") : ORTHON_OK;
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

typedef orthon_status function(const call *c, const orthon_context *context);

static bool is_solved(const call *c)
{
    call_download(c);
    const factors f = factors_of(c, c->shape.batch - 1);
    const double bound = gate_bound(f.a.rows, f.a.columns);
    const bool is_right = residual(f) <= bound && orthogonality(f) <= bound;
    factors_free(f);
    return is_right;
}

/* Returns whether the call got as far as the fault. One on host arrays may do without, and must then be
 * right. */
static bool meets_fault(function *run, const call *c, const char *route, int number)
{
    const int allocations = emulator.allocations;
    memset(c->left.mirror, 0xFF, c->left.bytes);
    until_fault = number;
    const orthon_status status = run(c, &(orthon_context){.route = route, .threads = 4});
    const bool has_met = until_fault < 0;
    until_fault = -1;
    const bool is_on_host = c->shape.device == ORTHON_HOST;
    const bool is_clear = status == ORTHON_OK ? is_on_host ? is_solved(c) : !has_met
                                              : has_met && strstr(orthon_message(), "could not");
    check(is_clear && emulator.allocations == allocations,
          "%s of %lld x %lld by %s, with fault %d: status %d (%s), and %d allocations are left",
          operation_names[c->shape.operation], (long long)c->shape.m, (long long)c->shape.n,
          route ? route : "default", number, status, orthon_message(), emulator.allocations - allocations);
    return has_met;
}

static call new_call(orthon_operation operation, int64_t device, int64_t batch, int64_t m, int64_t n)
{
    const call c = call_new(
        (call_shape){operation, ORTHON_FLOAT32, device, batch, m, n, ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER});
    call_fill(&c, GAUSSIAN, &(generator){1});
    return c;
}

static void fail_in_turn(function *run, const call *c, const char *route)
{
    skips_kernels = c->shape.device != ORTHON_HOST;
    int number = 0;
    while (meets_fault(run, c, route, number))
        number++;
    skips_kernels = false;
}

/* With `checks_next`, the kernels then run too. */
static void test_routes(int64_t device, int64_t batch, int64_t m, int64_t n, bool checks_next)
{
    static const orthon_operation operations[] = {ORTHON_QR_REDUCED, ORTHON_SVD_THIN, ORTHON_EIGH};
    for (int i = 0; i < COUNT(operations) - (m != n); i++) {
        call c = new_call(operations[i], device, batch, m, n);
        const char *route = nullptr;
        for (int r = 0; (route = orthon_route_name(operations[i], r)); r++) {
            orthon_plan plan;
            const orthon_context context = {.route = route};
            if (orthon_explain(&context, operations[i], &c.a.view, &plan) != ORTHON_OK ||
                (plan.waits && !checks_next))
                continue;
            fail_in_turn(call_run, &c, route);
            check(!checks_next || (call_run(&c, &context) == ORTHON_OK && is_solved(&c)),
                  "%s fails afterwards", route);
        }
        call_free(&c);
    }
}

static orthon_status invert(const call *c, const orthon_context *context)
{
    return orthon_inv(context, &c->a.view, &c->left.view, nullptr);
}

static orthon_status factor_by_cholesky(const call *c, const orthon_context *context)
{
    return orthon_cholesky(context, &c->a.view, ORTHON_LOWER, &c->left.view, nullptr);
}

static orthon_status find_polar_factors(const call *c, const orthon_context *context)
{
    return orthon_polar(context, &c->a.view, false, &c->left.view, &c->right.view, nullptr);
}

static void test_functions(int64_t batch, int64_t n)
{
    static function *const functions[] = {invert, factor_by_cholesky, find_polar_factors};
    call c = new_call(ORTHON_SVD_THIN, ORTHON_CUDA(0), batch, n, n);
    for (int i = 0; i < COUNT(functions); i++)
        fail_in_turn(functions[i], &c, nullptr);
    call_free(&c);
}

/* A process's first call reads the tables and starts the threads. The tables' many arrays are sampled. */
static void test_first_call(void)
{
    enum { ALL_MET = 2 };
    call c = new_call(ORTHON_EIGH, ORTHON_HOST, 64, 24, 24);
    int status = 0;
    for (int number = 0; WIFEXITED(status) && WEXITSTATUS(status) == 0; number += number < 4 ? 1 : 5) {
        if (fork() == 0) {
            const bool has_met = meets_fault(call_run, &c, nullptr, number);
            CHECK(call_run(&c, nullptr) == ORTHON_OK && is_solved(&c));
            exit(check_summary() ? 1 : has_met ? 0 : ALL_MET);
        }
        wait(&status);
    }
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == ALL_MET);
    call_free(&c);
}

int main(void)
{
    test_first_call();
    test_routes(ORTHON_HOST, 300, 4, 4, true);
    test_routes(ORTHON_CUDA(0), 2, 9, 3, true);
    test_routes(ORTHON_CUDA(0), 1, 33, 33, true);
    test_routes(ORTHON_CUDA(0), 3, 70, 70, false);
    test_routes(ORTHON_CUDA(0), 1, 270, 270, false);
    test_routes(ORTHON_CUDA(0), 1, 900, 40, false);
    test_functions(2, 5);
    test_functions(1, 200);
    return check_summary();
}

/* Sixteen threads whose first calls come at once, and then ten thousand calls of changing shapes, after which
 * no more memory is in use. With the argument `gpu`, on arrays there. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>

#include "support/check.h"
#include "support/device.h"
#include "support/families.h"
#include "support/gate.h"

enum { CALLERS = 16, CALLS = 10000, LONGEST = 200, ARRAY_BYTES = 8 * LONGEST * LONGEST * 16 };

static pthread_barrier_t start;

static void *make_first_call(void *c)
{
    pthread_barrier_wait(&start);
    return check(call_run(c, nullptr) == ORTHON_OK, "%s", orthon_message()) ? c : nullptr;
}

static void test_first_calls(int64_t device)
{
    static const orthon_operation operations[] = {ORTHON_EIGH, ORTHON_SVD_THIN, ORTHON_QR_REDUCED};
    call calls[CALLERS];
    pthread_t callers[CALLERS];
    generator g = {1};
    pthread_barrier_init(&start, nullptr, CALLERS);
    for (int i = 0; i < CALLERS; i++) {
        const int64_t n = 3 + (int64_t)i * i;
        calls[i] = call_new((call_shape){operations[i % 3], i % TYPE_COUNT, device, 1 + 500 / n, n, n,
                                         ROW_MAJOR, COLUMN_MAJOR, ORTHON_LOWER});
        call_fill(&calls[i], GAUSSIAN, &g);
    }
    for (int i = 0; i < CALLERS; i++)
        pthread_create(&callers[i], nullptr, make_first_call, &calls[i]);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], nullptr);
        call_download(&calls[i]);
        const factors f = factors_of(&calls[i], calls[i].shape.batch - 1);
        const double bound = gate_bound(f.a.rows, f.a.columns);
        check(residual(f) <= bound && orthogonality(f) <= bound, "caller %d has a wrong result", i);
        factors_free(f);
        call_free(&calls[i]);
    }
}

/* On the memory of a call that is large enough for all, whose entries are sound in either precision. */
static orthon_status call_at_random(const call *room, generator *g)
{
    const int64_t device = room->shape.device;
    const int64_t type = (int64_t)(TYPE_COUNT * uniform(g));
    const int64_t most = uniform(g) < 0.02 ? LONGEST : 24;
    const int64_t batch = 1 + (int64_t)(8 * uniform(g));
    const int64_t n = 1 + (int64_t)((double)most * uniform(g));
    const int kind = (int)(4 * uniform(g));
    const int64_t m = kind < 2 ? n : n + (int64_t)((double)(most - n) * uniform(g));
    const orthon_view a = orthon_row_major(room->a.view.data, type, device, batch, m, n);
    const orthon_view left = orthon_row_major(room->left.view.data, type, device, batch, m, n);
    const orthon_view right = orthon_row_major(room->right.view.data, type, device, batch, n, n);
    const orthon_view values = orthon_row_major(room->values.view.data, type % 2, device, batch, n, 1);
    return kind == 0   ? orthon_eigh(nullptr, &a, ORTHON_LOWER, &values, &left, nullptr)
           : kind == 1 ? orthon_inv(nullptr, &a, &left, nullptr)
           : kind == 2 ? orthon_svd(nullptr, &a, &left, &values, &right, nullptr)
                       : orthon_qr(nullptr, &a, &left, &right, nullptr);
}

static size_t host_bytes_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* The first half loads kernels and fills pools. A leak of the least that malloc gives would show in the
 * second. */
static void test_flat_memory(int64_t device)
{
    enum { HOST_SLACK = 128 << 10, DEVICE_SLACK = 4 << 20 };
    generator g = {2};
    call room = call_new((call_shape){ORTHON_SVD_THIN, ORTHON_FLOAT32, device, ARRAY_BYTES / 4, 1, 1,
                                      ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER});
    for (int64_t i = 0; i < room.shape.batch; i++)
        *(float *)array_element(&room.a, i, 0, 0) = (float)(1 + uniform(&g));
    array_upload(&room.a);
    size_t used[2][2] = {};
    for (int half = 0; half < 2; half++) {
        g = (generator){3};
        for (int i = 0; i < CALLS / 2; i++)
            if (call_at_random(&room, &g) != ORTHON_OK)
                give_up("call %d failed: %s", i, orthon_message());
        used[half][0] = host_bytes_in_use();
        used[half][1] = device == ORTHON_HOST ? 0 : device_bytes_in_use();
    }
    check(used[1][0] <= used[0][0] + HOST_SLACK, "the heap grew from %zu to %zu bytes", used[0][0],
          used[1][0]);
    check(used[1][1] <= used[0][1] + DEVICE_SLACK, "the GPU's memory grew from %zu to %zu bytes", used[0][1],
          used[1][1]);
    call_free(&room);
}

int main(int argc, char **)
{
    const int64_t device = argc > 1 ? ORTHON_CUDA(0) : ORTHON_HOST;
    if (device != ORTHON_HOST && orthon_gpu_count() == 0) {
        printf("skipped: there is no GPU\n");
        return EXIT_SKIPPED;
    }
    test_first_calls(device);
    test_flat_memory(device);
    return check_summary();
}

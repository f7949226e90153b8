/* Times the GPU's bulge chase and its back-transformation alone, on Gaussian bands. Useful work is 2n³ real
 * operations a side, or 8n³ for a complex type. */
#include "gpu/drivers/chase.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/view.h"
#include "gpu/runtime.h"
#include "support/arguments.h"
#include "support/array.h"
#include "support/check.h"
#include "support/device.h"

typedef struct {
    queue q;
    orthon_view a, band, x;
    chased h;
    arena scratch;
} setup;

/* Gaussian numbers, which repeat after a million. */
static void fill(char *memory, size_t bytes, int64_t type, double deviation)
{
    static generator numbers;
    const int64_t count = MIN((int64_t)bytes / element_bytes(real_type(type)), 1000003);
    double *doubles = malloc((size_t)count * sizeof *doubles);
    for (int64_t i = 0; i < count; i++) {
        const double x = deviation * creal(gaussian(&numbers, false));
        if (type_is_double(type))
            doubles[i] = x;
        else
            ((float *)doubles)[i] = (float)x;
    }
    size_t done = (size_t)(count * element_bytes(real_type(type)));
    device_copy(memory, doubles, done);
    for (; done < bytes; done *= 2)
        device_copy(memory + done, memory, MIN(done, bytes - done));
    free(doubles);
}

static void carve(setup *s, int64_t type, int sides, int64_t batch, int64_t n, arena *memory)
{
    const int64_t width = chase_width(s->q.parameters, type);
    s->a = orthon_column_major(arena_take(memory, batch * n * (width + 1) * element_bytes(type)), type,
                               s->q.device, batch, n, n);
    s->a.column_stride = width;
    s->a.batch_stride = n * (width + 1);
    s->a = sides == 1 ? s->a : view_transposed(s->a);
    s->band = orthon_column_major(arena_take(memory, batch * 2 * n * element_bytes(type)), real_type(type),
                                  s->q.device, batch, 2, n);
    s->x = view_transposed(arena_take_matrices(memory, type, s->q.device, sides * batch, n, n));
    s->h = take_chased(&s->q, memory, &s->a, sides, true);
    s->scratch = *memory;
    arena_take(memory, (int64_t)MAX(chase_bytes(&s->q, &s->h), apply_chased_bytes(&s->h)));
}

static double milliseconds_of(const setup *s, bool is_chase)
{
    struct timespec start;
    struct timespec end;
    char word[4];
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (is_chase ? chase_band(&s->q, &s->a, &s->h, s->band, s->scratch)
                 : apply_chased(&s->q, &s->h, s->x, s->scratch))
        give_up("a launch failed");
    device_copy(word, s->band.data, sizeof word);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
}

static double median_of_three(const setup *s, bool is_chase)
{
    const double first = milliseconds_of(s, is_chase);
    const double second = milliseconds_of(s, is_chase);
    return fmax(fmin(first, second), fmin(fmax(first, second), milliseconds_of(s, is_chase)));
}

static void time_case(int64_t type, int sides, int64_t batch, int64_t n)
{
    setup s = {.q.device = ORTHON_CUDA(0)};
    if (n < 2 || sides > 2 || gpu_describe(s.q.device, &s.q.gpu) != ORTHON_OK)
        give_up("this needs a GPU, 1 or 2 sides, and 2 rows or more");
    arena memory = {nullptr, 0, 0};
    carve(&s, type, sides, batch, n, &memory);
    memory = (arena){device_allocate(memory.used), memory.used, 0};
    carve(&s, type, sides, batch, n, &memory);
    fill(s.a.data, (size_t)(batch * s.a.batch_stride * element_bytes(type)), type, 0.25);
    fill(s.x.data, (size_t)(s.x.batch * s.x.batch_stride * element_bytes(type)), type, 0.5 / sqrt((double)n));
    const double chasing = median_of_three(&s, true);
    const double applying = median_of_three(&s, false);
    const double operations = (type_is_complex(type) ? 8 : 2) * pow((double)n, 3) * (double)s.x.batch;
    printf("%s\t%d\t%d\t%d\t%.3g\t%.3g\t%.3g\n", type_names[type], sides, (int)batch, (int)n, chasing,
           applying, 1e-9 * operations / applying);
    device_free(memory.memory);
}

int main(int argc, char **argv)
{
    if (argc < 5 || argc % 4 != 1)
        give_up("usage: %s [TYPE SIDES BATCH N]...", argv[0]);
    printf("type\tsides\tbatch\tn\tchase_ms\tback_ms\tback_tflops\n");
    for (int i = 1; i < argc; i += 4)
        time_case(parse_name("type", argv[i], type_names, TYPE_COUNT),
                  (int)parse_count("the sides", argv[i + 1]), parse_count("the batch", argv[i + 2]),
                  parse_count("the size", argv[i + 3]));
    return 0;
}

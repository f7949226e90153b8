/* Decomposes a batch of symmetric matrices, on the GPU if there is one, and prints route, time and error. */
#include <math.h>
#include <orthon.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { BATCH = 4096, N = 32 };

typedef struct {
    float a[BATCH][N][N], values[BATCH][N], vectors[BATCH][N][N];
} arrays;

static arrays on_host;

static void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static double now_ms(void)
{
    struct timespec t;
    timespec_get(&t, TIME_UTC);
    return 1e3 * (double)t.tv_sec + 1e-6 * (double)t.tv_nsec;
}

/* Returns the time in ms, until the results are there. */
static double decompose(arrays *data, int64_t device)
{
    const orthon_view a = orthon_row_major(data->a, ORTHON_FLOAT32, device, BATCH, N, N);
    const orthon_view values = orthon_row_major(data->values, ORTHON_FLOAT32, device, BATCH, N, 1);
    const orthon_view vectors = orthon_row_major(data->vectors, ORTHON_FLOAT32, device, BATCH, N, N);
    const double start = now_ms();
    if (orthon_eigh(nullptr, &a, ORTHON_LOWER, &values, &vectors, nullptr) != ORTHON_OK)
        fail(orthon_message());
#ifdef WITH_CUDA
    if (device != ORTHON_HOST)
        cudaStreamSynchronize(nullptr);
#endif
    return now_ms() - start;
}

/* The first call loads code and starts threads, so the second is timed. */
static double solve(int64_t device)
{
    arrays *data = &on_host;
#ifdef WITH_CUDA
    if (device != ORTHON_HOST && (cudaMalloc((void **)&data, sizeof *data) ||
                                  cudaMemcpy(data, &on_host, sizeof *data, cudaMemcpyDefault)))
        fail(cudaGetErrorString(cudaGetLastError()));
#endif
    decompose(data, device);
    const double ms = decompose(data, device);
#ifdef WITH_CUDA
    if (device != ORTHON_HOST &&
        (cudaMemcpy(&on_host, data, sizeof *data, cudaMemcpyDefault) || cudaFree(data)))
        fail(cudaGetErrorString(cudaGetLastError()));
#endif
    return ms;
}

/* ‖A V - V Λ‖ / ‖A‖ over the whole batch. */
static double residual(const arrays *data)
{
    double error = 0;
    double norm = 0;
    for (int b = 0; b < BATCH; b++) {
        for (int at = 0; at < N * N; at++) {
            const int i = at / N;
            const int j = at % N;
            double entry = -(double)data->vectors[b][i][j] * (double)data->values[b][j];
            for (int k = 0; k < N; k++)
                entry += (double)data->a[b][i][k] * (double)data->vectors[b][k][j];
            error += entry * entry;
            norm += (double)(data->a[b][i][j] * data->a[b][i][j]);
        }
    }
    return sqrt(error / norm);
}

int main(void)
{
    for (int b = 0; b < BATCH; b++)
        for (int i = 0; i < N; i++)
            for (int j = 0; j <= i; j++)
                on_host.a[b][i][j] = on_host.a[b][j][i] = (float)(drand48() - 0.5);

    const int64_t device = orthon_gpu_count() > 0 ? ORTHON_CUDA(0) : ORTHON_HOST;
    const orthon_view like = orthon_row_major(nullptr, ORTHON_FLOAT32, device, BATCH, N, N);
    orthon_plan plan;
    if (orthon_explain(nullptr, ORTHON_EIGH, &like, &plan) != ORTHON_OK)
        fail(orthon_message());
    const double ms = solve(device);
    const double error = residual(&on_host);

    printf("eigh of %d float32 matrices of %d x %d, on the %s\n", BATCH, N, N,
           device == ORTHON_HOST ? "CPU" : "GPU");
    printf("route  %s: %s\n", plan.route, plan.reason);
    printf("time   %.3f ms\n", ms);
    printf("error  %.1e (|A V - V diag(w)| / |A|)\n", error);
    return !(error < 1e-5);
}

/* The GPU runtime of a library built without CUDA. gpu_describe refuses every device, so that no call gets
 * as far as the functions after it. */
#include "core/status.h"
#include "gpu/ports.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static orthon_status refuse(void)
{
    return FAIL(ORTHON_NO_GPU, "a is on a GPU, but this Orthon was built without CUDA: build it with nvcc");
}

int gpu_count(void)
{
    return 0;
}

orthon_status gpu_describe(int64_t device, gpu_properties *properties)
{
    return refuse();
}

bool gpu_can_reach(const void *memory, int64_t device)
{
    return false;
}

orthon_status gpu_enter(int64_t device, int64_t *previous)
{
    return refuse();
}

void gpu_leave(int64_t device, int64_t previous)
{
}

void *gpu_allocate(const queue *q, size_t bytes)
{
    return nullptr;
}

void gpu_release(const queue *q, void *memory)
{
}

orthon_status gpu_copy(const queue *q, void *to, const void *from, size_t bytes)
{
    return refuse();
}

bool gpu_is_capturing(const queue *q)
{
    return false;
}

orthon_status gpu_identify(int64_t device, device_identity *identity)
{
    return refuse();
}

int64_t gpu_current(void)
{
    return ORTHON_CUDA(0);
}

orthon_status gpu_open_port(int64_t device, port **opened)
{
    return refuse();
}

void gpu_close_port(port *p, bool is_idle)
{
}

orthon_status gpu_finish(const queue *q)
{
    return refuse();
}

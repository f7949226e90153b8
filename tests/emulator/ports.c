/* The emulated GPUs' ports. Their buffers are tiny, so that arrays go in many pieces. */
#include <stdio.h>
#include <stdlib.h>

#include "emulator.h"

enum { BUFFER_BYTES = 2016 };

orthon_status gpu_identify(int64_t, device_identity *identity)
{
    snprintf(identity->name, sizeof identity->name, "emulator");
    for (int i = 0; i < TRAIT_COUNT; i++)
        identity->traits[i] = emulator.traits[i];
    return ORTHON_OK;
}

int64_t gpu_current(void)
{
    return ORTHON_CUDA(0);
}

orthon_status gpu_open_port(int64_t device, port **opened)
{
    queue q = {.device = device};
    TRY(gpu_describe(device, &q.gpu));
    *opened = malloc(sizeof **opened);
    **opened = (port){.q = q, .buffer = malloc(BUFFER_BYTES), .bytes = BUFFER_BYTES};
    __atomic_add_fetch(&emulator.ports_opened[device - ORTHON_CUDA(0)], 1, __ATOMIC_RELAXED);
    return ORTHON_OK;
}

void gpu_close_port(port *p, bool)
{
    free(p->buffer);
    free(p);
}

orthon_status gpu_finish(const queue *)
{
    return ORTHON_OK;
}

orthon_status gpu_start_copy(const queue *q, void *to, const void *from, size_t bytes)
{
    return gpu_copy(q, to, from, bytes);
}

/* The part of the GPU platform for work that the library itself brings to a GPU. It is implemented as
 * runtime.h is. */
#pragma once

#include "gpu/runtime.h"
#include "tuning/table.h"

enum { MAX_GPUS = 64 };

/* For a GPU that has been described. */
orthon_status gpu_identify(int64_t device, device_identity *identity);

/* This thread's current device. There must be a GPU. */
int64_t gpu_current(void);

/* A stream of the library's own, with a buffer of pinned memory. Ports are kept for later calls. */
typedef struct port {
    queue q;
    char *buffer;
    int64_t bytes;
    int capture_mode; /* the thread's, while the port is open */
    struct port *next;
} port;

/* Makes the device this thread's current one, and leaves it so. */
orthon_status gpu_open_port(int64_t device, port **opened);

/* Waits for the port's queue, unless that is known to be idle. */
void gpu_close_port(port *p, bool is_idle);

/* Queues a copy between a port's buffer and its device. */
orthon_status gpu_start_copy(const queue *q, void *to, const void *from, size_t bytes);

/* Waits for the work queued so far. */
orthon_status gpu_finish(const queue *q);

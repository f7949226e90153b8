/* Host arrays of any strides to and from their mirrors on a GPU. They go in segments through the two halves
 * of a port's buffer, so that threads pack or unpack one while the GPU copies the other. */
#pragma once

#include "gpu/ports.h"

enum { MOST_SHIPPED = 4 };

/* The mirrors lie in this order, from `start` on and within `bytes`. */
typedef struct {
    const port *through;
    int threads;
    char *start;
    int64_t bytes;
    int count;
    orthon_view arrays[MOST_SHIPPED];
    int64_t offsets[MOST_SHIPPED];
} shipment;

void add_to_shipment(shipment *s, const orthon_view *host, const orthon_view *mirror);

/* The port must be idle. Its queue may still be copying the last segment afterwards. */
orthon_status send_shipment(const shipment *s);

/* Queues the copy of the first segment, and makes the host's memory ready for the others meanwhile. */
orthon_status order_shipment(const shipment *s);

/* Waits for what has been ordered. Afterwards the port is idle. */
orthon_status receive_shipment(const shipment *s);

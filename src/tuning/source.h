/* Which table serves a device: the user's for it, a built-in one for it, or an estimate from a built-in one.
 * That is settled at the first need and never changes, as a route's workspace depends on the routes that it
 * chooses for its parts. */
#pragma once

#include "core/route.h"
#include "tuning/table.h"

enum { PATH_BYTES = 4096 };

typedef struct {
    tuning_table *times;    /* null if there was no memory for it */
    int slots[MAX_ROUTES];  /* the table's number for each of the library's routes, or -1 */
    float crowding;         /* how many times fewer matrices this device works on at once */
    float slowdown;         /* of each */
    float float64_slowdown; /* and further for those in double precision */
    char origin[ORTHON_ORIGIN_BYTES];
} tuning;

/* A GPU must have been described. */
const tuning *tuning_for(int64_t device);

/* The built-in table for GPUs as it is, which needs no CUDA. */
const tuning *tuning_for_any_gpu(void);

/* Gives a new table the identity of the device, and the stamp of the routes that can be timed on it. */
orthon_status stamp_table(tuning_table *t, int64_t device);

/* Where the user's table for the device lies. Fails if there is no such folder. */
orthon_status user_table_path(const device_identity *device, char path[PATH_BYTES]);

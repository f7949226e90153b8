/* What tests can make the emulated GPU do, and ask of it. */
#pragma once

#include "core/queue.h"

typedef struct {
    gpu_properties gpu;
    uint64_t random; /* the state from which the order of blocks and threads is drawn */
    bool is_full;    /* allocations fail */
    bool is_capturing;
    bool lacks_products; /* as a machine without cuBLAS does */
    int launches_until_failure; /* negative for never */
    int allocations;            /* that have not been released */
} emulator_state;

extern emulator_state emulator;

/* What tests can make the emulated GPU do, and ask of it. */
#pragma once

#include "gpu/ports.h"

typedef struct {
    gpu_properties gpu;
    int gpu_count;
    int64_t traits[TRAIT_COUNT]; /* by default those of a GPU that is far too slow for host arrays */
    int64_t ports_opened[MAX_GPUS], questions; /* how often the GPUs were counted, which starts CUDA */
    uint64_t random; /* the state from which the order of blocks and threads is drawn */
    bool is_full;    /* allocations fail */
    bool is_capturing;
    bool lacks_products;        /* as a machine without cuBLAS does */
    int launches_until_failure; /* negative for never */
    int allocations;            /* that have not been released */
    size_t largest_allocation;
} emulator_state;

extern emulator_state emulator;

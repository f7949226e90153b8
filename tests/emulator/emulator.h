/* What tests can make the emulated GPU do, and ask of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t random; /* the state from which the order of blocks and threads is drawn */
    bool is_full;    /* allocations fail */
    bool is_capturing;
    int launches_until_failure; /* negative for never */
    int allocations;            /* that have not been released */
} emulator_state;

extern emulator_state emulator;

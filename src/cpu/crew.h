/* Crews: threads of the pool that work on one matrix together, in steps as short as a microsecond.
 *
 * The leader runs the algorithm and hands out each parallel step. The others spin until the next one. The
 * leader does the part of any member that has not begun it, so a member that is late, or never comes, holds
 * nothing up. */
#pragma once

#include "core/workspace.h"

enum { MAX_CREW = 256 };

typedef struct {
    int size;
    char *scratch; /* the leader's; each other member's follows */
    size_t scratch_bytes;
    struct crew_board *board;
} crew;

/* `alone` is a crew of the one thread that does the item, with that thread's scratch. */
typedef void crew_task(const crew *alone, const void *job, int64_t item);

/* Does items 0, ..., count - 1, each on the next thread that is free. */
void crew_loop(const crew *c, crew_task *task, const void *job, int64_t count);

/* Gives each member a run of the items, the same whenever the count is, so that their data stays in its
 * cache. With `backward`, each goes through its run from the end. */
void crew_deal(const crew *c, crew_task *task, const void *job, int64_t count, bool backward);

/* Between these two, a leader and its members take subnormal numbers as zero, if the CPU is of a kind that is
 * a hundred times slower on them. In a scaled matrix they are far below rounding. */
unsigned flush_subnormals(void);
void restore_subnormals(unsigned as_before);

typedef struct {
    /* `memory` is the crew's own. */
    void (*work)(const crew *c, char *memory, const void *job, int64_t item);
    const void *job;
    int64_t count;
    double nanoseconds; /* of an item on one thread, roughly */
    int crews, size;
    size_t crew_bytes, member_bytes;
} crew_batch;

/* Does each item with one of the crews. If the arena has no memory, it only takes their scratch. */
void crews_run(const crew_batch *batch, arena *scratch);

#include "cpu/crew.h"

#include <sched.h>
#include <stdatomic.h>

#include "core/pool.h"

/* Processors fetch cache lines in pairs. A thread spins for some microseconds before it offers its core. */
enum { APART = 128, SPINS = 256 };

/* An announcement is a step's number, and in its low bits how many members have a part in it. */
enum { MEMBER_BITS = 16, MEMBER_MASK = (1 << MEMBER_BITS) - 1 };
constexpr uint64_t DISMISSED = UINT64_MAX;

typedef struct {
    crew_task *task;
    const void *job;
    int64_t count;
    bool is_dealt, backward;
    unsigned mode; /* the leader's */
} step;

/* Only the leader writes `current`, and only when all parts of the step before are done. Whoever takes a part
 * of step s raises its state to 2s - 1, and to 2s when it is done. */
typedef struct crew_board {
    alignas(APART) atomic_uint_least64_t announcement;
    step current;
    alignas(APART) atomic_int_least64_t next_item;
    struct {
        alignas(APART) atomic_uint_least64_t state;
    } parts[];
} crew_board;

static void wait_a_little(int *spins)
{
    if (*spins == SPINS) {
        sched_yield();
        return;
    }
    ++*spins;
    spin_once();
}

#ifdef __x86_64__
enum { FLUSHING = 1 << 15 | 1 << 6 }; /* results and operands */

static unsigned current_mode(void)
{
    return __builtin_ia32_stmxcsr() & FLUSHING;
}

void restore_subnormals(unsigned as_before)
{
    if (current_mode() != as_before)
        __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~(unsigned)FLUSHING) | as_before);
}
#else
enum { FLUSHING = 0 };

static unsigned current_mode(void)
{
    return 0;
}

void restore_subnormals(unsigned)
{
}
#endif

unsigned flush_subnormals(void)
{
    const unsigned before = current_mode();
    restore_subnormals(FLUSHING);
    return before;
}

static crew member_of(const crew *c, int member)
{
    return (crew){1, c->scratch + (size_t)member * c->scratch_bytes, c->scratch_bytes, nullptr};
}

static void do_run(const crew *alone, const step *s, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++)
        s->task(alone, s->job, s->backward ? first + end - 1 - i : i);
}

static void do_part(const crew *c, int part, int parts)
{
    const step s = c->board->current;
    const crew alone = member_of(c, part);
    restore_subnormals(s.mode);
    if (s.is_dealt) {
        do_run(&alone, &s, s.count * part / parts, s.count * (part + 1) / parts);
        return;
    }
    for (int64_t item = 0;
         (item = atomic_fetch_add_explicit(&c->board->next_item, 1, memory_order_relaxed)) < s.count;)
        s.task(&alone, s.job, item);
}

static void do_part_if_free(const crew *c, int part, uint64_t announcement)
{
    const uint64_t taken = 2 * (announcement >> MEMBER_BITS) - 1;
    atomic_uint_least64_t *state = &c->board->parts[part].state;
    uint64_t seen = atomic_load_explicit(state, memory_order_relaxed);
    if (seen >= taken || !atomic_compare_exchange_strong(state, &seen, taken))
        return;
    do_part(c, part, (int)(announcement & MEMBER_MASK));
    atomic_store_explicit(state, taken + 1, memory_order_release);
}

static void lead_step(const crew *c, const step *s)
{
    const int parts = (int)MIN(c->size, s->count);
    if (parts <= 1) {
        const crew alone = member_of(c, 0);
        do_run(&alone, s, 0, s->count);
        return;
    }
    crew_board *board = c->board;
    const uint64_t number =
        (atomic_load_explicit(&board->announcement, memory_order_relaxed) >> MEMBER_BITS) + 1;
    const uint64_t announcement = number << MEMBER_BITS | (uint64_t)parts;
    board->current = *s;
    board->current.mode = current_mode();
    atomic_store_explicit(&board->next_item, 0, memory_order_relaxed);
    atomic_store_explicit(&board->announcement, announcement, memory_order_release);

    do_part(c, 0, parts);
    for (int part = 1; part < parts; part++)
        do_part_if_free(c, part, announcement);
    int spins = 0;
    for (int part = 1; part < parts; part++)
        while (atomic_load_explicit(&board->parts[part].state, memory_order_acquire) != 2 * number)
            wait_a_little(&spins);
}

void crew_loop(const crew *c, crew_task *task, const void *job, int64_t count)
{
    lead_step(c, &(step){task, job, count, false, false, 0});
}

void crew_deal(const crew *c, crew_task *task, const void *job, int64_t count, bool backward)
{
    lead_step(c, &(step){task, job, count, true, backward, 0});
}

static void serve(const crew *c, int member)
{
    for (uint64_t last = 0;;) {
        int spins = 0;
        uint64_t announcement = 0;
        while ((announcement = atomic_load_explicit(&c->board->announcement, memory_order_acquire)) == last)
            wait_a_little(&spins);
        if (announcement == DISMISSED)
            return;
        if (member < (int)(announcement & MEMBER_MASK))
            do_part_if_free(c, member, announcement);
        last = announcement;
    }
}

typedef struct {
    const crew_batch *batch;
    char *memory;
    size_t bytes; /* of each crew */
    atomic_int_least64_t *next_item;
} shift;

/* Returns the crew's own memory. */
static char *take_crew(const crew_batch *batch, arena *scratch, crew *c)
{
    c->size = batch->size;
    c->scratch_bytes = ROUND_UP(batch->member_bytes, APART);
    c->scratch = arena_take(scratch, batch->size * (int64_t)c->scratch_bytes);
    c->board = arena_take(scratch, (int64_t)sizeof *c->board + batch->size * (int64_t)APART);
    return arena_take(scratch, (int64_t)batch->crew_bytes);
}

static char *crew_number(const shift *s, int64_t number, crew *c)
{
    return take_crew(s->batch, &(arena){s->memory + (size_t)number * s->bytes, s->bytes, 0}, c);
}

static void work_alone(const void *job, int seat, int64_t item)
{
    const shift *s = job;
    crew c;
    char *memory = crew_number(s, seat, &c);
    s->batch->work(&c, memory, s->batch->job, item);
}

/* The pool gives out roles in order, and the leaders' come first, so no member waits for a leader who has not
 * started. */
static void play_role(const void *job, int, int64_t role)
{
    const shift *s = job;
    const crew_batch *batch = s->batch;
    crew c;
    char *memory = crew_number(s, role % batch->crews, &c);
    if (role >= batch->crews) {
        const unsigned mode = current_mode();
        serve(&c, (int)(role / batch->crews));
        restore_subnormals(mode);
        return;
    }
    for (int64_t item = 0; (item = atomic_fetch_add(s->next_item, 1)) < batch->count;)
        batch->work(&c, memory, batch->job, item);
    atomic_store(&c.board->announcement, DISMISSED);
}

void crews_run(const crew_batch *batch, arena *scratch)
{
    crew c;
    arena counter = {nullptr, 0, 0};
    take_crew(batch, &counter, &c);
    atomic_int_least64_t next_item = 0;
    const shift s = {batch, arena_take(scratch, batch->crews * (int64_t)counter.used), counter.used,
                     &next_item};
    if (!s.memory)
        return;
    if (batch->size == 1) {
        pool_run(&(pool_loop){work_alone, &s, batch->count, batch->nanoseconds, batch->crews});
        return;
    }
    for (int number = 0; number < batch->crews; number++) {
        crew_number(&s, number, &c);
        atomic_init(&c.board->announcement, 0);
        for (int part = 0; part < batch->size; part++)
            atomic_init(&c.board->parts[part].state, 0);
    }
    const int threads = batch->crews * batch->size;
    pool_run(&(pool_loop){play_role, &s, threads, ONE_AT_A_TIME, threads});
}

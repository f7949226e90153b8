/* A fiber starts through makecontext, once, and then serves block after block. Switches use the compiler's
 * own setjmp and longjmp: swapcontext makes a system call, and AddressSanitizer takes libc's for an
 * unwinding. */
#include "fibers.h"

#include <stdlib.h>
#include <ucontext.h>

#include "platform.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)  // NOLINT(bugprone-reserved-identifier)
#define __sanitizer_finish_switch_fiber(...) // NOLINT(bugprone-reserved-identifier)
#endif

enum { MAX_THREADS = 1024, STACK_BYTES = 64 << 10, POISON = 0xFF };

typedef struct {
    void *to;
    const void *from;
    int bytes;
} pending_copy;

typedef struct {
    void *place[5]; /* for __builtin_setjmp */
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_state;
    bool has_started;
    int exchanges; /* how many shuffles and ballots it has been in */
    pending_copy *copies;
    int copy_count, copy_room;
} fiber;

typedef struct {
    int waiting[MAX_THREADS];
    int count;
} barrier;

/* Exchanges alternate between two sets of words, so that one barrier each is enough. */
typedef struct {
    barrier meeting;
    uint32_t words[2][WARP];
} warp;

static fiber fibers[MAX_THREADS];
static fiber launcher;
static fiber *current;

static struct {
    kernel_entry *entry;
    const void *arguments;
    int64_t index;
    int threads, alive;
    char *shared;
    uint64_t *random;
    int ready[MAX_THREADS], ready_count;
    warp warps[MAX_THREADS / WARP];
    barrier meeting;
    bool any_so_far, any;
} block;

static void live(void);

static void arrive(void)
{
    const void *stack = NULL;
    size_t bytes = 0;
    __sanitizer_finish_switch_fiber(current->sanitizer_state, &stack, &bytes);
    if (!launcher.stack) {
        launcher.stack = stack;
        launcher.stack_bytes = bytes;
    }
}

__attribute__((noinline, no_sanitize_address)) static void resume(void)
{
    static ucontext_t context;
    if (current->has_started)
        __builtin_longjmp(current->place, 1);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = (void *)current->stack, .ss_size = current->stack_bytes};
    context.uc_link = NULL;
    makecontext(&context, live, 0);
    current->has_started = true;
    setcontext(&context);
}

__attribute__((noinline)) static void switch_to(fiber *next)
{
    if (next == current)
        return;
    if (__builtin_setjmp(current->place)) {
        arrive();
        return;
    }
    if (!next->has_started) {
        next->stack = malloc(STACK_BYTES);
        next->stack_bytes = STACK_BYTES;
    }
    __sanitizer_start_switch_fiber(&current->sanitizer_state, next->stack, next->stack_bytes);
    current = next;
    resume();
}

/* Gives way to any fiber that is ready. With none, the block has ended or is stuck. */
static void yield(void)
{
    if (block.ready_count == 0) {
        switch_to(&launcher);
        return;
    }
    int *drawn = &block.ready[random_below(block.random, (uint32_t)block.ready_count)];
    fiber *next = &fibers[*drawn];
    *drawn = block.ready[--block.ready_count];
    switch_to(next);
}

static void release(barrier *b)
{
    while (b->count > 0)
        block.ready[block.ready_count++] = b->waiting[--b->count];
}

/* Threads that have returned count as present at the block's barrier, but not at their warp's. */
static void release_block_if_full(void)
{
    if (block.meeting.count < block.alive)
        return;
    block.any = block.any_so_far;
    block.any_so_far = false;
    release(&block.meeting);
}

static void live(void)
{
    arrive();
    for (;;) {
        block.entry(block.arguments);
        block.alive--;
        release_block_if_full();
        yield();
    }
}

bool run_block(kernel_entry *entry, const void *arguments, launch_shape shape, int64_t index,
               uint64_t *random)
{
    block.entry = entry;
    block.arguments = arguments;
    block.index = index;
    block.threads = block.alive = block.ready_count = shape.threads;
    block.random = random;
    block.meeting.count = 0;
    block.any_so_far = false;
    block.shared = memset(malloc(MAX(shape.shared_bytes, 1)), POISON, shape.shared_bytes);
    for (int i = 0; i < shape.threads; i++) {
        block.ready[i] = i;
        block.warps[i / WARP].meeting.count = 0;
        fibers[i].exchanges = fibers[i].copy_count = 0;
    }
    launcher.has_started = true;
    launcher.stack = NULL;
    current = &launcher;
    yield();

    free(block.shared);
    for (int i = 0; block.alive > 0 && i < shape.threads; i++) {
        free((void *)fibers[i].stack);
        fibers[i].has_started = false;
    }
    return block.alive == 0;
}

int thread_index(void)
{
    return (int)(current - fibers);
}

int block_threads(void)
{
    return block.threads;
}

int64_t block_index(void)
{
    return block.index;
}

char *shared_memory(void)
{
    return block.shared;
}

void warp_barrier(void)
{
    barrier *b = &block.warps[thread_index() / WARP].meeting;
    b->waiting[b->count++] = thread_index();
    if (b->count == WARP)
        release(b);
    yield();
}

bool block_barrier_any(bool condition)
{
    block.any_so_far |= condition;
    block.meeting.waiting[block.meeting.count++] = thread_index();
    release_block_if_full();
    yield();
    return block.any;
}

/* The words of all the warp's lanes. */
static const uint32_t *exchange(uint32_t word)
{
    uint32_t *words = block.warps[thread_index() / WARP].words[current->exchanges++ % 2];
    words[thread_index() % WARP] = word;
    warp_barrier();
    return words;
}

uint32_t warp_ballot(bool condition)
{
    const uint32_t *words = exchange(condition);
    uint32_t ballot = 0;
    for (int lane = 0; lane < WARP; lane++)
        ballot |= words[lane] << lane;
    return ballot;
}

uint32_t shuffle_word(uint32_t word, int source, int lanes)
{
    return exchange(word)[(thread_index() % WARP & -lanes) + (source & (lanes - 1))];
}

uint32_t shuffle_word_xor(uint32_t word, int mask)
{
    return exchange(word)[thread_index() % WARP ^ mask];
}

/* The target holds NaNs until the copy is finished. */
void start_copy(void *to, const void *from, int bytes)
{
    if (((uintptr_t)to | (uintptr_t)from) % (uintptr_t)bytes != 0)
        abort();
    if (current->copy_count == current->copy_room) {
        current->copy_room = 2 * current->copy_room + WARP;
        current->copies = reallocarray(current->copies, (size_t)current->copy_room, sizeof *current->copies);
    }
    current->copies[current->copy_count++] = (pending_copy){memset(to, POISON, (size_t)bytes), from, bytes};
}

void finish_copies(void)
{
    for (int i = 0; i < current->copy_count; i++)
        memcpy(current->copies[i].to, current->copies[i].from, (size_t)current->copies[i].bytes);
    current->copy_count = 0;
}

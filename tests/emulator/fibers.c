/* A fiber starts through makecontext, once, and then serves block after block. Switches do not use libc:
 * swapcontext makes a system call, and AddressSanitizer takes longjmp for an unwinding. */
#include "fibers.h"

#include <stdlib.h>
#include <ucontext.h>

#include "front_barrier.h"
#include "short_warps.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)  // NOLINT(bugprone-reserved-identifier)
#define __sanitizer_finish_switch_fiber(...) // NOLINT(bugprone-reserved-identifier)
#endif

enum { MAX_FIBERS = MAX_BLOCKS * MAX_THREADS, STACK_BYTES = 64 << 10, POISON = 0xFF };

typedef struct {
    void *to;
    const void *from;
    int bytes;
} pending_copy;

typedef struct fiber fiber;

/* A list of fibers that wait. */
typedef struct {
    fiber *first;
    int count;
} barrier;

/* Exchanges alternate between two sets of words, so that one barrier each is enough. */
typedef struct {
    barrier meeting;
    int lanes; /* that have not left */
    lane_bytes words[2][WARP];
} warp;

typedef struct {
    int64_t index;
    int alive;
    char *shared;
    warp warps[MAX_THREADS / WARP];
    barrier meeting, front_meeting;
    bool any_so_far, any;
} block;

struct fiber {
    void *place[5]; /* for swap_stacks */
    block *block;
    int thread;
    int exchanges; /* how many shuffles and ballots it has been in */
    fiber *next;   /* in its barrier */
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_state;
    bool has_started;
    pending_copy *copies;
    int copy_count, copy_room;
};

static fiber fibers[MAX_FIBERS];
static fiber launcher;
static fiber *current;

static struct {
    kernel_entry *entry;
    const void *arguments;
    launch_shape shape;
    block blocks[MAX_BLOCKS];
    int alive;
    uint64_t *random;
    fiber *ready[MAX_FIBERS];
    int ready_count;
    barrier cluster_meeting, listeners;
    bool has_news; /* that the listeners have not had */
} group;

static void live(void);

static void arrive(void)
{
    const void *stack = nullptr;
    size_t bytes = 0;
    __sanitizer_finish_switch_fiber(current->sanitizer_state, &stack, &bytes);
    if (!launcher.stack) {
        launcher.stack = stack;
        launcher.stack_bytes = bytes;
    }
}

[[gnu::noinline, gnu::no_sanitize_address]] static void start(void)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = (void *)current->stack, .ss_size = current->stack_bytes};
    context.uc_link = nullptr;
    makecontext(&context, live, 0);
    current->has_started = true;
    setcontext(&context);
}

/* swap_stacks saves the caller's place in `from`, and goes on from `to`, or with `instead` if there is one.
 */
#ifdef __x86_64__
/* After a longjmp the processor mispredicts every return, which costs a quarter of the emulator's time. */
void swap_stacks(void **from, void **to, void (*instead)(void));
__asm__(".pushsection .text\n"
        "swap_stacks: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    test %rdx, %rdx; jz 1f; jmp *%rdx\n"
        "1:  mov (%rsi), %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
        ".popsection");
#else
[[gnu::noinline, gnu::no_sanitize_address]] static void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

[[gnu::noinline]] static void swap_stacks(void **from, void **to, void (*instead)(void))
{
    if (__builtin_setjmp(from))
        return;
    if (instead)
        instead();
    jump(to);
}
#endif

static void switch_to(fiber *next)
{
    if (next == current)
        return;
    if (!next->has_started) {
        next->stack = malloc(STACK_BYTES);
        next->stack_bytes = STACK_BYTES;
    }
    fiber *previous = current;
    __sanitizer_start_switch_fiber(&current->sanitizer_state, next->stack, next->stack_bytes);
    current = next;
    swap_stacks(previous->place, next->place, next->has_started ? nullptr : start);
    arrive();
}

static void join(barrier *b)
{
    current->next = b->first;
    b->first = current;
    b->count++;
}

static void release(barrier *b)
{
    for (fiber *f = b->first; f; f = f->next)
        group.ready[group.ready_count++] = f;
    *b = (barrier){nullptr, 0};
}

static void tell_listeners(void)
{
    release(&group.listeners);
    group.has_news = false;
}

/* Gives way to any fiber that is ready. With none, the blocks have ended or are stuck. */
static void yield(void)
{
    if (group.ready_count == 0 && group.has_news)
        tell_listeners();
    if (group.ready_count == 0) {
        switch_to(&launcher);
        return;
    }
    fiber **drawn = &group.ready[random_below(group.random, (uint32_t)group.ready_count)];
    fiber *next = *drawn;
    *drawn = group.ready[--group.ready_count];
    switch_to(next);
}

/* News goes out now and then, so that listeners also see messages that are half there. */
void spread_news(void)
{
    group.has_news = true;
    if (random_below(group.random, 64) == 0)
        tell_listeners();
}

void await_news(void)
{
    join(&group.listeners);
    yield();
}

/* Threads that have returned count as present at the block's barrier, but not at their warp's. */
static void release_block_if_full(block *b)
{
    if (b->meeting.count < b->alive)
        return;
    b->any = b->any_so_far;
    b->any_so_far = false;
    release(&b->meeting);
}

/* A block's memory goes when it ends, so that the sanitizer finds messages that come later. */
static void live(void)
{
    arrive();
    for (;;) {
        group.entry(group.arguments);
        group.alive--;
        if (--current->block->alive == 0)
            free(current->block->shared);
        release_block_if_full(current->block);
        yield();
    }
}

static void start_block(int number, int64_t index)
{
    const size_t bytes = group.shape.shared_bytes;
    block *b = &group.blocks[number];
    b->index = index;
    b->alive = group.shape.threads;
    b->meeting = b->front_meeting = (barrier){nullptr, 0};
    b->any_so_far = false;
    b->shared = memset(malloc(MAX(bytes, 1)), POISON, bytes);
    for (int i = 0; i < group.shape.threads; i++) {
        fiber *f = group.ready[group.ready_count] = &fibers[group.ready_count];
        group.ready_count++;
        b->warps[i / WARP].meeting = (barrier){nullptr, 0};
        b->warps[i / WARP].lanes = WARP;
        f->block = b;
        f->thread = i;
        f->exchanges = f->copy_count = 0;
    }
}

bool run_blocks(kernel_entry *entry, const void *arguments, launch_shape shape, int64_t first, int count,
                uint64_t *random)
{
    group.entry = entry;
    group.arguments = arguments;
    group.shape = shape;
    group.random = random;
    group.alive = count * shape.threads;
    group.ready_count = 0;
    group.cluster_meeting = group.listeners = (barrier){nullptr, 0};
    for (int i = 0; i < count; i++)
        start_block(i, first + i);
    launcher.has_started = true;
    launcher.stack = nullptr;
    current = &launcher;
    yield();
    if (group.alive == 0)
        return true;

    for (int i = 0; i < count; i++)
        if (group.blocks[i].alive > 0)
            free(group.blocks[i].shared);
    for (int i = 0; i < count * shape.threads; i++) {
        free((void *)fibers[i].stack);
        fibers[i].has_started = false;
    }
    return false;
}

int thread_index(void)
{
    return current->thread;
}

int block_threads(void)
{
    return group.shape.threads;
}

int64_t block_index(void)
{
    return current->block->index;
}

int grid_blocks(void)
{
    return (int)group.shape.blocks;
}

char *shared_memory(void)
{
    return current->block->shared;
}

void *at_rank(void *mine, int rank)
{
    if (rank >= group.shape.cluster_blocks)
        abort();
    return group.blocks[rank].shared + ((char *)mine - shared_memory());
}

void warp_barrier(void)
{
    warp *w = &current->block->warps[current->thread / WARP];
    join(&w->meeting);
    if (w->meeting.count == w->lanes)
        release(&w->meeting);
    yield();
}

void leave_warp(void)
{
    warp *w = &current->block->warps[current->thread / WARP];
    for (int set = 0; set < 2; set++)
        w->words[set][current->thread % WARP].at[0] = 0;
    if (w->meeting.count == --w->lanes)
        release(&w->meeting);
}

bool block_barrier_any(bool condition)
{
    block *b = current->block;
    b->any_so_far |= condition;
    join(&b->meeting);
    release_block_if_full(b);
    yield();
    return b->any;
}

void block_barrier(void)
{
    block_barrier_any(false);
}

void front_barrier(int threads)
{
    barrier *b = &current->block->front_meeting;
    join(b);
    if (b->count == threads)
        release(b);
    yield();
}

void cluster_barrier(void)
{
    join(&group.cluster_meeting);
    if (group.cluster_meeting.count == group.shape.cluster_blocks * group.shape.threads)
        release(&group.cluster_meeting);
    yield();
}

const lane_bytes *exchange_bytes(const void *mine, size_t bytes)
{
    lane_bytes *words = current->block->warps[current->thread / WARP].words[current->exchanges++ % 2];
    memcpy(&words[current->thread % WARP], mine, bytes);
    warp_barrier();
    return words;
}

uint32_t warp_ballot(bool condition)
{
    const uint32_t word = condition;
    const lane_bytes *words = exchange_bytes(&word, sizeof word);
    uint32_t ballot = 0;
    for (int lane = 0; lane < WARP; lane++)
        ballot |= words[lane].at[0] << lane;
    return ballot;
}

uint32_t warp_max_word(uint32_t word)
{
    const lane_bytes *words = exchange_bytes(&word, sizeof word);
    uint32_t largest = 0;
    for (int lane = 0; lane < WARP; lane++)
        largest = MAX(largest, words[lane].at[0]);
    return largest;
}

uint32_t shuffle_word(uint32_t word, int source, int lanes)
{
    return exchange_bytes(&word, sizeof word)[(thread_index() % WARP & -lanes) + (source & (lanes - 1))]
        .at[0];
}

uint32_t shuffle_word_xor(uint32_t word, int mask)
{
    return exchange_bytes(&word, sizeof word)[thread_index() % WARP ^ mask].at[0];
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

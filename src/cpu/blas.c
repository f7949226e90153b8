#include "cpu/blas.h"

#include <pthread.h>
#include <sys/mman.h>

#include "core/status.h"

/* OpenBLAS's buffer of 32 MiB, and a new thread's stack. */
enum { ROOM_FOR_A_THREAD = 48 << 20 };

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned long next_ticket, now_serving;
    int free_seats;
} gate_state;

#define OPEN_GATE {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0, BLAS_SEATS}

static gate_state gate = OPEN_GATE;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;

static int seats_for(int callers, int threads)
{
    return threads > 1 ? BLAS_SEATS : callers;
}

/* Returns with the lock held. */
static void take_seats(int seats)
{
    pthread_mutex_lock(&gate.lock);
    const unsigned long ticket = gate.next_ticket++;
    while (gate.now_serving != ticket || gate.free_seats < seats)
        pthread_cond_wait(&gate.changed, &gate.lock);
    gate.now_serving++;
    gate.free_seats -= seats;
    pthread_cond_broadcast(&gate.changed);
}

static void return_seats(int seats)
{
    pthread_mutex_lock(&gate.lock);
    gate.free_seats += seats;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.lock);
}

/* A fork waits for the calls in flight, or the child could inherit one of OpenBLAS's locks held. */
static void before_fork(void)
{
    take_seats(BLAS_SEATS);
    pthread_mutex_unlock(&gate.lock);
}

static void after_fork_in_parent(void)
{
    return_seats(BLAS_SEATS);
}

static void after_fork_in_child(void)
{
    gate = (gate_state)OPEN_GATE;
}

static void prepare(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

orthon_status blas_check_room(int threads)
{
    const size_t bytes = (size_t)threads * ROOM_FOR_A_THREAD;
    void *room =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate %zu bytes for LAPACK's buffers", bytes);
    munmap(room, bytes);
    return ORTHON_OK;
}

void blas_enter(int callers, int threads)
{
    pthread_once(&prepared, prepare);
    take_seats(seats_for(callers, threads));
    blas_set_threads(threads);
    pthread_mutex_unlock(&gate.lock);
}

void blas_leave(int callers, int threads)
{
    return_seats(seats_for(callers, threads));
}

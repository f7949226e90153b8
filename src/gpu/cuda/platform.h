/* The kernels' side of the GPU platform, under nvcc. All of CUDA's dialect and all inline PTX are here;
 * tests/emulator/platform.h has the same names for the CPU.
 *
 * Grids and blocks have one dimension. Every thread of a warp takes part in each warp function. */
#pragma once

#include "gpu/runtime.h"

#define INLINE static __device__ __forceinline__
#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)

/* A pair of reals is aligned as this many of them. */
#define PAIR_ALIGNMENT 2

/* Whether kernels heed the queue's gate. Those that do not must take any numbers. */
#ifndef IS_GATED
#define IS_GATED 1
#endif

/* Defines `static kernel name`, which runs body(const arguments *) in blocks of at most `threads`. Registers
 * are limited so that `blocks` such blocks fit on a multiprocessor. */
#define KERNEL(name, body, arguments, threads, blocks)                            \
    static __global__ __launch_bounds__(threads, blocks) void JOIN(body, SUFFIX)( \
        const __grid_constant__ arguments p, const int32_t *gate)                 \
    {                                                                             \
        if (!IS_GATED || !gate || *gate)                                          \
            body(&p);                                                             \
    }                                                                             \
    static kernel name = {(const void *)JOIN(body, SUFFIX), threads, 0}

INLINE int thread_index(void)
{
    return (int)threadIdx.x;
}

INLINE int block_threads(void)
{
    return (int)blockDim.x;
}

INLINE int64_t block_index(void)
{
    return blockIdx.x;
}

INLINE int grid_blocks(void)
{
    return (int)gridDim.x;
}

/* The block's shared memory, aligned to 16 bytes. */
INLINE char *shared_memory(void)
{
    extern __shared__ __align__(16) char memory[];
    return memory;
}

INLINE void warp_barrier(void)
{
    __syncwarp();
}

INLINE void block_barrier(void)
{
    __syncthreads();
}

/* Waits for the whole block, and says whether any thread's `condition` holds. Warps may come to it from
 * different places in the code, which __syncthreads does not allow. */
INLINE bool block_barrier_any(bool condition)
{
    int any;
    asm volatile("{ .reg .pred mine, all; setp.ne.s32 mine, %1, 0; barrier.red.or.pred all, 0, mine;"
                 " selp.s32 %0, 1, 0, all; }"
                 : "=r"(any)
                 : "r"((int)condition)
                 : "memory");
    return any;
}

/* Bit i is the condition of lane i. */
INLINE uint32_t warp_ballot(bool condition)
{
    return __ballot_sync(~0U, condition);
}

/* The word of lane `source` in this lane's group of `lanes`, a power of two. */
INLINE uint32_t shuffle_word(uint32_t word, int source, int lanes)
{
    return __shfl_sync(~0U, word, source, lanes);
}

/* The word of the lane whose number differs from this one's in the bits of `mask`. */
INLINE uint32_t shuffle_word_xor(uint32_t word, int mask)
{
    return __shfl_xor_sync(~0U, word, mask);
}

INLINE unsigned shared_address(const void *memory)
{
    return (unsigned)__cvta_generic_to_shared(memory);
}

/* The same value, but kept in a register. The compiler would otherwise work out again, in the midst of a
 * loop, whatever comes from the thread's index or the shared memory's address, and that has a long latency.
 */
INLINE int pinned(int x)
{
    asm volatile("" : "+r"(x));
    return x;
}

INLINE void *pinned_shared(void *memory)
{
    return __cvta_shared_to_generic((unsigned)pinned((int)shared_address(memory)));
}

/* Starts copying 4, 8 or 16 aligned bytes from global to shared memory. */
INLINE void start_copy(void *to, const void *from, int bytes)
{
    const unsigned address = shared_address(to);
    if (bytes == 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
    else if (bytes == 8)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(address), "l"(from) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
}

/* Waits for the copies that this thread has started. */
INLINE void finish_copies(void)
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

INLINE uint32_t warp_max_word(uint32_t word)
{
    return __reduce_max_sync(~0U, word);
}

/* Two numbers rounded to half precision, and one of them back. */
INLINE uint32_t to_halves(float first, float second)
{
    uint32_t word;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
    return word;
}

INLINE float from_halves(uint32_t word, int which)
{
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)(word >> 16 * which)));
    return x;
}

/* The matrix unit: adds a 16 × 16 matrix of halves times a 16 × 8 one to the sums. Lane 4g + t has, of the
 * sums, columns 2t and 2t + 1 of row g and then of row g + 8. Its terms are 2t and 2t + 1, and then those +
 * 8: in `a` for rows g and g + 8 in turn, and in `b` for column g. */
INLINE void multiply_halves(float sums[4], const uint32_t a[4], const uint32_t b[2])
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* Atomically. */
INLINE void raise_to(uint32_t *maximum, uint32_t value)
{
    atomicMax(maximum, value);
}

INLINE uint32_t draw_number(uint32_t *count)
{
    return atomicAdd(count, 1);
}

/* Messages between blocks that run at once. stages/exchange.h has the protocols, and nothing else should use
 * these. First those through global memory. */

/* Stores a word whole, for all blocks to see soon, in no order with other stores. */
INLINE void post_word(uint64_t *to, uint64_t word)
{
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(word) : "memory");
}

/* Reads two words, aligned to 16 bytes and each whole, as they are now. */
INLINE void peek_words(uint64_t words[2], const uint64_t *from)
{
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(words[0]), "=l"(words[1])
                 : "l"(from)
                 : "memory");
}

/* Adds one to the count, after all that this thread has written or seen written. */
INLINE void count_up(uint32_t *count)
{
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(count) : "memory");
}

/* Reads the count, before all that this thread reads later. */
INLINE uint32_t read_count(const uint32_t *count)
{
    uint32_t value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(count) : "memory");
    return value;
}

/* For a loop that has looked for another block's message in vain. */
INLINE void await_news(void)
{
}

/* Within a cluster, a `tally` in shared memory counts the bytes that arrive in each round. */
typedef uint64_t tally;

/* PTX that only a GPU with clusters has. The build clears HAS_CLUSTER_CODE if such a GPU might run older
 * code. */
#ifndef HAS_CLUSTER_CODE
#define HAS_CLUSTER_CODE 1
#endif
#if __CUDA_ARCH__ >= 900
#define CLUSTER_PTX(text) text
#else
#define CLUSTER_PTX(text) "trap;"
#endif

INLINE void cluster_barrier(void)
{
    asm volatile(CLUSTER_PTX("barrier.cluster.arrive; barrier.cluster.wait;")::: "memory");
}

/* By one thread, before a cluster_barrier. */
INLINE void start_tally(tally *t)
{
    asm volatile(CLUSTER_PTX("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;")
                 :
                 : "r"(shared_address(t))
                 : "memory");
}

/* By one thread, once a round. */
INLINE void expect_bytes(tally *t, int bytes)
{
    asm volatile(CLUSTER_PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;")
                 :
                 : "r"(shared_address(t)), "r"(bytes)
                 : "memory");
}

/* Waits for the bytes of a round, counted from 0, which may then be read. */
INLINE void await_bytes(tally *t, int round)
{
    asm volatile(CLUSTER_PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                             " @!done bra again; }")
                 :
                 : "r"(shared_address(t)), "r"(round & 1)
                 : "memory");
}

/* Sends one word or two, aligned as a whole, to the cluster's block `rank`: to the place in its shared memory
 * that `to` has in this block's, and counted by its `t`. */
INLINE void send_words(void *to, const uint64_t *words, int count, int rank, tally *t)
{
#define AT_RANK "{ .reg .u32 to, t; mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 t, %1, %2;"
#define SEND " st.async.shared::cluster.mbarrier::complete_tx::bytes"
    if (count == 1)
        asm volatile(CLUSTER_PTX(AT_RANK SEND ".b64 [to], %3, [t]; }")
                     :
                     : "r"(shared_address(to)), "r"(shared_address(t)), "r"(rank), "l"(words[0])
                     : "memory");
    else
        asm volatile(CLUSTER_PTX(AT_RANK SEND ".v2.b64 [to], {%3, %4}, [t]; }")
                     :
                     : "r"(shared_address(to)), "r"(shared_address(t)), "r"(rank), "l"(words[0]),
                       "l"(words[1])
                     : "memory");
}

INLINE int count_bits(uint32_t word)
{
    return __popc(word);
}

/* 32 for zero. */
INLINE int trailing_zeros(uint32_t word)
{
    return __clz((int)__brev(word));
}

/* `bits` moved up by one, with the top bit of `word` coming in. */
INLINE uint32_t shift_in_sign(uint32_t bits, uint32_t word)
{
    return __funnelshift_l(word, bits, 1);
}

INLINE float estimate_reciprocalf(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE double estimate_reciprocal(double x)
{
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
    return x;
}

INLINE float estimate_inverse_rootf(float x)
{
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE double estimate_inverse_root(double x)
{
    asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
    return x;
}

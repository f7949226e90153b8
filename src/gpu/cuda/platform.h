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

/* Defines `static kernel name`, which runs body(const arguments *) in blocks of at most `threads`. Registers
 * are limited so that `blocks` such blocks fit on a multiprocessor. */
#define KERNEL(name, body, arguments, threads, blocks)                            \
    static __global__ __launch_bounds__(threads, blocks) void JOIN(body, SUFFIX)( \
        const __grid_constant__ arguments p)                                      \
    {                                                                             \
        body(&p);                                                                 \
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

/* Starts copying 4, 8 or 16 aligned bytes from global to shared memory. */
INLINE void start_copy(void *to, const void *from, int bytes)
{
    const unsigned address = (unsigned)__cvta_generic_to_shared(to);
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

/* What the kernel files offer to the routes. Each file is compiled once per type, and those with arrays in
 * registers also once per size class, which is the largest number of rows that the build takes. */
#pragma once

#include "core/problem.h"
#include "gpu/runtime.h"

BEGIN_C

enum { THREAD_LIMIT = 4, TEAM_LIMIT = 32, CLASS_COUNT = 3 };

/* The builds of a name for all classes, as [class][type]. */
#define EACH_CLASS(name) EACH_TYPE(name##_8), EACH_TYPE(name##_16), EACH_TYPE(name##_32)
#define EACH_THREAD_CLASS(name) EACH_TYPE(name##_2), EACH_TYPE(name##_3), EACH_TYPE(name##_4)

/* Queues the kernels for a problem whose batch is not empty. */
typedef orthon_status launcher(const queue *q, const problem *p);

/* m, n ≤ the class. */
launcher EACH_THREAD_CLASS(thread_eigh), EACH_THREAD_CLASS(thread_svd), EACH_THREAD_CLASS(thread_qr);

/* Square, with 1 ≤ n ≤ the class. */
launcher EACH_CLASS(ql), EACH_CLASS(golub_kahan), EACH_CLASS(divide_eigh), EACH_CLASS(divide_svd);

/* m ≤ the class and n ≤ TEAM_LIMIT. */
launcher EACH_CLASS(register_qr);

/* min(m, n) ≤ TEAM_LIMIT, and skinny_qr_bytes within the device's shared memory. */
launcher EACH_TYPE(skinny_qr);
typedef size_t shared_need(const problem *p);
shared_need EACH_TYPE(skinny_qr_bytes);

typedef struct {
    orthon_view target, source;
} view_pair;
typedef orthon_status pair_launcher(const queue *q, const view_pair *p);

/* target = source, which may be real where the target is complex. */
pair_launcher EACH_TYPE(copy_view);

/* The first k columns of target times source, which is k × k with k ≤ TEAM_LIMIT, in place. */
pair_launcher EACH_TYPE(multiply_right);

/* The entry of an EACH_CLASS table for the smallest class that takes so many rows. */
static inline launcher *launcher_for(launcher *const table[CLASS_COUNT * TYPE_COUNT], int64_t rows,
                                     int64_t type)
{
    const int size_class = rows <= 8 ? 0 : rows <= 16 ? 1 : 2;
    return table[(int64_t)size_class * TYPE_COUNT + type];
}

/* The smallest b with 2^b ≥ count. */
static inline int bits_for(int64_t count)
{
    int bits = 0;
    while ((int64_t)1 << bits < count)
        bits++;
    return bits;
}

/* Blocks of at most `max_warps` for `warps` that each need `warp_bytes` of shared memory. Blocks are smaller
 * where that takes an eighth of the work off the fullest multiprocessor. */
static inline launch_shape shape_for_warps(const queue *q, int64_t warps, int max_warps, size_t warp_bytes)
{
    const int64_t fitting = (int64_t)(q->gpu.shared_bytes / MAX(warp_bytes, 1));
    const int64_t even_share = DIVIDE_UP(warps, q->gpu.multiprocessors);
    int64_t each = MAX(MIN(fitting, max_warps), 1);
    while (each > 1 && 7 * ROUND_UP(even_share, each) > 8 * even_share)
        each--;
    return independent_blocks(DIVIDE_UP(warps, each), (int)each, (size_t)each * warp_bytes);
}

END_C

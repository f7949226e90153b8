/* The classes of the kernels that hold a matrix in registers. A thread has a tile of R rows and C columns, so
 * many LANES have the same rows, and a multiprocessor has registers for so many WARPS.
 *
 * The first classes are for one block. The including file sets ALONE_CLASSES to their number, and
 * ALONE_SHAPE_0 and so on to their shapes: each one constant, with two decimal digits for each of those
 * numbers. The three classes for teams of blocks follow. */
#pragma once

#include "gpu/stage_launchers.h"
#include "math/scalar.h"

#define TILE(rows, columns, lanes, warps) ((((rows) * 100 + (columns)) * 100 + (lanes)) * 100 + (warps))
#define BY_ELEMENT(of_4, of_8, of_16) (sizeof(scalar) == 4 ? (of_4) : sizeof(scalar) == 8 ? (of_8) : (of_16))

#define IS_ALONE (SIZE_CLASS < ALONE_CLASSES)
#if IS_ALONE
#define SHAPE JOIN(ALONE_SHAPE, SIZE_CLASS)
#elif SIZE_CLASS == ALONE_CLASSES
#define SHAPE BY_ELEMENT(TILE(4, 8, 32, 16), TILE(4, 8, 32, 8), TILE(2, 4, 32, 12))
#elif SIZE_CLASS == ALONE_CLASSES + 1
#define SHAPE BY_ELEMENT(TILE(8, 8, 32, 8), TILE(8, 8, 32, 8), TILE(4, 4, 32, 8))
#else
#define SHAPE BY_ELEMENT(TILE(16, 8, 32, 8), TILE(12, 6, 32, 8), TILE(8, 4, 32, 8))
#endif

enum {
    R = SHAPE / 1000000,
    C = SHAPE / 10000 % 100,
    LANES = SHAPE / 100 % 100,
    WARPS = SHAPE % 100,
    REGISTERS = 2048 / WARPS / 8 * 8,
    SUMS = R == 12 ? 16 : R /* a power of two */
};

static inline launch_shape resident_launch_shape(const resident_job *job, size_t shared_bytes)
{
    const resident_shape *s = &job->shape;
    const launch_shape shape = {job->r.matrix.batch * s->blocks, s->warps * WARP, shared_bytes,
                                s->kind == IN_CLUSTER ? s->blocks : 1, s->kind == IN_GRID};
    return shape;
}

/* The tuning parameters of the bulge chase and of its back-transformation. */
#pragma once

#include "core/common.h"
#include "core/parameters.h"

/* The diagonals of the band beside its main one are the size class of its kernels. A wide window in
 * complex128 would not fit in the chase's registers. */
enum { NARROW_WIDTH = 32, WIDE_WIDTH = 64 };

static inline int chase_width(unsigned parameters, int64_t type)
{
    return type == ORTHON_COMPLEX128 || parameters & NARROW_BAND ? NARROW_WIDTH : WIDE_WIDTH;
}

/* The builds of a name, and the place of one among them. */
#define EACH_BAND_WIDTH(name) EACH_TYPE(name##_32), name##_64_f32, name##_64_f64, name##_64_c64

static inline int band_build(int64_t type, int64_t width)
{
    return (width == WIDE_WIDTH ? TYPE_COUNT : 0) + (int)type;
}

/* The columns that a block carries through the reflectors: a multiple of 16, up to 128. */
enum { PLAIN_SLAB = 64, WIDE_SLAB = 128 };

static inline int chase_slab(unsigned parameters)
{
    return parameters & WIDE_SLABS ? WIDE_SLAB : PLAIN_SLAB;
}

/* The windows of the band whose reflectors it applies in one pass over those columns. */
#define CHASE_PASS_WINDOWS(type, width) \
    ((type) == ORTHON_COMPLEX128 ? 1 : ((type) == ORTHON_COMPLEX64 ? 2 : 3) - ((int)(width) == WIDE_WIDTH))

/* A panel's entries as vectors. A `scalar` here is LANES rows of a column, or one number in all lanes. */
#pragma once

#include "cpu/panel.h"
#include "cpu/vectors.h"

INLINE scalar load(panel a, int64_t i, int64_t j)
{
    const panel at = from_entry(a, i, j);
    return make_scalar(load_vector(at.at), load_vector(part_of(at, IS_COMPLEX).at));
}

INLINE void store(panel a, int64_t i, int64_t j, scalar x)
{
    const panel at = from_entry(a, i, j);
    store_vector(at.at, real_part(x));
    if (IS_COMPLEX)
        store_vector(part_of(at, 1).at, imaginary_part(x));
}

INLINE scalar spread_entry(panel a, int64_t i, int64_t j)
{
    const panel at = from_entry(a, i, j);
    return make_scalar(load_spread(at.at), load_spread(part_of(at, IS_COMPLEX).at));
}

/* Number i of an array of scalars. */
INLINE scalar spread(const element *scalars, int64_t i)
{
    return make_scalar(REAL(scalars[PARTS * i]), REAL(scalars[PARTS * i + IS_COMPLEX]));
}

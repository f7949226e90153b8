/* A reflector goes to the workspace with its vector scaled to a length near 1, as products are accurate only
 * next to their largest entries. The scaling is exact. A reflector that is I gets a vector of zeros. */
#pragma once

#include "math/reflector.h"
#include "math/scaling.h"

INLINE scaling stored_scaling(reflector h)
{
    scaling by = scaling_for(real_magnitude(real_part(h.head)));
    by.apply = choose_real(real_part(h.head) == 0, 0, by.apply);
    return by;
}

INLINE scalar stored_gamma(reflector h)
{
    const real undo = stored_scaling(h).undo;
    return scale(undo, scale(undo, h.gamma));
}

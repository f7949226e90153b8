/* One form for all of the library's decompositions. */
#pragma once

#include "orthon.h"

/* The arrays of a call. Those that an operation leaves out are null. */
enum { A, LEFT, VALUES, RIGHT, ARRAY_COUNT };

static inline orthon_status call_library(const orthon_context *context, long operation,
                                         orthon_triangle triangle, orthon_view *const views[ARRAY_COUNT])
{
    if (operation <= ORTHON_EIGVALSH)
        return orthon_eigh(context, views[A], triangle, views[VALUES], views[LEFT], nullptr);
    if (operation <= ORTHON_SVDVALS)
        return orthon_svd(context, views[A], views[LEFT], views[VALUES], views[RIGHT], nullptr);
    return orthon_qr(context, views[A], views[LEFT], views[RIGHT], nullptr);
}

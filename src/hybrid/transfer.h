/* Host arrays of any strides to and from packed copies on a GPU, by several threads through ports. */
#pragma once

#include "core/workspace.h"

/* Room on `device` for a packed copy of the view, with the same axis contiguous. */
orthon_view take_mirror(arena *scratch, const orthon_view *like, int64_t device);

typedef enum { TO_GPU, TO_HOST } direction;

/* Returns when the copy is complete. No work may be queued on the mirror. */
orthon_status transfer(const orthon_view *host, const orthon_view *mirror, direction way, int threads);

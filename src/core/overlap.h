/* Whether checked views share memory. Views that interleave without touching, such as two slices of one
 * array, do not. A layout too tangled to decide quickly counts as overlapping. */
#pragma once

#include "core/common.h"

enum { MAX_VIEWS = 8 };

/* Whether two of at most MAX_VIEWS views overlap, and if so which. */
bool find_overlap(const orthon_view *views, int count, int *later, int *earlier);

bool view_overlaps_itself(const orthon_view *view);

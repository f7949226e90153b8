/* Whether checked views share memory. Views that interleave without touching, such as two slices of one
 * array, do not. A layout too tangled to decide quickly counts as overlapping. */
#pragma once

#include "core/common.h"

bool views_overlap(const orthon_view *a, const orthon_view *b);
bool view_overlaps_itself(const orthon_view *view);

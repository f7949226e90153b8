/* The first stage of a two-stage reduction, which leaves `chase_width` diagonals beside the main one. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

size_t hermitian_to_band_bytes(const queue *q, const orthon_view *matrices);
size_t general_to_band_bytes(const queue *q, const orthon_view *matrices);

/* A = Q B Qᴴ, or A = Q B Pᴴ for a matrix that is stored transposed. B is left in the lower triangle of what
 * is stored, with entries of no meaning round it. Each side has room for n reflectors, and number j starts in
 * row j. `band` is not used. */
orthon_status hermitian_to_band(const queue *q, const reduction *r, arena scratch);
orthon_status general_to_band(const queue *q, const reduction *r, arena scratch);

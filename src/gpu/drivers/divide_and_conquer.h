/* The solve stage with vectors, for bands of more than WARP rows: T = Z Λ Zᵀ, or with two `sides` B = X Σ Yᵀ.
 */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Room for the Z of each band, which is real and row-major. With two sides, the batch has every Y and then
 * every X. */
orthon_view take_band_vectors(arena *scratch, const orthon_view *band, int sides);

size_t divide_and_conquer_bytes(const orthon_view *band, int sides);

/* A `z` that has been cut to fewer columns gets the vectors after the `skipped` ones. `scratch` must start
 * where take_band_vectors ended. */
orthon_status divide_and_conquer(const queue *q, const orthon_view *band, int sides, spectrum out,
                                 orthon_view z, int64_t skipped, arena scratch);

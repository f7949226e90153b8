/* The solve stage of eigh with vectors: T = Z Λ Zᵀ, for bands of more than WARP rows. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Room for the Z of each band, which is real and row-major. */
orthon_view take_band_vectors(arena *scratch, const orthon_view *band);

size_t divide_and_conquer_bytes(const orthon_view *band);

orthon_status divide_and_conquer(const queue *q, const orthon_view *band, spectrum out, orthon_view z, arena scratch);

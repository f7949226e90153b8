/* The reduction stage of eigh, at any size: A = Q T Qᴴ. */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Whether matrices of this size are too large for the chip, so that their reduction needs products. */
bool tridiagonalize_needs_products(const queue *q, int64_t type, int64_t n);

size_t tridiagonalize_bytes(const queue *q, const orthon_view *matrices);

/* Overwrites the matrices, which come from the load stage. The reflectors must be zero before. */
orthon_status tridiagonalize(const queue *q, const reduction *r, arena scratch);

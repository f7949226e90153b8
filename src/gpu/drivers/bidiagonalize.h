/* The reduction stage of the SVD of square matrices, at any size: A = Q B Pᴴ. */
#pragma once

#include "core/workspace.h"
#include "gpu/bidiagonal_launchers.h"

/* Whether matrices of this size are too large for the chip, so that their reduction needs products. */
bool bidiagonalize_needs_products(const queue *q, int64_t type, int64_t n);

size_t bidiagonalize_bytes(const queue *q, const orthon_view *matrices);

/* Overwrites the matrices, which come from the load stage. The reflectors must be zero before. */
orthon_status bidiagonalize(const queue *q, const reduction *r, arena scratch);

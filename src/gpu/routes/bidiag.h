/* The SVD of a chunk of any shape, with `method` for its squares, or with the route `packed` if that is null.
 * These are the parts of a chunk_solver. */
#pragma once

#include "gpu/drivers/through_band.h"

int64_t svd_matrix_bytes(const problem *p);
size_t svd_chunk_bytes(const queue *q, const band_method *method, const problem *p);
orthon_status solve_svd_chunk(const queue *q, const band_method *method, const problem *p, arena scratch);

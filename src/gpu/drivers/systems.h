/* The stages of large linear systems, on a chunk's working copies. Each takes the scratch memory that its
 * _bytes function says. */
#pragma once

#include "gpu/drivers/gemm.h"
#include "gpu/system_launchers.h"

orthon_status system_pass_over(const queue *q, const system_memory *m, system_pass pass);

/* The whole task, from the caller's A to the caller's factor and info. */
orthon_status factor_cholesky(const queue *q, const system_memory *m, arena scratch);
size_t cholesky_bytes(const orthon_view *a);
bool cholesky_needs_products(const orthon_view *a);

/* In place in m->both, whose B only has its rows exchanged. */
orthon_status factor_lu(const queue *q, const system_memory *m, arena scratch);
size_t lu_bytes(const queue *q, const orthon_view *a);
bool lu_fits(const queue *q, const orthon_view *a);

/* X = T⁻¹ X for a row-major X. T is a working copy or its adjoint, or in any layout if X has few columns.
 * Then this raises the `magnitudes`, if given, of triangles that are not finite. */
orthon_status sweep(const queue *q, substitution_job job, uint32_t *magnitudes, arena scratch);
size_t sweep_bytes(const orthon_view *x);
bool has_few_columns(const orthon_view *x);

/* The way for many columns, which takes any number. `products` is from gemm_take. */
orthon_status sweep_by_halves(const queue *q, const substitution_job *job, void *products);

/* C -= A B for row-major views, of which A may be an adjoint. `memory` is from gemm_take. */
orthon_status subtract_exact_product(const queue *q, orthon_view c, factor a, orthon_view b, void *memory);

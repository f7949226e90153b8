/* The product stage, over views. Each must be row-major or column-major. Large products in single precision
 * go to the matrix units, and the others to cuBLAS. */
#pragma once

#include "core/workspace.h"

typedef enum { SET_TO, SUBTRACT } gemm_update;

/* One factor may be conjugated, if it is laid out the other way than C, as an adjoint is. */
typedef struct {
    orthon_view view;
    bool is_conjugated;
} factor;

factor plain(orthon_view view);
factor adjoint_of(orthon_view view);

/* Whether a caller's view is laid out as if it were in the workspace. */
bool suits_products(orthon_view view);

void *gemm_take(arena *scratch);

/* C = A B, or C - A B. `memory` is from gemm_take. */
orthon_status gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, void *memory);

/* The same with room of its own, which lets a large product in single precision split each operand only
 * once. Then its error does not grow with the number of terms. */
orthon_status large_gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, arena room);

/* Likewise C = A B, with the sums always cut into parts. That is for factors that may have long runs of equal
 * entries, as reflectors do, whose roundings do not cancel. */
orthon_status gemm_in_parts(const queue *q, orthon_view c, factor a, factor b, arena room);

/* Likewise C - A B, for a square C and terms that need no parts. Only the entries below its
 * diagonal, or less than `diagonals` above it, are sure to be changed. */
orthon_status subtract_lower(const queue *q, orthon_view c, int diagonals, factor a, factor b, arena room);

/* Likewise C - L Lᴴ on and below the diagonal, for row-major views. It is quickest with large_gemm_bytes for
 * range_terms. */
orthon_status subtract_gram(const queue *q, orthon_view c, orthon_view l, arena room);

/* Likewise C = A B, a range of terms at a time. It is quickest with large_gemm_bytes for range_terms. */
orthon_status gemm_in_ranges(const queue *q, orthon_view c, factor a, factor b, arena room);
int64_t range_terms(int64_t type);

/* The most terms that a part of such a sum may have. */
int64_t short_sum_terms(int64_t terms);

/* Those work in any room from here, but are quickest with the bytes below. Their bits depend on its size.
 */
arena gemm_take_room(arena *scratch, size_t bytes);
size_t large_gemm_bytes(const orthon_view *c, int64_t terms);

/* The room in which gemm_in_parts can do its parts side by side, for a column-major C. */
size_t gemm_parts_bytes(const orthon_view *c, int64_t terms);

/* Adds up each matrix's neighbouring parts. Both views are column-major. */
orthon_status add_up_parts(const queue *q, orthon_view target, orthon_view parts, bool adds_target);

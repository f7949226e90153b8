/* The values and vectors of a real tridiagonal or upper bidiagonal band, by divide and conquer.
 *
 * The band is cut into leaves, and neighbouring parts are merged. A part that spans rows lo to hi keeps its
 * values, and its vectors' columns, in those slots, in no order. A tridiagonal band is torn at each cut. A
 * bidiagonal part lacks its last row, unless it ends the band, and so has a null vector in its last slot.
 *
 * A merge needs only the first and last rows of the right vectors. Those are kept apart, so the values alone
 * take O(n²) operations. */
#pragma once

#include "cpu/cores/algebra.h"

typedef struct {
    int64_t n;
    bool is_bidiagonal;
    int sides;      /* that get vectors: none, the right one, or both */
    real *d, *e;    /* e[i] is between i and i + 1, and the last is zero */
    real *values;   /* by slot */
    int32_t *order; /* the slots of each part, by ascending value */
    real *edges[2];
    panel vectors[2];

    /* A merge uses its own rows and columns of these. */
    panel gathered[2];
    secular_equation equation;
    int32_t *slots, *deflated, *targets;
    uint8_t *halves;
} band;

#define take_band REAL_TYPED(cpu_take_band)
#define dividing_bytes REAL_TYPED(cpu_dividing_bytes)
#define solve_halves REAL_TYPED(cpu_solve_halves)
#define merge_halves REAL_TYPED(cpu_merge_halves)
#define bisect_band REAL_TYPED(cpu_bisect_band)
#define merge_parts REAL_TYPED(cpu_merge_parts)
#define combine_vectors REAL_TYPED(cpu_combine_vectors)

void take_band(arena *scratch, int64_t n, bool is_bidiagonal, bool wants_vectors, band *b);

/* Of a thread's scratch. */
size_t dividing_bytes(const band *b);

/* Where part number `i` of the 2^depth parts starts. Parts are whole leaves, and may be empty. */
INLINE int64_t part_start(const band *b, int depth, int64_t i)
{
    return MIN(LEAF * (DIVIDE_UP(b->n, LEAF) * i >> depth), b->n);
}

/* All but the last merge. Returns whether it converged. */
bool solve_halves(const crew *c, const band *b);

/* The last merge only combines columns, so the rows of each half may have been transformed meanwhile. */
void merge_halves(const crew *c, const band *b);

/* Finds the values instead, if they alone are wanted and the band suits bisection. Returns whether it did. */
bool bisect_band(const band *b);

/* Merges the parts on both sides of `cut`. */
void merge_parts(const crew *c, const band *b, span whole, int64_t cut);

/* The last step of a merge, with rows and columns counted from the part's first. The vectors of the poles are
 * gathered: those before place `with_top` have entries above the cut, and those from `top_only` on below it.
 */
typedef struct {
    const secular_equation *s;
    int sides;
    int64_t size, cut, with_top, top_only;
    const panel *gathered, *vectors;
    real *const *edges;
} combination;

/* Sets the vectors and edges of the roots. */
void combine_vectors(const crew *c, const combination *g);

/* The slot of the j-th eigenvalue from below, or singular value from above. */
INLINE int64_t slot_of(const band *b, int64_t j)
{
    return b->order[b->is_bidiagonal ? b->n - 1 - j : j];
}

/* Those columns of [Z 0; 0 I], for the vectors Z of one side in the order of the results. */
INLINE void copy_band_vectors(const band *b, int side, span columns, panel to)
{
    clear_columns(to, (span){0, length_of(columns)});
    for (int64_t j = columns.first; j < columns.end; j++) {
        real *x = column(to, j - columns.first).at;
        if (j < b->n)
            memcpy(x, column(b->vectors[side], slot_of(b, j)).at, (size_t)b->n * sizeof *x);
        else
            x[j] = 1;
    }
}

INLINE void store_band_values(const band *b, real factor, const orthon_view *values, int64_t index)
{
    for (int64_t j = 0; j < b->n; j++)
        *value_at(values, index, j) = factor * b->values[slot_of(b, j)];
}

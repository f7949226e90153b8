/* The kernels of the route `cores`: the loops that are compiled for each width of vector. Each runs on one
 * thread. `on_columns()` and its like give the table for the width in use. */
#pragma once

#include "cpu/panel.h"
#include "cpu/width.h"

/* Kernels on whole grains of rows: `rows` is padded, and panels are fastest if they start at a grain. A
 * vector is the first column of a panel. Factors and results of type `element *` are arrays of scalars. */
typedef struct {
    /* results = Aᴴ x */
    void (*inner_products)(int64_t rows, int64_t count, panel a, panel x, element *results);
    /* y += A · factors */
    void (*add_columns)(int64_t rows, int64_t count, panel a, const element *factors, panel y);
    /* y = the sum of a power of two of columns, up to MAX_PAIRED. y may be the first. */
    void (*sum_in_pairs)(int64_t rows, int count, panel a, int64_t step, panel y);
    /* y = factor · x, where y may be x */
    void (*scale)(int64_t rows, const element *factor, panel x, panel y);
    /* A = (I - τ v vᴴ) A */
    void (*reflect)(int64_t rows, int64_t count, panel a, panel v, const element *tau);
    /* Turns x, from row `top` of its first grain on, into a reflector's v, with 1 there and zeros above.
     * Returns β, and in `scalars` τ and the factor that the tail got. */
    element (*turn_into_reflector)(int64_t rows, int64_t top, panel x, element *scalars);
    /* `first` is at a grain, and `end` anywhere. */
    void (*clear)(int64_t first, int64_t end, panel x);
    /* Of all entries, as in math/scaling.h. */
    uint32_t (*magnitude)(int64_t rows, int64_t count, panel a);
    /* Under math/sign_rule.h, for a unit vector. */
    int64_t (*leading_row)(int64_t rows, panel x);

    /* The next two go once over columns `first` to `end`, forward or backward. They may take in others from
     * the grain of `first` on, which must be finite. `end` is at a multiple of COLUMN_GROUP. */

    /* y += those columns' share of A x, for a Hermitian A of which the lower triangle and the whole of each
     * grain on the diagonal are stored. x is zero above `first`, unless that is at a multiple too. */
    void (*hermitian_product)(int64_t rows, int64_t first, int64_t end, bool backward, panel a, panel x,
                              panel y);
    /* For each column c: y_c = τ (y_c + A_cᴴ u), r_c += conj(A[top, c]) - y_c, and x += A_c r_c. */
    void (*both_products)(int64_t rows, int64_t first, int64_t end, bool backward, panel a, int64_t top,
                          panel u, const element *tau, panel y, panel r, panel x);
} column_kernels;

enum { COLUMN_GROUP = 8, MAX_PAIRED = 32 };

/* A factor of a product: a panel, or its conjugate transpose. */
typedef struct {
    panel of;
    bool is_adjoint;
} operand;

typedef enum { ASSIGN, ADD, SUBTRACT } accumulation;

/* C = A B, C += A B or C -= A B, where C is m × n, at any alignment. An entry's bits depend only on its row
 * of A and its column of B. */
typedef struct {
    int64_t m, n, k;
    operand a, b;
    accumulation how;
    panel c;
} product;

typedef struct {
    void (*multiply)(const product *p);
} product_kernels;

/* A block of SQUARE × SQUARE in a band, and the reflector that reaches it. Both start in row `top` of a
 * window, which is whole grains. The vector is zero in the other rows, and the band is finite there. */
typedef struct {
    int64_t top;
    panel a, v;
    element *tau;
} band_block;

enum { WINDOW = SQUARE + GRAIN };

typedef struct {
    /* A = Hᴴ A H, for a Hermitian A with both triangles. */
    void (*reflect_both_sides)(const band_block *b);
    /* A = Gᴴ A H, where G leaves one entry in the first column, and then takes the place of H. */
    void (*clear_first_column)(const band_block *b);
    /* A = Hᴴ A G, likewise for the first row. */
    void (*clear_first_row)(const band_block *b);
} bulge_kernels;

/* In a group of STAGGER reflectors of SQUARE entries, each starts a row below the one before. The column of
 * v_g goes on with τ_g, and then with τ_g v_gᴴ v_h for the later ones h of its group. */
enum { STAGGER = 6, STAGGERED_ROWS = SQUARE + GRAIN };

typedef struct {
    /* Xᵀ = H_0 H_1 ... Xᵀ, for `count` rows of X, which are padded to whole multiples of SQUARE / PARTS. */
    void (*apply)(int64_t count, int64_t groups, panel v, panel x);
} staggered_kernels;

/* A step of a QR whose matrices lie row by row, as the columns of panels of one pitch. It turns [top; A] into
 * [R; 0], with n columns, and leaves the reflectors in A and in the notes. `top` is upper triangular, with
 * padded rows. A LEADING block has no such top: its own first rows are called so, and become R. */
typedef struct {
    enum { LEADING, DENSE, TRIANGULAR } kind;
    int64_t rows, n;
    panel top, a;
    element *notes; /* ROW_NOTES scalars for each of padded(n) columns */
} row_block;

enum { ROW_NOTES = 2 * GRAIN };

typedef struct {
    void (*factor)(const row_block *b);
    /* [top; X] = Q [top; X]. With `is_triangular`, top is so and X is zero. */
    void (*multiply)(const row_block *b, panel top, panel x, bool is_triangular);
    /* For `count` rows: highest[j] becomes at least the largest part in column j, where NaN is above all. */
    void (*raise_magnitudes)(int64_t n, int64_t count, panel x, element *highest);
    /* Column j times factors[j]. */
    void (*scale_lanes)(int64_t n, int64_t count, panel x, const element *factors);
} row_kernels;

/* Which matrix of a copy is not a panel. */
typedef enum { NEITHER, SOURCE, TARGET } outsider;

/* Kernels on real matrices of any size and alignment. */
typedef struct {
    /* `from` has a unit stride. `stored_rows` is `rows`, or that padded with zeros to whole vectors. */
    void (*pack)(int64_t rows, int64_t count, const grid *from, panel to, int64_t stored_rows);
    /* Goes down the columns, so `to` should have its smaller stride there. */
    void (*copy)(int64_t rows, int64_t count, const grid *from, const grid *to, outsider outside);
    /* Between a complex panel and columns `stride` apart in which the parts alternate. */
    void (*alternate)(int64_t rows, int64_t count, panel parts, element *pairs, int64_t stride, bool splits);
    /* Two columns, as in math/rotation.h. */
    void (*rotate)(int64_t rows, element c, element s, element *x, element *y);
} matrix_kernels;

enum { LEAF = 8, LEAVES_TOGETHER = GRAIN };

/* A piece of a band, padded with zeros. With `has_null`, a bidiagonal one lacks its last row, and its last
 * right vector is its null vector. */
typedef struct {
    element d[LEAF], e[LEAF]; /* e[i] is between i and i + 1. The values replace d, in no order. */
    bool has_null;
    element vectors[2][LEAF][LEAF]; /* right, or eigenvectors; and left */
} leaf;

typedef struct {
    /* Returns whether all converged. */
    bool (*solve)(leaf *leaves, int count, bool is_bidiagonal, bool wants_left);
} leaf_kernels;

/* 1 + Σ weights[j] / (poles[j] - λ) = 0 with distinct ascending poles, or with `in_squares` the same in the
 * squares of the poles. Root i is origins[i], or its square, plus shifts[i]. */
typedef struct {
    int64_t count;
    bool in_squares;
    element total_weight;
    element *poles, *weights, *z, *origins, *shifts;
    element *edges[2]; /* the first and the last entry of each pole's vector */
    int32_t *places;   /* each pole's row in the factors */
} secular_equation;

enum { ROOTS_TOGETHER = 64 };

/* Points at which to sum the terms of all poles but the origin, and the fields of math/secular.h's sums. */
typedef struct {
    element origins[ROOTS_TOGETHER], shifts[ROOTS_TOGETHER];
    element is_open[ROOTS_TOGETHER]; /* 1, or 0 where the sums may stay as they are */
    element value[ROOTS_TOGETHER], slope[ROOTS_TOGETHER], curvature[ROOTS_TOGETHER], size[ROOTS_TOGETHER];
} secular_points;

/* What becomes of some roots' unit vectors. Their entries for poles `first` to `end` are rows of `factors`
 * (right, then left, unless null). Entry j of a right one is z_j shift / (pole_j - root) times its scale. */
typedef struct {
    int64_t first, end;
    panel factors[2];
    element *edges[2]; /* their products with the poles' edges */
    element *scales[2];
} root_factors;

/* The range of some neighbouring roots, from a pole on, and the poles in it or near it. */
typedef struct {
    element origin, width;
    int64_t first_near, end_near;
} cluster;

enum { NODES = IS_DOUBLE ? 32 : 16 };

/* Kernels with a root or a pole in each lane. */
typedef struct {
    /* The points are filled in to whole vectors. */
    void (*sum_poles)(const secular_equation *s, secular_points *points, int count);
    /* Replaces z[first], ... by the z for which the roots are exact. */
    void (*exact_z)(const secular_equation *s, int64_t first, int64_t count);
    void (*form_vectors)(const secular_equation *s, int64_t first, int64_t count, const root_factors *to);
    /* The same entries for roots at NODES points of a range, as fractions of its width, in the rows from
     * `row` on. They have the width for a shift and no scale, and are zero for the near poles. */
    void (*sample_far_poles)(const secular_equation *s, const cluster *c, const element *points,
                             const panel factors[2], int64_t row);
} secular_kernels;

typedef struct {
    /* Sets the origins and shifts of up to ROOTS_TOGETHER roots. */
    void (*find)(const secular_equation *s, int64_t first, int count);
} root_kernels;

/* A tridiagonal band as math/sturm.h scales it, whose values of interest lie between `low` and `bound`. */
typedef struct {
    int64_t rows, run;
    const element *diagonal, *squares; /* squares[i] is between i - 1 and i */
    element low, bound, resolution;
} sturm_problem;

/* The most values that can be found, for each 128 bits of a vector. */
enum { STURM_VALUES_AT_128 = 8 };

typedef struct {
    /* The highest `count` eigenvalues, ascending to within a few resolutions. */
    void (*find)(const sturm_problem *t, int64_t count, element *values);
} sturm_kernels;

/* The build of a name for the real type of this file's precision. */
#if IS_DOUBLE
#define REAL_TYPED(name) JOIN(name, f64)
#else
#define REAL_TYPED(name) JOIN(name, f32)
#endif

#ifdef __x86_64__
#define AT_EACH_WIDTH(typed, name) typed(name##_128), typed(name##_256), typed(name##_512)
#else
#define AT_EACH_WIDTH(typed, name) typed(name##_128)
#endif

extern const column_kernels AT_EACH_WIDTH(TYPED, column_kernels);
extern const product_kernels AT_EACH_WIDTH(TYPED, product_kernels);
extern const bulge_kernels AT_EACH_WIDTH(TYPED, bulge_kernels);
extern const staggered_kernels AT_EACH_WIDTH(TYPED, staggered_kernels);
extern const row_kernels AT_EACH_WIDTH(TYPED, row_kernels);
extern const matrix_kernels AT_EACH_WIDTH(REAL_TYPED, matrix_kernels);
extern const leaf_kernels AT_EACH_WIDTH(REAL_TYPED, leaf_kernels);
extern const secular_kernels AT_EACH_WIDTH(REAL_TYPED, secular_kernels);
extern const root_kernels AT_EACH_WIDTH(REAL_TYPED, root_kernels);
extern const sturm_kernels AT_EACH_WIDTH(REAL_TYPED, sturm_kernels);

INLINE const column_kernels *on_columns(void)
{
    static const column_kernels *const tables[] = {AT_EACH_WIDTH(&TYPED, column_kernels)};
    return tables[vector_width];
}

INLINE const product_kernels *on_products(void)
{
    static const product_kernels *const tables[] = {AT_EACH_WIDTH(&TYPED, product_kernels)};
    return tables[vector_width];
}

INLINE const matrix_kernels *on_matrices(void)
{
    static const matrix_kernels *const tables[] = {AT_EACH_WIDTH(&REAL_TYPED, matrix_kernels)};
    return tables[vector_width];
}

INLINE const leaf_kernels *on_leaves(void)
{
    static const leaf_kernels *const tables[] = {AT_EACH_WIDTH(&REAL_TYPED, leaf_kernels)};
    return tables[vector_width];
}

INLINE const secular_kernels *on_poles(void)
{
    static const secular_kernels *const tables[] = {AT_EACH_WIDTH(&REAL_TYPED, secular_kernels)};
    return tables[vector_width];
}

INLINE const root_kernels *on_roots(void)
{
    static const root_kernels *const tables[] = {AT_EACH_WIDTH(&REAL_TYPED, root_kernels)};
    return tables[vector_width];
}

INLINE const bulge_kernels *on_bulges(void)
{
    static const bulge_kernels *const tables[] = {AT_EACH_WIDTH(&TYPED, bulge_kernels)};
    return tables[vector_width];
}

INLINE const staggered_kernels *on_staggered(void)
{
    static const staggered_kernels *const tables[] = {AT_EACH_WIDTH(&TYPED, staggered_kernels)};
    return tables[vector_width];
}

INLINE const sturm_kernels *on_sturm(void)
{
    static const sturm_kernels *const tables[] = {AT_EACH_WIDTH(&REAL_TYPED, sturm_kernels)};
    return tables[vector_width];
}

INLINE const row_kernels *on_rows(void)
{
    static const row_kernels *const tables[] = {AT_EACH_WIDTH(&TYPED, row_kernels)};
    return tables[vector_width];
}

/* Column-major matrices in complex double precision, in which tests make inputs and measure errors. */
#pragma once

#include <complex.h>

#include "core/common.h"

typedef struct {
    int64_t rows, columns;
    double complex *at;
} matrix;

#define AT(a, i, j) ((a).at[(i) + (j) * (a).rows])

static inline double squared_modulus(double complex x)
{
    return creal(x) * creal(x) + cimag(x) * cimag(x);
}

/* Of zeros. */
matrix matrix_new(int64_t rows, int64_t columns);
matrix matrix_copy(matrix a);
void matrix_free(matrix a);

/* Has malloc keep freed memory. Otherwise a program that checks many results spends a third of its time on
 * page faults. */
void keep_freed_memory(void);

/* c = α op(a) op(b) + c, where an op is 'N' for none or 'C' for the adjoint. Sums go in parts of
 * SHORT_SUM terms: in one long sum, the roundings of equal terms would add up to more than the errors sought.
 */
enum { SHORT_SUM = 32 };
void matrix_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b);
matrix matrix_adjoint(matrix a);

/* Exact, unless it underflows. */
void matrix_scale(matrix a, int exponent);

/* The e for which the largest part of an entry is in [2^(e - 1), 2^e), or 0 for the zero matrix. */
int matrix_exponent(matrix a);

/* Frobenius. The squares must be in range. */
double matrix_norm(matrix a);

/* Makes a square matrix Hermitian, from its lower triangle. */
void matrix_mirror(matrix a);

typedef struct {
    uint64_t state;
} generator;

/* In (0, 1). */
double uniform(generator *g);
double complex gaussian(generator *g, bool is_complex);

/* a = U a Vᴴ for random unitary U and V, which for a Hermitian matrix are the same. */
void matrix_rotate(matrix a, bool is_hermitian, bool is_complex, generator *g);

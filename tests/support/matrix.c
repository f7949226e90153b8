#include "support/matrix.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/blas.h"
#include "support/check.h"
#include "support/device.h"

void FORTRAN_NAME(zgemm)(const char *op_a, const char *op_b, const lapack_int *m, const lapack_int *n,
                         const lapack_int *k, const double complex *alpha, const double complex *a,
                         const lapack_int *lda, const double complex *b, const lapack_int *ldb,
                         const double complex *beta, double complex *c, const lapack_int *ldc, size_t,
                         size_t);

matrix matrix_new(int64_t rows, int64_t columns)
{
    const matrix a = {rows, columns, calloc((size_t)(rows * columns + 1), sizeof *a.at)};
    if (!a.at)
        give_up("no memory for a matrix");
    return a;
}

matrix matrix_copy(matrix a)
{
    const matrix copy = matrix_new(a.rows, a.columns);
    memcpy(copy.at, a.at, (size_t)(a.rows * a.columns) * sizeof *a.at);
    return copy;
}

void matrix_free(matrix a)
{
    free(a.at);
}

void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

void matrix_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b)
{
    const lapack_int m = (lapack_int)c.rows;
    const lapack_int n = (lapack_int)c.columns;
    const lapack_int k = (lapack_int)(op_a == 'N' ? a.columns : a.rows);
    const lapack_int lda = (lapack_int)a.rows;
    const lapack_int ldb = (lapack_int)b.rows;
    const double complex factor = alpha;
    const double complex one = 1;
    const bool is_large = (double)m * (double)n * (double)k > 1e9;
    if (is_large && device_add_product(c, alpha, op_a, a, op_b, b))
        return;
    for (lapack_int first = 0; m > 0 && n > 0 && first < k; first += SHORT_SUM) {
        const lapack_int length = MIN(k - first, SHORT_SUM);
        FORTRAN_NAME(zgemm)
        (&op_a, &op_b, &m, &n, &length, &factor, op_a == 'N' ? &AT(a, 0, first) : &AT(a, first, 0), &lda,
         op_b == 'N' ? &AT(b, first, 0) : &AT(b, 0, first), &ldb, &one, c.at, &m, 1, 1);
    }
}

matrix matrix_adjoint(matrix a)
{
    const matrix adjoint = matrix_new(a.columns, a.rows);
    for (int64_t j = 0; j < a.columns; j++)
        for (int64_t i = 0; i < a.rows; i++)
            AT(adjoint, j, i) = conj(AT(a, i, j));
    return adjoint;
}

void matrix_scale(matrix a, int exponent)
{
    double *parts = (double *)a.at;
    const double factor = ldexp(1, exponent);
    for (int64_t i = 0; i < 2 * a.rows * a.columns; i++)
        parts[i] = isnormal(factor) ? parts[i] * factor : ldexp(parts[i], exponent);
}

int matrix_exponent(matrix a)
{
    double largest = 0;
    for (int64_t i = 0; i < a.rows * a.columns; i++) {
        const double part = MAX(fabs(creal(a.at[i])), fabs(cimag(a.at[i])));
        largest = MAX(part, largest);
    }
    int exponent = 0;
    frexp(largest, &exponent);
    return exponent;
}

double matrix_norm(matrix a)
{
    double sum = 0;
    for (int64_t i = 0; i < a.rows * a.columns; i++)
        sum += squared_modulus(a.at[i]);
    return sqrt(sum);
}

void matrix_mirror(matrix a)
{
    for (int64_t j = 0; j < a.rows; j++) {
        AT(a, j, j) = creal(AT(a, j, j));
        for (int64_t i = j + 1; i < a.rows; i++)
            AT(a, j, i) = conj(AT(a, i, j));
    }
}

/* SplitMix64. */
double uniform(generator *g)
{
    uint64_t z = g->state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return ((double)((z ^ z >> 31) >> 12) + 0.5) * 0x1p-52;
}

double complex gaussian(generator *g, bool is_complex)
{
    const double radius = sqrt(-2 * log(uniform(g)));
    const double angle = 2 * M_PI * uniform(g);
    return radius * cos(angle) + (is_complex ? radius * sin(angle) : 0) * (double complex)I;
}

/* A product of reflections, I - Y Uᴴ. */
typedef struct {
    matrix y, u;
} reflections;

/* a = P a, or a Pᴴ. */
static void reflect(matrix a, reflections p, bool from_left)
{
    const matrix product = from_left ? matrix_new(p.u.columns, a.columns) : matrix_new(a.rows, p.u.columns);
    if (from_left) {
        matrix_add_product(product, 1, 'C', p.u, 'N', a);
        matrix_add_product(a, -1, 'N', p.y, 'N', product);
    } else {
        matrix_add_product(product, 1, 'N', a, 'N', p.u);
        matrix_add_product(a, -1, 'N', product, 'C', p.y);
    }
    matrix_free(product);
}

static matrix columns_of(matrix a, int64_t first, int64_t count)
{
    return (matrix){a.rows, count, a.at + first * a.rows};
}

static reflections random_reflections(int64_t length, int64_t count, bool is_complex, generator *g)
{
    const reflections p = {matrix_new(length, count), matrix_new(length, count)};
    for (int64_t k = 0; k < count; k++) {
        const reflections next = {columns_of(p.y, k, 1), columns_of(p.u, k, 1)};
        for (int64_t i = 0; i < length; i++)
            next.u.at[i] = gaussian(g, is_complex);
        const double norm = matrix_norm(next.u);
        for (int64_t i = 0; i < length; i++) {
            next.u.at[i] /= norm;
            next.y.at[i] = 2 * next.u.at[i];
        }
        reflect(columns_of(p.y, 0, k), next, true);
    }
    return p;
}

void matrix_rotate(matrix a, bool is_hermitian, bool is_complex, generator *g)
{
    /* Enough reflections to be fully random at small sizes, and dense at all. */
    const int64_t count = MIN(MAX(a.rows, a.columns), 40) + 1;
    for (int side = 0; side < (is_hermitian ? 1 : 2); side++) {
        const reflections p = random_reflections(side == 0 ? a.rows : a.columns, count, is_complex, g);
        reflect(a, p, side == 0);
        if (is_hermitian) {
            reflect(a, p, false);
            matrix_mirror(a);
        }
        matrix_free(p.y);
        matrix_free(p.u);
    }
}

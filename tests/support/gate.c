#include "support/gate.h"

#include <math.h>

factors factors_of(const call *c, int64_t index)
{
    return (factors){c->shape.operation,           c->shape.type,
                     call_get_input(c, index),     array_get(&c->left, index),
                     array_get(&c->values, index), array_get(&c->right, index)};
}

void factors_free(factors f)
{
    matrix_free(f.a);
    matrix_free(f.left);
    matrix_free(f.values);
    matrix_free(f.right);
}

double gate_bound(int64_t m, int64_t n)
{
    return 50 + 8 * sqrt((double)MAX(m, n));
}

/* A copy in the scale where A's largest entry is near 1. */
static matrix scaled_like(matrix a, matrix x)
{
    const matrix scaled = matrix_copy(x);
    matrix_scale(scaled, -matrix_exponent(a));
    return scaled;
}

/* For the zero matrix, any error is infinite. */
static double relative(double error, factors f)
{
    const matrix a = scaled_like(f.a, f.a);
    const double norm = matrix_norm(a);
    matrix_free(a);
    return error == 0 ? 0 : error / norm / type_epsilon(f.type);
}

/* What `left` is multiplied by: R, Σ Vh or Λ Vᴴ, with a row for each of its columns. */
static matrix second_factor(factors f)
{
    if (is_qr(f.operation))
        return scaled_like(f.a, f.right);
    const matrix values = scaled_like(f.a, f.values);
    const matrix product = matrix_new(f.left.columns, f.a.columns);
    for (int64_t j = 0; j < product.columns; j++)
        for (int64_t i = 0; i < values.rows; i++)
            AT(product, i, j) =
                creal(values.at[i]) * (is_eigh(f.operation) ? conj(AT(f.left, j, i)) : AT(f.right, i, j));
    matrix_free(values);
    return product;
}

double residual(factors f)
{
    const matrix difference = scaled_like(f.a, f.a);
    const matrix second = second_factor(f);
    matrix_add_product(difference, -1, 'N', f.left, 'N', second);
    const double error = matrix_norm(difference);
    matrix_free(difference);
    matrix_free(second);
    return relative(error, f);
}

static double distance_from_orthonormal(matrix q, bool has_rows)
{
    const int64_t count = has_rows ? q.rows : q.columns;
    const matrix gram = matrix_new(count, count);
    for (int64_t i = 0; i < count; i++)
        AT(gram, i, i) = -1;
    matrix_add_product(gram, 1, has_rows ? 'N' : 'C', q, has_rows ? 'C' : 'N', q);
    const double error = matrix_norm(gram) / sqrt((double)MAX(count, 1));
    matrix_free(gram);
    return error;
}

double orthogonality(factors f)
{
    const double left = distance_from_orthonormal(f.left, false);
    const double right = is_qr(f.operation) ? 0 : distance_from_orthonormal(f.right, true);
    return (left > right || isnan(left) ? left : right) / type_epsilon(f.type);
}

double values_gap(factors alone, factors full)
{
    const bool qr = is_qr(alone.operation);
    const matrix difference = scaled_like(full.a, qr ? alone.right : alone.values);
    const matrix other = scaled_like(full.a, qr ? full.right : full.values);
    for (int64_t j = 0; j < difference.columns; j++)
        for (int64_t i = 0; i < difference.rows; i++)
            AT(difference, i, j) -= AT(other, i, j);
    const double error = matrix_norm(difference);
    matrix_free(difference);
    matrix_free(other);
    return relative(error, full);
}

static const char *triangle_fault(matrix r)
{
    for (int64_t j = 0; j < r.columns; j++) {
        if (j < r.rows && !(creal(AT(r, j, j)) >= 0 && cimag(AT(r, j, j)) == 0))
            return "R's diagonal is not real and non-negative";
        for (int64_t i = j + 1; i < r.rows; i++)
            if (AT(r, i, j) != 0)
                return "R is not triangular";
    }
    return nullptr;
}

/* Whether the first entry within 0.1% of the largest is real and positive, allowing for rounding
 * at the edge. */
static bool obeys_sign_rule(const double complex *x, int64_t length, int64_t stride)
{
    double largest = 0;
    for (int64_t i = 0; i < length; i++)
        largest = MAX(squared_modulus(x[i * stride]), largest);
    largest = sqrt(largest);
    for (int64_t i = 0; i < length; i++) {
        const double complex entry = x[i * stride];
        if (cimag(entry) == 0 && creal(entry) >= (0.999 - 1e-6) * largest)
            return true;
        if (sqrt(squared_modulus(entry)) >= (0.999 + 1e-6) * largest)
            return false;
    }
    return false;
}

const char *form_fault(factors f)
{
    if (is_qr(f.operation))
        return triangle_fault(f.right);
    const bool eigh = is_eigh(f.operation);
    const int64_t k = f.values.rows;
    for (int64_t i = 0; i < k; i++) {
        const double value = creal(f.values.at[i]);
        const double next = i + 1 < k ? creal(f.values.at[i + 1]) : eigh ? (double)INFINITY : 0;
        if (!isfinite(value) || !(eigh ? value <= next : value >= next))
            return "the values are not finite and in order";
    }
    const bool rules_left = eigh || f.a.rows < f.a.columns;
    for (int64_t i = 0; has_vectors(f.operation) && i < k; i++)
        if (!(rules_left ? obeys_sign_rule(&AT(f.left, 0, i), f.left.rows, 1)
                         : obeys_sign_rule(&AT(f.right, i, 0), f.right.columns, f.right.rows)))
            return "a vector breaks the sign rule";
    return nullptr;
}

#include "support/families.h"

#include <float.h>
#include <math.h>

#include "support/arguments.h"
#include "support/array.h"

/* What a family knows when it makes an entry. */
typedef struct {
    family_shape shape;
    int64_t k;
    double epsilon;
    generator *g;
    double draw; /* uniform, and the same for the whole matrix */
} recipe;

static double complex noise(const recipe *r)
{
    return gaussian(r->g, type_is_complex(r->shape.type));
}

/* From 0 at the first of `count` to 1 at the last. */
static double ramp(int64_t i, int64_t count)
{
    return (double)i / (double)MAX(count - 1, 1);
}

static double complex dense(const recipe *r, int64_t, int64_t)
{
    return noise(r);
}

static double complex diagonal(const recipe *r, int64_t i, int64_t j)
{
    return i == j ? noise(r) : 0;
}

static double complex all_ones(const recipe *, int64_t, int64_t)
{
    return 1;
}

/* The roundings in a sum of equal terms do not cancel. */
static double complex constant(const recipe *r, int64_t, int64_t)
{
    return r->draw;
}

/* Every reflector of these two has equal entries. */
static double complex equicorrelated(const recipe *r, int64_t i, int64_t j)
{
    return i == j ? 1 : r->draw * r->draw;
}

static double complex constant_triangle(const recipe *r, int64_t i, int64_t j)
{
    return i >= j ? r->draw : 0;
}

/* Each column is the first, give or take between √ε and ε. */
static double complex nearly_dependent(const recipe *r, int64_t i, int64_t j)
{
    generator g = {(uint64_t)i};
    return gaussian(&g, type_is_complex(r->shape.type)) +
           noise(r) * pow(r->epsilon, 0.5 + 0.5 * r->draw) * (j > 0);
}

static double complex zero_lines(const recipe *r, int64_t i, int64_t j)
{
    const int64_t skipped = (int64_t)(3 * r->draw);
    return i % 3 == skipped || j % 3 == skipped ? 0 : noise(r);
}

static double complex sparse_integers(const recipe *r, int64_t, int64_t)
{
    return uniform(r->g) < 0.1 + 0.4 * r->draw ? round(creal(noise(r))) : 0;
}

/* Entry i of a vector that is mostly zeros, and the same for the whole matrix. */
static double complex sparse_entry(const recipe *r, int64_t i)
{
    generator g = {(uint64_t)(r->draw * 0x1p52) + (uint64_t)i * 0x100000001U};
    return uniform(&g) < 0.01 + 0.3 * r->draw * r->draw ? gaussian(&g, type_is_complex(r->shape.type)) : 0;
}

static double complex sparse_rank_one(const recipe *r, int64_t i, int64_t j)
{
    return sparse_entry(r, i) * conj(sparse_entry(r, j));
}

static double complex graded_down(const recipe *r, int64_t i, int64_t j)
{
    return noise(r) * pow(r->epsilon, 2 * r->draw * (ramp(i, r->shape.m) + ramp(j, r->shape.n)));
}

static double complex graded_up(const recipe *r, int64_t i, int64_t j)
{
    return graded_down(r, r->shape.m - 1 - i, r->shape.n - 1 - j);
}

static double complex graded_rows(const recipe *r, int64_t i, int64_t j)
{
    return graded_down(r, i, j * 0);
}

static double complex graded_columns(const recipe *r, int64_t i, int64_t j)
{
    return graded_down(r, i * 0, r->shape.n - 1 - j);
}

/* Whether (i, j) is beside the diagonal in a band that the reductions leave as it is. */
static bool is_beside(const recipe *r, int64_t i, int64_t j)
{
    return r->shape.is_hermitian || r->shape.m < r->shape.n ? i == j + 1 : j == i + 1;
}

static double complex glued_wilkinson(const recipe *r, int64_t i, int64_t j)
{
    const int64_t half = r->k >= 42 ? 10 : r->k >= 14 ? 3 : 1;
    const int64_t place = MAX(i, j) % (2 * half + 1);
    if (i == j)
        return fabs((double)(place - half));
    return i != j + 1 && j != i + 1 ? 0 : place == 0 ? pow(r->epsilon, r->draw) : 1;
}

static double complex band_graded_up(const recipe *r, int64_t i, int64_t j)
{
    return i == j || is_beside(r, i, j) ? graded_up(r, i, j) : 0;
}

/* Entries of any size from 1 to ε³, and zeros. */
static double complex wild_band(const recipe *r, int64_t i, int64_t j)
{
    if ((i != j && !is_beside(r, i, j)) || (i == j && uniform(r->g) < 0.5 * r->draw))
        return 0;
    return noise(r) * (uniform(r->g) < 0.4 ? 1 : pow(r->epsilon, 3 * r->draw * uniform(r->g)));
}

/* The identity, and a first column whose norm is wrong if subnormal squares are flushed to zero. */
static double complex flushed_squares(const recipe *r, int64_t i, int64_t j)
{
    const double root_of_min = sqrt(type_is_double(r->shape.type) ? DBL_MIN : (double)FLT_MIN);
    return i == j ? 1 : i > 0 && j > 0 ? 0 : root_of_min * (i + j == 2 ? 0x1p19 : 0.9);
}

/* Down to where squares, or even entries, underflow. */
static double complex steeply_graded(const recipe *r, int64_t i, int64_t j)
{
    const double least = type_is_double(r->shape.type) ? DBL_MIN : (double)FLT_MIN;
    return noise(r) * pow(least, (0.3 + 0.3 * r->draw) * (ramp(i, r->shape.m) + ramp(j, r->shape.n)));
}

/* Entries near 1, and near the square root of the smallest number, whose squares are subnormal. */
static double complex underflowing_squares(const recipe *r, int64_t i, int64_t j)
{
    const double root_of_min = sqrt(type_is_double(r->shape.type) ? DBL_MIN : (double)FLT_MIN);
    const double kind = uniform(r->g);
    if ((i != j && !is_beside(r, i, j)) || (i == j && kind < 0.5 * r->draw))
        return 0;
    const double small =
        pow(root_of_min, uniform(r->g) < 0.5 ? 1 : 0.5) * pow(r->epsilon, uniform(r->g) - 0.5);
    return noise(r) * (uniform(r->g) < 0.5 ? 1 : small);
}

/* A zero diagonal, and beside it entries that fall away from a peak. */
static double complex peaked_band(const recipe *r, int64_t i, int64_t j)
{
    const double peak = floor(fmod(64 * r->draw, 1) * (double)r->k);
    return is_beside(r, i, j) ? pow(0.1 + 0.5 * r->draw, fabs((double)MIN(i, j) - peak)) : 0;
}

static double complex shift_matrix(const recipe *r, int64_t i, int64_t j)
{
    return is_beside(r, i, j);
}

/* The families below give a spectrum: value i, which goes on the diagonal. */

static double no_values(const recipe *, int64_t)
{
    return 0;
}

static double ones(const recipe *, int64_t)
{
    return 1;
}

static double rank_one(const recipe *r, int64_t i)
{
    return i == 0 ? 1 + r->draw : 0;
}

static double low_rank(const recipe *r, int64_t i)
{
    return i <= r->k / 4 ? creal(noise(r)) : 0;
}

static double two_values(const recipe *r, int64_t i)
{
    return i % 2 ? 1 : r->draw < 0.5 ? -1 : 2;
}

static double clusters(const recipe *r, int64_t i)
{
    return (double)(1 + i % 2) * (1 + 2 * r->draw * (double)i * r->epsilon);
}

static double equal_and_tiny(const recipe *r, int64_t i)
{
    return 2048 * i < 900 * r->k ? 1 : r->epsilon * uniform(r->g);
}

static double geometric(const recipe *r, int64_t i)
{
    return pow(r->epsilon, 2 * ramp(i, r->k));
}

typedef enum { AS_MADE, ROTATED, NEAR_OVERFLOW, NEAR_UNDERFLOW } finish;

static const struct {
    const char *name;
    double complex (*entry)(const recipe *r, int64_t i, int64_t j);
    double (*value)(const recipe *r, int64_t i);
    finish finish;
} families[] = {
    {"Gaussian", dense, nullptr, AS_MADE},
    {"zero", nullptr, no_values, AS_MADE},
    {"identity", nullptr, ones, AS_MADE},
    {"unitary", nullptr, ones, ROTATED},
    {"diagonal", diagonal, nullptr, AS_MADE},
    {"all ones", all_ones, nullptr, AS_MADE},
    {"constant", constant, nullptr, AS_MADE},
    {"equicorrelated", equicorrelated, nullptr, AS_MADE},
    {"constant triangle", constant_triangle, nullptr, AS_MADE},
    {"nearly dependent", nearly_dependent, nullptr, AS_MADE},
    {"rank one", nullptr, rank_one, ROTATED},
    {"sparse rank one", sparse_rank_one, nullptr, AS_MADE},
    {"low rank", nullptr, low_rank, ROTATED},
    {"zero rows and columns", zero_lines, nullptr, AS_MADE},
    {"sparse integers", sparse_integers, nullptr, AS_MADE},
    {"two repeated values", nullptr, two_values, ROTATED},
    {"clusters", nullptr, clusters, ROTATED},
    {"equal values and tiny ones", nullptr, equal_and_tiny, ROTATED},
    {"geometric spectrum", nullptr, geometric, ROTATED},
    {"graded down", graded_down, nullptr, AS_MADE},
    {"graded up", graded_up, nullptr, AS_MADE},
    {"graded rows", graded_rows, nullptr, AS_MADE},
    {"graded columns", graded_columns, nullptr, AS_MADE},
    {"glued Wilkinson", glued_wilkinson, nullptr, AS_MADE},
    {"band graded up", band_graded_up, nullptr, AS_MADE},
    {"wild band", wild_band, nullptr, AS_MADE},
    {"underflowing squares", underflowing_squares, nullptr, AS_MADE},
    {"steeply graded", steeply_graded, nullptr, AS_MADE},
    {"flushed squares", flushed_squares, nullptr, AS_MADE},
    {"peaked band", peaked_band, nullptr, AS_MADE},
    {"shift", shift_matrix, nullptr, AS_MADE},
    {"near overflow", dense, nullptr, NEAR_OVERFLOW},
    {"all ones near overflow", all_ones, nullptr, NEAR_OVERFLOW},
    {"near underflow", dense, nullptr, NEAR_UNDERFLOW},
    {"rank one near underflow", all_ones, nullptr, NEAR_UNDERFLOW},
};

int family_count(void)
{
    return COUNT(families);
}

const char *family_name(int family)
{
    return families[family].name;
}

int family_called(const char *name)
{
    const char *names[COUNT(families)];
    for (int i = 0; i < COUNT(families); i++)
        names[i] = families[i].name;
    return parse_name("family", name, names, COUNT(families));
}

/* Near overflow, the norm is 0.49 to 0.98 of the largest number. Near underflow, the largest entry is barely
 * normal. */
static void apply_finish(matrix a, finish how, family_shape s, generator *g)
{
    const bool is_double = type_is_double(s.type);
    if (how == ROTATED) {
        matrix_rotate(a, s.is_hermitian, type_is_complex(s.type), g);
    } else if (how == NEAR_OVERFLOW) {
        int exponent = 0;
        frexp(matrix_norm(a) / 0.98, &exponent);
        matrix_scale(a, (is_double ? DBL_MAX_EXP : FLT_MAX_EXP) - exponent);
    } else if (how == NEAR_UNDERFLOW) {
        matrix_scale(a, (is_double ? DBL_MIN_EXP : FLT_MIN_EXP) - matrix_exponent(a));
    }
}

matrix family_member(int family, family_shape shape, generator *g)
{
    const recipe r = {shape, MIN(shape.m, shape.n), type_epsilon(shape.type), g, uniform(g)};
    const matrix a = matrix_new(shape.m, shape.n);
    for (int64_t j = 0; families[family].entry && j < shape.n; j++)
        for (int64_t i = 0; i < shape.m; i++)
            AT(a, i, j) = families[family].entry(&r, i, j);
    for (int64_t i = 0; families[family].value && i < r.k; i++)
        AT(a, i, i) = families[family].value(&r, i);
    if (shape.is_hermitian)
        matrix_mirror(a);
    apply_finish(a, families[family].finish, shape, g);
    return a;
}

/* The bulge chase and its back-transformation: Q is unitary and rebuilds the band, for both kinds of band and
 * in batches. What lies outside the band is NaN. The arguments are a type, a width and the trials. */
#include "gpu/drivers/chase.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/view.h"
#include "gpu/runtime.h"
#include "support/arguments.h"
#include "support/array.h"
#include "support/check.h"
#include "support/device.h"
#include "support/families.h"

enum { MOST_MATRICES = 5 };

typedef struct {
    int64_t type, n, batch;
    int sides;
    unsigned parameters;
} trial;

static generator numbers;

static bool is_in_band(trial t, int64_t i, int64_t j)
{
    const int64_t offset = t.sides == 1 ? i - j : j - i;
    return offset >= 0 && offset <= chase_width(t.parameters, t.type);
}

/* Stores matrix number `index`, and returns all of it as it has been rounded. */
static matrix set_band(trial t, const array *a, int64_t index)
{
    static const char *const families[MOST_MATRICES] = {"Gaussian", "constant", "graded down",
                                                        "zero rows and columns", "diagonal"};
    const matrix x = family_member(family_called(families[index]),
                                   (family_shape){t.type, t.n, t.n, t.sides == 1}, &numbers);
    matrix_scale(x, -matrix_exponent(x));
    AT(x, 0, 0) = creal(AT(x, 0, 0));
    for (int64_t at = 0; at < t.n * t.n; at++)
        x.at[at] = is_in_band(t, at % t.n, at / t.n) ? x.at[at] : (double)NAN;
    array_set(a, index, x);
    matrix_free(x);
    const matrix rounded = array_get(a, index);
    for (int64_t at = 0; at < t.n * t.n; at++)
        rounded.at[at] = is_in_band(t, at % t.n, at / t.n) ? rounded.at[at] : 0;
    if (t.sides == 1)
        matrix_mirror(rounded);
    return rounded;
}

static matrix identity(int64_t rows, int64_t columns)
{
    const matrix x = matrix_new(rows, columns);
    for (int64_t i = 0; i < MIN(rows, columns); i++)
        AT(x, i, i) = 1;
    return x;
}

static void add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b)
{
    if (!device_add_product(c, alpha, op_a, a, op_b, b))
        matrix_add_product(c, alpha, op_a, a, op_b, b);
}

static double distance_from_unitary(matrix q)
{
    const matrix error = identity(q.rows, q.rows);
    add_product(error, -1, 'C', q, 'N', q);
    const double distance = matrix_norm(error) / sqrt((double)q.rows);
    matrix_free(error);
    return distance;
}

/* ‖T‖ / ‖A‖ - 1 */
static double drift_of_norm(trial t, matrix band, matrix a)
{
    long double before = 0;
    long double after = 0;
    for (int64_t at = 0; at < t.n * t.n; at++)
        before += (long double)squared_modulus(a.at[at]);
    for (int64_t at = 1; at < 2 * t.n; at++)
        after += (long double)squared_modulus(band.at[at]) * (at % 2 == 0 && t.sides == 1 ? 2 : 1);
    return (double)(sqrtl(after / before) - 1);
}

/* A = Q T Pᴴ. The roundings of n / 2 sweeps add up as a random walk does, and a bias would add up to more. */
static void check_matrix(trial t, int64_t index, matrix a, const array *bands, const array *x)
{
    const matrix band = array_get(bands, index);
    matrix p = array_get(x, index);
    matrix q = array_get(x, (t.sides - 1) * t.batch + index);
    p.columns = q.columns = t.n;
    const matrix qt = matrix_new(t.n, t.n);
    for (int64_t j = 0; j < t.n; j++) {
        for (int64_t i = 0; i < t.n; i++) {
            AT(p, i, j) = t.sides == 1 ? AT(p, i, j) : conj(AT(p, i, j));
            AT(qt, i, j) = AT(q, i, j) * AT(band, 1, j) + (j > 0 ? AT(q, i, j - 1) * AT(band, 0, j) : 0) +
                           (t.sides == 1 && j + 1 < t.n ? AT(q, i, j + 1) * AT(band, 0, j + 1) : 0);
        }
    }
    const double unit = type_epsilon(t.type);
    const double norm = matrix_norm(a);
    const double drift = drift_of_norm(t, band, a) / unit;
    add_product(a, -1, 'N', qt, 'C', p);
    const double residual = matrix_norm(a) / norm / unit;
    const double orthogonality = (distance_from_unitary(p) + distance_from_unitary(q)) / 2 / unit;
    const double bound = 4 + (index == 0 ? 0.6 : 2) * sqrt((double)t.n);
    printf("%s, %d sides, n = %d, matrix %d: residual %.1f, orthogonality %.1f\n", type_names[t.type],
           t.sides, (int)t.n, (int)index, residual, orthogonality);
    check(residual <= bound && orthogonality <= bound, "that is over %.1f eps", bound);
    check(fabs(drift) <= (index == 0 ? 4 : bound), "the norm has changed by %.1f eps", drift);
    const matrix all[] = {a, band, p, q, qt};
    for (int i = 0; i < COUNT(all); i++)
        matrix_free(all[i]);
}

static arena new_arena(size_t bytes)
{
    return (arena){device_allocate(bytes), bytes, 0};
}

static void run_trial(trial t)
{
    queue q = {.device = ORTHON_CUDA(0), .parameters = t.parameters};
    CHECK(gpu_describe(q.device, &q.gpu) == ORTHON_OK);
    const int64_t pitch = ROUND_UP(t.n, 2);
    array a = array_new(t.type, q.device, t.batch, t.n, t.n, t.n % 2 ? SLICED : COLUMN_MAJOR);
    array bands = array_new(real_type(t.type), q.device, t.batch, 2, t.n, COLUMN_MAJOR);
    array x = array_new(t.type, q.device, t.sides * t.batch, t.n, pitch, ROW_MAJOR);
    matrix inputs[MOST_MATRICES];
    for (int64_t i = 0; i < t.batch; i++)
        inputs[i] = set_band(t, &a, i);
    const matrix start = identity(t.n, pitch);
    for (int64_t i = 0; i < x.view.batch; i++)
        array_set(&x, i, start);
    matrix_free(start);
    array *const arrays[] = {&a, &bands, &x};
    for (int i = 0; i < COUNT(arrays); i++)
        array_upload(arrays[i]);

    arena kept = {nullptr, 0, 0};
    take_chased(&q, &kept, &a.view, t.sides, true);
    kept = new_arena(kept.used);
    const chased h = take_chased(&q, &kept, &a.view, t.sides, true);
    const arena scratch[] = {new_arena(chase_bytes(&q, &h)), new_arena(apply_chased_bytes(&h))};
    CHECK(chase_band(&q, &a.view, &h, bands.view, scratch[0]) == ORTHON_OK);
    CHECK(apply_chased(&q, &h, view_block(x.view, 0, 0, t.n, t.n), scratch[1]) == ORTHON_OK);
    array_download(&bands);
    array_download(&x);
    CHECK(array_is_exactly_written(&bands) && array_is_exactly_written(&x));
    for (int64_t i = 0; i < t.batch; i++)
        check_matrix(t, i, inputs[i], &bands, &x);

    device_free(kept.memory);
    for (int i = 0; i < COUNT(scratch); i++)
        device_free(scratch[i].memory);
    for (int i = 0; i < COUNT(arrays); i++)
        array_free(arrays[i]);
}

int main(int argc, char **argv)
{
    if (argc < 6 || argc % 3 != 0)
        give_up("usage: %s TYPE narrow|wide [SIDES BATCH N]...", argv[0]);
    if (gpu_count() == 0) {
        printf("skipped: there is no GPU\n");
        return EXIT_SKIPPED;
    }
    const int64_t type = parse_name("type", argv[1], type_names, TYPE_COUNT);
    const bool is_wide = parse_name("width", argv[2], (const char *[]){"narrow", "wide"}, 2);
    for (int i = 3; i < argc; i += 3) {
        const trial t = {type, parse_count("the size", argv[i + 2]), parse_count("the batch", argv[i + 1]),
                         (int)parse_count("the sides", argv[i]), is_wide ? 0 : NARROW_BAND};
        if (t.n < 2 || t.batch < 1 || t.batch > MOST_MATRICES || t.sides < 1 || t.sides > 2)
            give_up("a trial has 1 or 2 sides, 1 to %d matrices, and 2 rows or more", MOST_MATRICES);
        run_trial(t);
    }
    return check_summary();
}

/* The product on the matrix units keeps single precision: in every form, at ragged sizes, and on Gram
 * matrices and graded ones, with operands split on the way or beforehand. With an argument it also tries a
 * square product of that size, and one with 32 times the terms, which is for a real GPU. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/products.h"
#include "gpu/qr_launchers.h"
#include "support/arguments.h"
#include "support/array.h"
#include "support/check.h"
#include "support/device.h"
#include "support/families.h"

typedef struct {
    int64_t type, m, n, k;
    operand_form a, b;
    const char *family;
    bool is_gram;
} trial;

static generator numbers;
static double worst;
static bool is_emulated;

/* x, stored in a form, with columns padded as in a workspace. */
static array stored(int64_t type, matrix x, operand_form form, factor *f)
{
    const matrix laid = form == AS_STORED ? matrix_copy(x) : matrix_adjoint(x);
    const matrix padded = matrix_new(ROUND_UP(laid.rows, 8), laid.columns);
    for (int64_t j = 0; j < laid.columns; j++)
        for (int64_t i = 0; i < padded.rows; i++)
            AT(padded, i, j) = i >= laid.rows       ? 7
                               : form == TRANSPOSED ? conj(AT(laid, i, j))
                                                    : AT(laid, i, j);
    const array a = array_new(type, ORTHON_CUDA(0), 1, padded.rows, padded.columns, COLUMN_MAJOR);
    array_set(&a, 0, padded);
    array_upload(&a);
    const orthon_view view = view_block(a.view, 0, 0, laid.rows, laid.columns);
    *f = (factor){form == AS_STORED ? view : view_transposed(view), form == ADJOINT};
    matrix_free(laid);
    matrix_free(padded);
    return a;
}

static matrix member(trial t, int64_t rows, int64_t columns)
{
    const matrix x =
        family_member(family_called(t.family), (family_shape){t.type, rows, columns, false}, &numbers);
    for (int64_t i = 0; i < rows * columns; i++)
        x.at[i] = (double complex)(float complex)x.at[i];
    return x;
}

/* With negative `diagonals`, by the transposed product, whose C is row-major. */
static orthon_status subtract_triangle(const queue *q, const factor f[3], int diagonals, arena scratch)
{
    if (diagonals > 0)
        return subtract_lower(q, f[2].view, diagonals, f[0], f[1], scratch);
    return subtract_lower(q, view_transposed(f[2].view), -diagonals,
                          (factor){view_transposed(f[1].view), f[1].is_conjugated},
                          (factor){view_transposed(f[0].view), f[0].is_conjugated}, scratch);
}

/* A B or C - A B, against the sum of their norms, and with `diagonals` only as far above the diagonal, or if
 * it is negative below. A GPU that seems small splits every product that may be. */
static void run_part(trial t, int beta, int diagonals)
{
    queue q = {.device = ORTHON_CUDA(0)};
    CHECK(gpu_describe(q.device, &q.gpu) == ORTHON_OK && !gpu_products_obstacle());
    q.gpu.multiprocessors = 1;
    q.gpu.shared_bytes = is_emulated ? SPLIT_RING_BYTES : q.gpu.shared_bytes;
    const matrix a = member(t, t.m, t.k);
    const matrix b = t.is_gram ? matrix_adjoint(a) : member(t, t.k, t.n);
    const matrix c = member(t, t.m, t.n);
    factor f[3];
    array arrays[] = {stored(t.type, a, t.a, &f[0]), stored(t.type, b, t.b, &f[1]),
                      stored(t.type, c, AS_STORED, &f[2])};
    const size_t bytes = large_gemm_bytes(&f[2].view, t.k) + gpu_product_bytes() + 1;
    const arena scratch = {device_allocate(bytes), bytes, 0};
    CHECK((diagonals
               ? subtract_triangle(&q, f, diagonals, scratch)
               : large_gemm(&q, f[2].view, beta ? SUBTRACT : SET_TO, f[0], f[1], scratch)) == ORTHON_OK);
    array_download(&arrays[2]);

    const matrix got = array_get(&arrays[2], 0);
    const matrix error = matrix_new(t.m, t.n);
    matrix_add_product(error, beta ? 1 : -1, 'N', a, 'N', b);
    const double size = matrix_norm(error) + beta * matrix_norm(c);
    bool keeps_padding = true;
    for (int64_t j = 0; j < t.n; j++) {
        for (int64_t i = 0; i < t.m; i++)
            AT(error, i, j) = diagonals && (diagonals > 0 ? j - i : i - j) >= abs(diagonals)
                                  ? 0
                                  : AT(error, i, j) + AT(got, i, j) - beta * AT(c, i, j);
        for (int64_t i = t.m; i < got.rows; i++)
            keeps_padding &= AT(got, i, j) == 7;
    }
    worst = fmax(worst, matrix_norm(error) / size);
    check(matrix_norm(error) <= 1e-6 * size && keeps_padding && array_is_exactly_written(&arrays[2]),
          "%s %s %dx%dx%d, forms %d and %d: the error is %.1e", type_names[t.type], t.family, (int)t.m,
          (int)t.n, (int)t.k, (int)t.a, (int)t.b, matrix_norm(error) / size);
    device_free(scratch.memory);
    const matrix all[] = {a, b, c, got, error};
    for (int i = 0; i < COUNT(all); i++)
        matrix_free(all[i]);
    for (int i = 0; i < COUNT(arrays); i++)
        array_free(&arrays[i]);
}

static void run_trial(trial t, int beta)
{
    run_part(t, beta, 0);
}

int main(int argc, char **argv)
{
    static const char *const families[] = {"Gaussian", "constant", "graded down", "graded rows",
                                           "graded columns"};
    is_emulated = argc < 2;
    if (gpu_count() == 0) {
        printf("skipped: there is no GPU\n");
        return EXIT_SKIPPED;
    }
    for (int64_t type = ORTHON_FLOAT32; type <= ORTHON_COMPLEX64; type += ORTHON_COMPLEX64) {
        const int64_t rows = type == ORTHON_FLOAT32 ? 201 : 101;
        for (int forms = 0; forms < 9; forms++)
            run_trial((trial){type, 105 - forms, 139, 65 + forms, forms / 3, forms % 3, "Gaussian", false},
                      forms % 2);
        run_trial((trial){type, rows, 259, 203, AS_STORED, ADJOINT, "graded down", false}, 1);
        run_trial((trial){type, rows, 201, 1030, ADJOINT, AS_STORED, "constant", false}, 1);
        run_part((trial){type, 259, 259, rows, ADJOINT, AS_STORED, "Gaussian", false}, 1, 128);
        run_part((trial){type, 259, 259, rows, ADJOINT, AS_STORED, "Gaussian", true}, 1, -1);
        run_part((trial){type, 389, 389, 20, ADJOINT, AS_STORED, "Gaussian", false}, 1, 128);
        for (int i = 0; i < 2 * COUNT(families); i++) {
            run_trial((trial){type, 96, 96, 70, ADJOINT, AS_STORED, families[i / 2], i % 2}, 0);
            if (is_emulated)
                continue;
            const int64_t n = parse_count("the size", argv[1]);
            run_trial((trial){type, 96, 96, 1024, ADJOINT, AS_STORED, families[i / 2], i % 2}, 0);
            run_trial((trial){type, n, n, n, AS_STORED, TRANSPOSED, families[i / 2], i % 2}, 0);
            run_trial((trial){type, 200, 200, 32 * n, ADJOINT, AS_STORED, families[i / 2], i % 2}, 0);
        }
    }
    printf("the largest error is %.1e\n", worst);
    return check_summary();
}

/* Every class of the resident tridiagonalization, in every kind of team, does what it says. The planner picks
 * only a few of them on the emulated GPU, so this launches the kernels itself. */
#include <math.h>
#include <stdlib.h>

#include "core/view.h"
#include "emulator/emulator.h"
#include "gpu/stage_launchers.h"
#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"

/* The emulated GPU's memory is the host's, so host arrays serve. */
static array holding(int64_t type, matrix a)
{
    const array x = array_new(type, ORTHON_HOST, 1, a.rows, a.columns, COLUMN_MAJOR);
    array_set(&x, 0, a);
    matrix_free(a);
    return x;
}

/* a = Hᴴ a H, for reflector j. */
static void reflect(matrix a, matrix vectors, matrix gammas, int64_t j)
{
    const matrix v = {a.rows, 1, &AT(vectors, 0, j)};
    const matrix y = matrix_copy(v);
    const matrix row = matrix_new(1, a.rows);
    const matrix column = matrix_new(a.rows, 1);
    for (int64_t i = 0; i < a.rows; i++)
        y.at[i] *= conj(gammas.at[j]);
    matrix_add_product(row, 1, 'C', v, 'N', a);
    matrix_add_product(a, -1, 'N', y, 'N', row);
    matrix_add_product(column, 1, 'N', a, 'N', v);
    matrix_add_product(a, -1, 'N', column, 'C', y);
    matrix_free(y);
    matrix_free(row);
    matrix_free(column);
}

/* The distance of Qᴴ A Q from the band and the trailing matrix that the steps have left. */
static double error_of(matrix a, const array results[4], int steps)
{
    matrix got[4];
    for (int i = 0; i < 4; i++)
        got[i] = array_get(&results[i], 0);
    const matrix trailing = got[0];
    const matrix band = got[1];
    const double norm = matrix_norm(a);
    for (int64_t j = 0; j < steps; j++)
        reflect(a, got[2], got[3], j);
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            if (MIN(i, j) >= steps && steps < a.rows - 1)
                AT(a, i, j) -= AT(trailing, i, j);
            else if (llabs(i - j) <= 1)
                AT(a, i, j) -= AT(band, i == j, MAX(i, j));
        }
    }
    for (int i = 0; i < 4; i++)
        matrix_free(got[i]);
    return matrix_norm(a) / norm;
}

static void test_team(const resident_class *tiles, int64_t type, const char *family, int m,
                      resident_shape shape)
{
    static generator g;
    const queue q = {.device = ORTHON_CUDA(0), .gpu = {.cluster_blocks = 64, .shared_bytes = 227 << 10}};
    const int block_rows = shape.warps * WARP / (shape.span * tiles->lanes) * tiles->rows;
    shape.blocks = DIVIDE_UP(m, block_rows);
    array results[] = {
        holding(type, family_member(family_called(family), (family_shape){type, m, m, true}, &g)),
        holding(real_type(type), matrix_new(2, m)), holding(type, matrix_new(m, m)),
        holding(type, matrix_new(m, 1))};
    const matrix a = array_get(&results[0], 0);
    const resident_job job = {
        {.matrix = results[0].view, .band = results[1].view, .q = {results[2].view, results[3].view}},
        shape,
        calloc((size_t)4 * (size_t)(shape.blocks * block_rows), (size_t)element_bytes(type))};
    check(tiles->launch(&q, &job) == ORTHON_OK, "%s", orthon_message());
    const double error = error_of(a, results, shape.steps) / type_epsilon(type);
    check(error <= gate_bound(m, m), "%s, %s, tiles of %d x %d, kind %d, span %d: the error is %.1f eps",
          type_names[type], family, tiles->rows, tiles->columns, (int)shape.kind, shape.span, error);
    free(job.mail);
    matrix_free(a);
    for (int i = 0; i < COUNT(results); i++)
        array_free(&results[i]);
}

int main(void)
{
    static const resident_class *const classes[] = {EACH_RESIDENT_CLASS(&resident)};
    for (int i = 0; i < COUNT(classes); i++) {
        const resident_class *tiles = classes[i];
        const int64_t type = i % TYPE_COUNT;
        const int full = tiles->columns * tiles->lanes;
        if (tiles->is_alone) {
            const int warps = full / tiles->rows * tiles->lanes / WARP;
            test_team(tiles, type, "Gaussian", full, (resident_shape){ONE_BLOCK, 0, 1, warps, full - 1});
            test_team(tiles, type, "Gaussian", full - 3,
                      (resident_shape){ONE_BLOCK, 0, 1, warps, tiles->lanes});
            test_team(tiles, type, "constant", full - 1,
                      (resident_shape){ONE_BLOCK, 0, 1, warps, tiles->lanes - 1});
            continue;
        }
        test_team(tiles, type, "Gaussian", full, (resident_shape){IN_CLUSTER, 0, 1, 8, 5});
        test_team(tiles, type, "Gaussian", 69, (resident_shape){IN_CLUSTER, 0, 2, 6, 66});
        test_team(tiles, type, "Gaussian", 37, (resident_shape){IN_GRID, 0, 1, 1, 36});
        test_team(tiles, type, "constant", 101, (resident_shape){IN_GRID, 0, 3, 3, 6});
        test_team(tiles, type, "Gaussian", 41, (resident_shape){IN_GRID, 0, 8, 8, 5});
    }
    return check_summary();
}

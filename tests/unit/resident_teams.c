/* Every class of the resident reductions, in every kind of team, does what it says. The planner picks
 * only a few of them on the emulated GPU, so this launches the kernels itself. */
#include <math.h>
#include <stdlib.h>

#include "core/view.h"
#include "emulator/emulator.h"
#include "gpu/bidiagonal_launchers.h"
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

/* a = Hᴴ a or a = a H, for reflector j. */
static void reflect(matrix a, matrix vectors, matrix gammas, int64_t j, bool from_left)
{
    const matrix v = {a.rows, 1, &AT(vectors, 0, j)};
    const matrix y = matrix_copy(v);
    const matrix row = matrix_new(1, a.rows);
    const matrix column = matrix_new(a.rows, 1);
    for (int64_t i = 0; i < a.rows; i++)
        y.at[i] *= conj(gammas.at[j]);
    if (from_left) {
        matrix_add_product(row, 1, 'C', v, 'N', a);
        matrix_add_product(a, -1, 'N', y, 'N', row);
    } else {
        matrix_add_product(column, 1, 'N', a, 'N', v);
        matrix_add_product(a, -1, 'N', column, 'C', y);
    }
    matrix_free(y);
    matrix_free(row);
    matrix_free(column);
}

enum { MATRIX, BAND, Q_VECTORS, Q_GAMMAS, P_VECTORS, P_GAMMAS, RESULTS };

static reduction start_reduction(array results[RESULTS], family_shape f, const char *family)
{
    static generator g;
    results[MATRIX] = holding(f.type, family_member(family_called(family), f, &g));
    results[BAND] = holding(real_type(f.type), matrix_new(2, f.m));
    for (int i = Q_VECTORS; i < RESULTS; i++)
        results[i] = holding(f.type, matrix_new(f.m, i % 2 ? 1 : f.m));
    return (reduction){results[MATRIX].view,
                       results[BAND].view,
                       {results[Q_VECTORS].view, results[Q_GAMMAS].view},
                       {results[P_VECTORS].view, results[P_GAMMAS].view}};
}

/* The distance of the reflected matrix from the band and the trailing matrix that the steps have left. A
 * bidiagonalization holds the transpose, so P comes from the left, and conj(Q) from the right. Frees its
 * arguments. */
static double error_of(matrix a, array results[RESULTS], int steps, bool is_bidiagonal)
{
    matrix got[RESULTS];
    for (int i = 0; i < RESULTS; i++)
        got[i] = array_get(&results[i], 0);
    for (int i = Q_VECTORS; is_bidiagonal && i <= Q_GAMMAS; i++)
        for (int64_t at = 0; at < got[i].rows * got[i].columns; at++)
            got[i].at[at] = conj(got[i].at[at]);
    const double norm = matrix_norm(a);
    const int left = is_bidiagonal ? P_VECTORS : Q_VECTORS;
    const int64_t finished = steps == a.rows - 1 ? a.rows : steps;
    for (int64_t j = 0; j < finished; j++) {
        reflect(a, got[left], got[left + 1], j, true);
        reflect(a, got[Q_VECTORS], got[Q_GAMMAS], j, false);
    }
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            if (MIN(i, j) >= finished)
                AT(a, i, j) -= AT(got[MATRIX], i, j);
            else if (llabs(i - j) <= 1 && (i >= j || !is_bidiagonal))
                AT(a, i, j) -= AT(got[BAND], i == j, MAX(i, j));
        }
    }
    const double error = matrix_norm(a) / norm;
    matrix_free(a);
    for (int i = 0; i < RESULTS; i++) {
        matrix_free(got[i]);
        array_free(&results[i]);
    }
    return error;
}

typedef struct {
    const resident_class *tiles;
    int64_t type;
    bool is_bidiagonal;
} build;

static void test_team(build b, const char *family, int m, resident_shape shape)
{
    const queue q = {.device = ORTHON_CUDA(0), .gpu = {.cluster_blocks = 64, .shared_bytes = 227 << 10}};
    const int block_rows = shape.warps * WARP / (shape.span * b.tiles->lanes) * b.tiles->rows;
    shape.blocks = DIVIDE_UP(m, block_rows);
    array results[RESULTS];
    const reduction r = start_reduction(results, (family_shape){b.type, m, m, !b.is_bidiagonal}, family);
    const matrix a = array_get(&results[MATRIX], 0);
    const int64_t mail_bytes = b.is_bidiagonal ? relay_bytes(m * element_bytes(b.type), shape.blocks)
                                               : 4 * element_bytes(b.type) * shape.blocks * block_rows;
    const resident_job job = {r, shape, calloc((size_t)mail_bytes, 1)};
    check(b.tiles->launch(&q, &job) == ORTHON_OK, "%s", orthon_message());
    const double error = error_of(a, results, shape.steps, b.is_bidiagonal) / type_epsilon(b.type);
    check(error <= gate_bound(m, m), "%s, %s, %s, tiles of %d x %d, kind %d, span %d: the error is %.1f eps",
          b.is_bidiagonal ? "bidiagonal" : "tridiagonal", type_names[b.type], family, b.tiles->rows,
          b.tiles->columns, (int)shape.kind, shape.span, error);
    free(job.mail);
}

static void test_class(build b)
{
    const resident_class *tiles = b.tiles;
    const int full = tiles->columns * tiles->lanes;
    if (tiles->is_alone) {
        const int warps = full / tiles->rows * tiles->lanes / WARP;
        test_team(b, "Gaussian", full, (resident_shape){ONE_BLOCK, 0, 1, warps, full - 1});
        test_team(b, "Gaussian", full - 3, (resident_shape){ONE_BLOCK, 0, 1, warps, tiles->lanes});
        test_team(b, "constant", full - 1, (resident_shape){ONE_BLOCK, 0, 1, warps, tiles->lanes - 1});
        return;
    }
    test_team(b, "Gaussian", full, (resident_shape){IN_CLUSTER, 0, 1, 8, 5});
    test_team(b, "Gaussian", 69, (resident_shape){IN_CLUSTER, 0, 2, 6, 66});
    test_team(b, "Gaussian", 37, (resident_shape){IN_GRID, 0, 1, 1, 36});
    test_team(b, "constant", 101, (resident_shape){IN_GRID, 0, 3, 3, 6});
    test_team(b, "Gaussian", 41, (resident_shape){IN_GRID, 0, 8, 8, 5});
}

/* Rows that are too long for the panel's buffers, which no whole SVD on the emulator could afford. */
static void test_long_rows(void)
{
    enum { M = 515, BLOCKS = 3, TERMS = 2 * PANEL_STEPS };
    const int64_t type = ORTHON_COMPLEX128;
    const queue q = {.device = ORTHON_CUDA(0),
                     .gpu = {.cluster_blocks = 1,
                             .multiprocessors = BLOCKS,
                             .registers = 2 * WARP * PANEL_REGISTERS,
                             .shared_bytes = 99 << 10}};
    array results[RESULTS];
    const reduction r = start_reduction(results, (family_shape){type, M, M, false}, "Gaussian");
    const matrix a = array_get(&results[MATRIX], 0);
    array scratch[] = {holding(type, matrix_new(TERMS, M)), holding(type, matrix_new(TERMS, M)),
                       holding(type, matrix_new(M, 1)), holding(type, matrix_new(2 + 2 * TERMS * BLOCKS, 1)),
                       holding(type, matrix_new(M, BLOCKS))};
    uint32_t arrivals = 0;
    const bidiagonal_panel_job job = {r,
                                      {scratch[0].view, scratch[1].view},
                                      scratch[2].view.data,
                                      scratch[3].view.data,
                                      &arrivals,
                                      scratch[4].view};
    check(bidiagonal_panel_c128(&q, &job) == ORTHON_OK, "%s", orthon_message());

    const matrix terms[] = {array_get(&scratch[OF_COLUMNS], 0), array_get(&scratch[OF_ROWS], 0),
                            matrix_copy(a)};
    matrix_add_product(terms[2], -1, 'T', terms[0], 'N', terms[1]);
    array_set(&results[MATRIX], 0, terms[2]);
    const double error = error_of(a, results, PANEL_STEPS, true) / type_epsilon(type);
    check(error <= gate_bound(M, M), "a panel of long rows: the error is %.1f eps", error);
    for (int i = 0; i < COUNT(terms); i++)
        matrix_free(terms[i]);
    for (int i = 0; i < COUNT(scratch); i++)
        array_free(&scratch[i]);
}

int main(void)
{
    static const resident_class *const tridiagonal[] = {EACH_RESIDENT_CLASS(&resident)};
    static const resident_class *const bidiagonal[] = {EACH_BIDIAGONAL_CLASS(&resident_bidiagonal)};
    for (int i = 0; i < COUNT(tridiagonal); i++)
        test_class((build){tridiagonal[i], i % TYPE_COUNT, false});
    for (int i = 0; i < COUNT(bidiagonal); i++)
        test_class((build){bidiagonal[i], i % TYPE_COUNT, true});
    test_long_rows();
    return check_summary();
}

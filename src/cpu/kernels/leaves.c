/* The leaves of divide and conquer, with a leaf in each lane, by the sweeps of the route `lanes`. */
#include "cpu/kernels.h"
#include "cpu/lanes/iterate.h"

enum { PITCH = LEAF + 1 };

/* Where the last row is missing, rotations from the right chase the last column's entry up and out. */
INLINE void remove_last_column(const band_problem *b, flag has_null)
{
    real bulge = choose_real(has_null, b->band[LEAF - 1].above, REAL(0));
    b->band[LEAF - 1].above -= bulge;
    for (int64_t k = LEAF - 2; k >= 0; k--) {
        const flag turns = absolute(bulge) > FINE_FLOOR;
        const givens turn = make_givens(b->band[k].diagonal, bulge);
        const rotation g = {choose_real(turns, turn.g.c, REAL(1)), choose_real(turns, turn.g.s, REAL(0))};
        b->band[k].diagonal = choose_real(turns, turn.length, b->band[k].diagonal);
        bulge = REAL(0);
        rotate(g, &b->band[k].above, &bulge);
        for (int64_t i = 0; i < LEAF; i++)
            rotate(g, &b->vectors[1][i + k * PITCH], &b->vectors[1][i + (int64_t)(LEAF - 1) * PITCH]);
    }
}

static bool solve_group(leaf *leaves, int count, bool is_bidiagonal, bool wants_left)
{
    band_entry band[LEAF + 1] = {};
    real vectors[2][LEAF * PITCH] = {};
    rotation turns[2][LEAF * RECORDED_SWEEPS];
    flag has_null = {};
    for (int lane = 0; lane < count; lane++) {
        has_null[lane] = -(int)leaves[lane].has_null;
        for (int k = 0; k < LEAF; k++) {
            band[k].diagonal[lane] = leaves[lane].d[k];
            band[k + 1].above[lane] = leaves[lane].e[k];
        }
    }
    for (int k = 0; k < LEAF * PITCH; k += PITCH + 1)
        vectors[0][k] = vectors[1][k] = REAL(1);
    real *first_side = !is_bidiagonal ? vectors[0] : wants_left ? vectors[1] : nullptr;
    const band_problem b = {.is_bidiagonal = is_bidiagonal,
                            .n = LEAF,
                            .pitch = PITCH,
                            .band = band,
                            .vectors = {first_side, vectors[0]},
                            .turns = {first_side ? turns[0] : nullptr, is_bidiagonal ? turns[1] : nullptr}};

    const real undo = normalize_band(&b, ~(flag){});
    if (is_bidiagonal)
        remove_last_column(&b, has_null);
    flag has_converged;
    sweep_until_diagonal(&b, 1, is_bidiagonal, is_bidiagonal ? LEAF : 0, &has_converged);

    bool all_converged = true;
    for (int lane = 0; lane < count; lane++) {
        all_converged &= has_converged[lane] != 0;
        for (int k = 0; k < LEAF; k++) {
            const element value = band[k].diagonal[lane] * undo[lane];
            const element sign = is_bidiagonal ? WITH_PRECISION(copysign)(1, value) : 1;
            leaves[lane].d[k] = sign * value;
            for (int i = 0; i < LEAF; i++)
                leaves[lane].vectors[0][k][i] = vectors[0][i + k * PITCH][lane];
            for (int i = 0; wants_left && i < LEAF; i++)
                leaves[lane].vectors[1][k][i] = sign * vectors[1][i + k * PITCH][lane];
        }
    }
    return all_converged;
}

static bool solve(leaf *leaves, int count, bool is_bidiagonal, bool wants_left)
{
    bool all_converged = true;
    for (int first = 0; first < count; first += LANES)
        all_converged &= solve_group(leaves + first, MIN(count - first, LANES), is_bidiagonal, wants_left);
    return all_converged;
}

const leaf_kernels CLASSED(leaf_kernels) = {solve};

/* eigh of tiny matrices, with a thread each, by cyclic Jacobi rotations. The diagonal is kept apart, in d,
 * and the rest of the matrix below the diagonal of a. */
#include "gpu/stages/tiny.h"

/* Entry (i, j) of the Hermitian matrix, off its diagonal. */
INLINE scalar entry(scalar a[T][T], int i, int j)
{
    return i > j ? a[j][i] : conjugate(a[i][j]);
}

INLINE void set_entry(scalar a[T][T], int i, int j, scalar x)
{
    a[MIN(i, j)][MAX(i, j)] = i > j ? x : conjugate(x);
}

/* Removes entry (i, j), for i < j. */
INLINE void rotate_pair(jacobi_rotation turn, real d[T], scalar a[T][T], int i, int j)
{
    d[i] -= turn.change;
    d[j] += turn.change;
    set_entry(a, i, j, zero());
    UNROLL
    for (int row = 0; row < T; row++) {
        if (row == i || row == j)
            continue;
        scalar x = entry(a, row, i);
        scalar y = entry(a, row, j);
        rotate_jacobi(turn, &x, &y);
        set_entry(a, row, i, x);
        set_entry(a, row, j, y);
    }
}

/* Returns whether it converged. */
INLINE bool diagonalize(real d[T], scalar a[T][T], scalar v[T][T], bool wants_vectors)
{
    bool has_rotated = true;
    UNROLL_BY(1)
    for (int sweep = 0; has_rotated && sweep < MAX_JACOBI_SWEEPS; sweep++) {
        has_rotated = false;
        UNROLL
        for (int round = 1; round <= ROUNDS; round++) {
            jacobi_rotation turns[T] = {};
            UNROLL
            for (int i = 0; i < T; i++) {
                if (i < (i ^ round) && (i ^ round) < T) {
                    turns[i] =
                        jacobi_if_needed(d[i], entry(a, i, i ^ round), d[i ^ round], sweep, &has_rotated);
                    rotate_pair(turns[i], d, a, i, i ^ round);
                }
            }
            if (wants_vectors)
                rotate_round(turns, round, v);
        }
    }
    return !has_rotated;
}

INLINE void tiny_eigh(const problem *p)
{
    const int n = (int)p->a.rows;
    scalar a[T][T];
    load_tiny(a, &p->a);
    UNROLL
    for (int at = 0; at < T * T; at++) {
        const int i = at % T;
        const int j = at / T;
        const scalar below = choose(p->conjugated, conjugate(a[j][i]), a[j][i]);
        a[j][i] = i > j ? below : i == j ? from_real(real_part(below)) : zero();
    }
    const uint32_t magnitude = tiny_magnitude(a, T);
    const scaling by = scaling_for(magnitude);
    scale_tiny(unless_failed(info_for_magnitude(magnitude), by.apply), a, T);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    real d[T];
    UNROLL
    for (int i = 0; i < T; i++)
        d[i] = real_part(a[i][i]);
    scalar v[T][T];
    set_identity(v);
    const int info =
        diagonalize(d, a, v, p->wants_vectors) ? info_for_magnitude(magnitude) : ORTHON_INFO_NOT_CONVERGED;
    store_tiny_info(p, info);
    sort_columns(d, n, v, nullptr);
    store_tiny_values(&p->values, d, unless_failed(info, by.undo));
    if (!p->wants_vectors || stops_before(p, STAGE_STORE))
        return;

    UNROLL
    for (int j = 0; j < T; j++)
        if (j < n)
            apply_sign_rule(v[j], T);
    store_tiny(&p->left, v, unless_failed(info, 1));
}

KERNEL(eigh_kernel, tiny_eigh, problem, TINY_THREADS, 1);

orthon_status CLASSED(thread_eigh)(const queue *q, const problem *p)
{
    return launch_tiny(q, &eigh_kernel, p);
}

/* The SVD of tiny matrices with m ≥ n, with a thread each. One-sided Jacobi rotations make the columns of A V
 * orthogonal, and their norms are the values. U is the Q of A V with its largest column first: unlike the
 * normalized columns, that is orthonormal at any rank. */
#include "gpu/stages/tiny.h"

INLINE real column_square(const scalar x[T])
{
    return real_part(tiny_product(x, x, 0));
}

/* Returns whether it converged. */
INLINE bool orthogonalize(scalar a[T][T], scalar v[T][T], bool wants_vectors)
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
                const int j = i ^ round;
                if (i < j && j < T)
                    turns[i] = jacobi_if_needed(column_square(a[i]), tiny_product(a[i], a[j], 0),
                                                column_square(a[j]), sweep, &has_rotated);
            }
            rotate_round(turns, round, a);
            if (wants_vectors)
                rotate_round(turns, round, v);
        }
    }
    return !has_rotated;
}

/* Stores Vh under the sign rule, and turns the columns of A V to match. */
INLINE void store_right_vectors(const problem *p, scalar a[T][T], scalar v[T][T], real poison)
{
    scalar vh[T][T];
    UNROLL
    for (int j = 0; j < T; j++) {
        const scalar factor = j < p->a.columns ? apply_sign_rule(v[j], T) : zero();
        UNROLL
        for (int i = 0; i < T; i++) {
            vh[i][j] = conjugate(v[j][i]);
            a[j][i] = mul(factor, a[j][i]);
        }
    }
    store_tiny(&p->right, vh, poison);
}

INLINE void tiny_svd(const problem *p)
{
    const int n = (int)p->a.columns;
    scalar a[T][T];
    load_tiny(a, &p->a);
    const uint32_t magnitude = tiny_magnitude(a, T);
    const scaling by = scaling_for(magnitude);
    scale_tiny(unless_failed(info_for_magnitude(magnitude), by.apply), a, T);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    scalar v[T][T];
    set_identity(v);
    const int info =
        orthogonalize(a, v, p->wants_vectors) ? info_for_magnitude(magnitude) : ORTHON_INFO_NOT_CONVERGED;
    store_tiny_info(p, info);
    real negated[T];
    UNROLL
    for (int j = 0; j < T; j++)
        negated[j] = j < n ? -exact_root(column_square(a[j])) : 0;
    sort_columns(negated, n, a, v);
    store_tiny_values(&p->values, negated, -unless_failed(info, by.undo));
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    store_right_vectors(p, a, v, unless_failed(info, 1));
    reflector heads[T];
    factor_tiny(a, n, heads);
    form_tiny_q(v, a, n, heads);
    store_tiny(&p->left, v, unless_failed(info, 1));
}

KERNEL(svd_kernel, tiny_svd, problem, TINY_THREADS, 1);

orthon_status CLASSED(thread_svd)(const queue *q, const problem *p)
{
    return launch_tiny(q, &svd_kernel, p);
}

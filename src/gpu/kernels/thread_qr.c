/* Householder QR of tiny matrices, with a thread each. Each column is scaled by itself. */
#include "gpu/stages/tiny.h"

INLINE void tiny_qr(const problem *p, bool wants_q)
{
    const int k = (int)MIN(p->a.rows, p->a.columns);
    scalar a[T][T];
    load_tiny(a, &p->a);
    real undo[T];
    uint32_t largest = 0;
    UNROLL
    for (int j = 0; j < T; j++) {
        const uint32_t magnitude = tiny_magnitude(a + j, 1);
        const scaling by = scaling_for(magnitude);
        scale_tiny(by.apply, a + j, 1);
        undo[j] = by.undo;
        largest = MAX(largest, magnitude);
    }
    const int info = info_for_magnitude(largest);
    store_tiny_info(p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    reflector heads[T];
    factor_tiny(a, k, heads);
    const scalar below = make_scalar(unless_failed(info, 0), unless_failed(info, 0));
    scalar result[T][T];
    UNROLL
    for (int at = 0; at < T * T; at++) {
        const int i = at % T;
        const int j = at / T;
        const real beta = real_part(a[i][i]);
        const real factor = unless_failed(info, undo[j]);
        result[j][i] = i > j    ? below
                       : i == j ? make_scalar(factor * absolute(beta), imaginary_part(below))
                                : scale(with_sign_of(factor, beta), a[j][i]);
    }
    store_tiny(&p->right, result, 1);
    if (!wants_q || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    form_tiny_q(result, a, k, heads);
    store_tiny(&p->left, result, unless_failed(info, 1));
}

INLINE void with_q(const problem *p)
{
    tiny_qr(p, true);
}

INLINE void without_q(const problem *p)
{
    tiny_qr(p, false);
}

KERNEL(qr_kernel, with_q, problem, TINY_THREADS, 1);
KERNEL(r_kernel, without_q, problem, TINY_THREADS, 1);

orthon_status CLASSED(thread_qr)(const queue *q, const problem *p)
{
    return launch_tiny(q, p->wants_vectors ? &qr_kernel : &r_kernel, p);
}

/* Householder QR of tiny matrices, with a thread each. Each column is scaled by itself. */
#include "gpu/stages/tiny.h"

INLINE void tiny_qr(const problem *p)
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
    scalar result[T][T];
    UNROLL
    for (int at = 0; at < T * T; at++) {
        const int i = at % T;
        const int j = at / T;
        result[j][i] = i > j ? zero() : scale(diagonal_sign(real_part(a[i][i])) * undo[j], a[j][i]);
    }
    store_tiny(&p->right, result, unless_failed(info, 1));
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    form_tiny_q(result, a, k, heads);
    store_tiny(&p->left, result, unless_failed(info, 1));
}

KERNEL(qr_kernel, tiny_qr, problem, TINY_THREADS, 1);

orthon_status CLASSED(thread_qr)(const queue *q, const problem *p)
{
    return launch_tiny(q, &qr_kernel, p);
}

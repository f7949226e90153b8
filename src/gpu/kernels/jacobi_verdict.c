/* Whether a QR first has done no harm to relative accuracy, with a block for each matrix.
 *
 * Householder's QR changes each column of A by some ε of its length. With D for those lengths, that changes a
 * value σ whose right vector is v by some ε ‖D v‖. This is near ε σ if only the columns are badly scaled, but
 * not if the rows are. */
#include "gpu/jacobi_launchers.h"
#include "gpu/stages/block.h"

enum { WARPS = 16, MOST_MAGNIFICATION = 8 };

/* Of factor times x, in a range that holds the squares of all values that have relative accuracy. */
INLINE double wide_square(real factor, scalar x)
{
    const double re = (double)factor * (double)real_part(x);
    const double im = (double)factor * (double)imaginary_part(x);
    return re * re + im * im;
}

INLINE scalar entry_of(const orthon_view *view, int i, int j)
{
    return matrix_at(view, block_index())[i * view->row_stride + j * view->column_stride];
}

/* A zero or a NaN among the values fails the test. */
INLINE void judge(const verdict_job *job)
{
    const problem *p = &job->square;
    const int n = (int)p->a.columns;
    double *squares = job->squares + block_index() * n;
    const real factor = scaling_for(real_magnitude(*value_at(&p->values, block_index(), 0))).apply;
    for (int j = thread_index(); j < n; j += block_threads()) {
        double square = 0;
        UNROLL_BY(4)
        for (int i = 0; i <= j; i++)
            square += wide_square(factor, entry_of(&p->a, i, j));
        squares[j] = square;
    }
    block_barrier();

    bool is_harmed = false;
    for (int k = thread_index(); k < n; k += block_threads()) {
        double change = 0;
        UNROLL_BY(4)
        for (int j = 0; j < n; j++)
            change += squares[j] * wide_square(1, entry_of(&p->right, k, j));
        const double own = wide_square(factor, from_real(*value_at(&p->values, block_index(), k)));
        is_harmed |= !(change < MOST_MAGNIFICATION * MOST_MAGNIFICATION * own);
    }
    is_harmed = block_barrier_any(is_harmed);
    if (thread_index() == 0)
        job->is_settled[block_index()] = !is_harmed;
}

KERNEL(verdict_kernel, judge, verdict_job, WARPS *WARP, 1);

orthon_status TYPED(judge_qr_first)(const queue *q, const verdict_job *job)
{
    const int warps = (int)MIN(DIVIDE_UP(job->square.a.columns, WARP), WARPS);
    return gpu_launch(q, &verdict_kernel, independent_blocks(job->square.a.batch, warps, 0), job);
}

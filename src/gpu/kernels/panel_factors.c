/* The triangular factor T of each panel of reflectors. Its inverse is known, so each row comes by
 * substitution: t_k = γ_k (e_k - Σ t_i G_ik) over i < k, with G = Vᴴ V and e a row of I. A warp takes a few
 * rows, and deals the columns round its lanes. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/block.h"

enum { ROWS = 4, SLOTS = WIDEST_PANEL / WARP, BATCH = sizeof(scalar) < 16 ? 8 : 4 };

/* Takes columns from `first` on, which lie in slot `done`, out of the later ones. Row i of G is the conjugate
 * of its column i. */
INLINE void eliminate(scalar t[SLOTS][ROWS], const scalar gammas[SLOTS], const orthon_view *gram, int panel,
                      int done, int first)
{
    const int width = (int)gram->rows;
    scalar g[BATCH][SLOTS];
    UNROLL
    for (int i = 0; i < BATCH; i++) {
        const scalar *column = matrix_at(gram, panel) + (first + i) * gram->column_stride;
        UNROLL
        for (int s = done; s < SLOTS; s++)
            g[i][s] = column[MIN(s * WARP + lane_index(), width - 1)];
    }
    UNROLL
    for (int i = 0; i < BATCH; i++) {
        UNROLL
        for (int s = done; s < SLOTS; s++)
            g[i][s] = choose(s > done || done * WARP + lane_index() > first + i,
                             mul(gammas[s], conjugate(g[i][s])), zero());
        UNROLL
        for (int r = 0; r < ROWS; r++) {
            const scalar known = from_lane(t[done][r], first + i, WARP);
            UNROLL
            for (int s = done; s < SLOTS; s++)
                t[s][r] = subtract_product(t[s][r], known, g[i][s]);
        }
    }
}

INLINE void substitute(const factors_job *p)
{
    const int width = (int)p->gram.rows;
    const int warp = (int)block_index() * block_warps() + warp_index();
    const int panel = warp / (width / ROWS);
    const int row = warp % (width / ROWS) * ROWS;
    if (panel >= p->gram.batch)
        return;

    scalar gammas[SLOTS];
    scalar t[SLOTS][ROWS];
    UNROLL
    for (int s = 0; s < SLOTS; s++) {
        const int k = s * WARP + lane_index();
        gammas[s] =
            k < width ? matrix_at(&p->q.gammas, panel / p->panels)[panel % p->panels * width + k] : zero();
        UNROLL
        for (int r = 0; r < ROWS; r++)
            t[s][r] = choose(k == row + r, gammas[s], zero());
    }
    UNROLL
    for (int done = 0; done < SLOTS; done++) {
        UNROLL_BY(1)
        for (int first = MAX(done * WARP, row / BATCH * BATCH); first < MIN(width, (done + 1) * WARP);
             first += BATCH)
            eliminate(t, gammas, &p->gram, panel, done, first);
    }
    UNROLL
    for (int s = 0; s < SLOTS; s++) {
        const int k = s * WARP + lane_index();
        UNROLL
        for (int r = 0; r < ROWS; r++)
            if (k < width)
                matrix_at(&p->t, panel)[(row + r) * p->t.row_stride + k * p->t.column_stride] = t[s][r];
    }
}

KERNEL(factors_kernel, substitute, factors_job, 4 * WARP, 3);

orthon_status TYPED(panel_factors)(const queue *q, const factors_job *job)
{
    const int64_t warps = job->gram.batch * (job->gram.rows / ROWS);
    return gpu_launch(q, &factors_kernel, shape_for_warps(q, warps, factors_kernel.max_threads / WARP, 0),
                      job);
}

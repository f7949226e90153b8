/* Y = V T for panels of reflectors, without T: its inverse is known, so each row of Y comes by substitution,
 *     y_k = γ_k (v_k - Σ y_i G_ik) over i < k, with G = Vᴴ V.
 * A warp takes a few rows, and deals the columns round its lanes. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"

enum { ROWS = sizeof(scalar) < 16 ? 8 : 4, ROW_PACKS = ROWS / PACK, SLOTS = WIDEST_PANEL / WARP };

INLINE void substitute(const weigh_job *p)
{
    const int width = (int)p->y.columns;
    const int warps = DIVIDE_UP((int)p->y.rows, ROWS); /* of a panel */
    const int warp = (int)block_index() * block_warps() + warp_index();
    const int panel = warp / warps;
    const int row = warp % warps * ROWS;
    if (panel >= p->y.batch || row < panel % p->panels * width)
        return;

    scalar gammas[SLOTS];
    scalar y[SLOTS][ROWS];
    UNROLL
    for (int s = 0; s < SLOTS; s++) {
        const int k = MIN(s * WARP + lane_index(), width - 1);
        const pack *v = (const pack *)(matrix_at(&p->q.vectors, panel) + row + k * p->q.vectors.column_stride);
        gammas[s] = matrix_at(&p->q.gammas, panel)[k];
        UNROLL
        for (int i = 0; i < ROW_PACKS; i++) {
            const pack packed = v[i];
            UNROLL
            for (int j = 0; j < PACK; j++)
                y[s][i * PACK + j] = mul(gammas[s], packed.at[j]);
        }
    }

    /* Row i of G is the conjugate of its column i. Widths are multiples of the unrolling. */
    UNROLL
    for (int done = 0; done < SLOTS; done++) {
        UNROLL_BY(1)
        for (int first = done * WARP; first < MIN(width, (done + 1) * WARP); first += 4) {
            scalar weights[4][SLOTS];
            UNROLL
            for (int i = 0; i < 4; i++) {
                const scalar *g = matrix_at(&p->gram, panel) + (first + i) * p->gram.column_stride;
                UNROLL
                for (int s = done; s < SLOTS; s++) {
                    const int k = s * WARP + lane_index();
                    weights[i][s] = k > first + i && k < width ? mul(gammas[s], conjugate(g[k])) : zero();
                }
            }
            UNROLL
            for (int i = 0; i < 4; i++) {
                UNROLL
                for (int r = 0; r < ROWS; r++) {
                    const scalar known = from_lane(y[done][r], first + i, WARP);
                    UNROLL
                    for (int s = done; s < SLOTS; s++)
                        y[s][r] = subtract_product(y[s][r], known, weights[i][s]);
                }
            }
        }
    }

    UNROLL
    for (int s = 0; s < SLOTS; s++) {
        const int k = s * WARP + lane_index();
        UNROLL
        for (int i = 0; i < ROW_PACKS; i++) {
            pack packed;
            UNROLL
            for (int j = 0; j < PACK; j++)
                packed.at[j] = y[s][i * PACK + j];
            if (k < width)
                ((pack *)(matrix_at(&p->y, panel) + row + k * p->y.column_stride))[i] = packed;
        }
    }
}

KERNEL(weigh_kernel, substitute, weigh_job, 8 * WARP, IS_COMPLEX || IS_DOUBLE ? 1 : 2);

orthon_status TYPED(weigh_reflectors)(const queue *q, const weigh_job *job)
{
    const int64_t warps = job->y.batch * DIVIDE_UP(job->y.rows, ROWS);
    return gpu_launch(q, &weigh_kernel, shape_for_warps(q, warps, weigh_kernel.max_threads / WARP, 0), job);
}

/* Householder QR of matrices up to N × 32, with a column a lane, in registers. Each column is scaled by itself,
 * which leaves Q as it is. A team has as many lanes as A or Q has columns, rounded up to a power of two.
 *
 * A team's shared memory is the reflectors, then a tile of m rows through which A comes and R and Q go. */
#include "gpu/stages/column.h"

typedef struct {
    problem p;
    int team_bits, team_bytes;
} qr_arguments;

typedef struct {
    pack vectors[STORED_SCALARS(N) / PACK];
    reflector heads[N];
} reflector_memory;

/* Leaves R in the tile, and returns the sign that the lane's column of Q needs. */
INLINE real factor(team t, scalar a[N], int m, int k, real undo, real poison, reflector_store store, tile r)
{
    const scalar below = scale(poison, make_scalar(0, 0));
    real my_sign = 1;
    int length = m;
    UNROLL
    for (int width = N; width > 0; width -= GROUP) {
        UNROLL_BY(1)
        for (; length > MAX(width - GROUP, m - k); length--) {
            const int j = m - length;
            real beta = 0;
            const scalar top = reflect_and_slide(t, a, j, store, length, width, &beta);
            const real sign = diagonal_sign(beta);
            const scalar entry = scale(sign * undo, choose(t.lane == j, from_real(beta), top));
            *tile_entry(r, j, t.lane) = choose(t.lane < j, below, entry);
            my_sign = choose_real(t.lane == j, sign, my_sign);
        }
    }
    UNROLL_BY(1)
    for (int i = k; i < m; i++)
        *tile_entry(r, i, t.lane) = below;
    return my_sign;
}

/* The lane's column of Q, from that of the identity, last reflector first. */
INLINE void form_q(team t, scalar x[N], int m, int k, reflector_store store)
{
    UNROLL
    for (int i = 0; i < N; i++)
        x[i] = from_real(REAL(t.lane < m && t.lane == k + i));
    int length = m - k + 1;
    UNROLL
    for (int width = GROUP; width <= N; width += GROUP) {
        UNROLL_BY(1)
        for (; length <= MIN(width, m); length++)
            extend_and_reflect(x, from_real(REAL(t.lane == m - length)), store, length, width);
    }
}

INLINE void qr_in_registers(const qr_arguments *arguments)
{
    const problem *p = &arguments->p;
    const int m = (int)p->a.rows;
    const int n = (int)p->a.columns;
    const team t = join_team(arguments->team_bits, block_threads() >> arguments->team_bits, p->a.batch);
    reflector_memory *memory = (reflector_memory *)(shared_memory() + (ptrdiff_t)(t.number * arguments->team_bytes));
    const reflector_store store = {memory->vectors, memory->heads};
    const tile s = {(scalar *)(memory + 1), t.lanes + 1, 1};

    scalar x[N];
    load_tile(t, s, &p->a);
    const uint32_t magnitude = read_column(t, x, s, m, n);
    const int info = team_any(t, !is_finite_magnitude(magnitude)) ? ORTHON_INFO_NOT_FINITE : ORTHON_INFO_OK;
    const real poison = unless_failed(info, 1);
    const scaling by = scaling_for(magnitude);
    scale_column(by.apply, x);
    store_info(t, p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    const real sign = factor(t, x, m, MIN(m, n), by.undo * poison, poison, store, s);
    store_tile(t, s, &p->right, 0, n);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    form_q(t, x, m, MIN(m, n), store);
    if (!stops_before(p, STAGE_STORE))
        store_columns(t, x, from_real(sign * poison), s, &p->left);
}

KERNEL(qr_kernel, qr_in_registers, qr_arguments, 4 * WARP, QR_BLOCKS);

orthon_status CLASSED(register_qr)(const queue *q, const problem *p)
{
    /* With fewer lanes than this, the reflectors of a warp's teams would crowd the shared memory. */
    const int team_bits = team_bits_for(MAX(MAX(p->a.columns, p->left.columns), N / 4));
    const int lanes = 1 << team_bits;
    const size_t team_bytes = STAGGERED(sizeof(reflector_memory) + sizeof(scalar) * (size_t)(p->a.rows * (lanes + 1)));
    const qr_arguments arguments = {*p, team_bits, (int)team_bytes};
    const int teams = WARP / lanes;
    const launch_shape shape =
        shape_for_warps(q, DIVIDE_UP(p->a.batch, teams), qr_kernel.max_threads / WARP, (size_t)teams * team_bytes);
    return gpu_launch(q, &qr_kernel, shape, &arguments);
}

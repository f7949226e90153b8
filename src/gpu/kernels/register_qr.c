/* Householder QR of matrices up to N × 32, in registers. Each column is scaled by itself, which leaves Q as
 * it is.
 *
 * A lane holds one column of A, and then of Q, or two: its own, and the one a team's width further. With one,
 * a matrix is done soonest. With two, each reflector that goes through shared memory does twice the work, so
 * a large batch is. The bits are the same.
 *
 * A team's shared memory is the reflectors, then, if a view's rows are not contiguous, a tile of m rows. */
#include "gpu/stages/column.h"

enum {
    MAX_SLOTS = 2,
    FITS_TWO = COLUMN_REGISTERS <= 64,
    BUSY_WARPS = 8, /* on a multiprocessor, from which on throughput counts for more than latency */
    BLOCKS = COLUMN_REGISTERS <= 8    ? 8
             : COLUMN_REGISTERS <= 32 ? 4
                                      : 2 /* on a multiprocessor */
};

typedef struct {
    problem p;
    int team_bits, team_bytes;
} qr_arguments;

/* The factorization, as one lane sees it. */
typedef struct {
    team t;
    int m, n, k;
    reflector_store reflectors;
    scalar below; /* R's entries below the diagonal */
    scalar x[MAX_SLOTS][N];
    real undo[MAX_SLOTS];
    real signs[MAX_SLOTS]; /* that the columns of Q need */
} qr_state;

INLINE int column_in(const qr_state *s, int slot)
{
    return slot * s->t.lanes + s->t.lane;
}

/* Loads the columns and scales them. Returns the matrix's info. */
INLINE int load_scaled(qr_state *s, int slots, const orthon_view *a, tile staging)
{
    const column_window source = open_for_reading(s->t, a, staging);
    uint32_t largest = 0;
    UNROLL
    for (int slot = 0; slot < slots; slot++) {
        const uint32_t magnitude = read_column(s->x[slot], source, column_in(s, slot), a);
        const scaling by = scaling_for(magnitude);
        scale_column(by.apply, s->x[slot]);
        s->undo[slot] = by.undo;
        s->signs[slot] = 1;
        largest = MAX(largest, magnitude);
    }
    const int info = team_any(s->t, !is_finite_magnitude(largest)) ? ORTHON_INFO_NOT_FINITE : ORTHON_INFO_OK;
    s->below = make_scalar(unless_failed(info, 0), unless_failed(info, 0));
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        s->undo[slot] = unless_failed(info, s->undo[slot]);
    return info;
}

/* Writes the lane's entries of row i of R, and moves the window down a row. */
INLINE void write_row(const qr_state *s, column_window *r, int i, int slots, const scalar entries[MAX_SLOTS])
{
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        if (column_in(s, slot) < s->n && r->is_open)
            *window_entry(*r, 0, column_in(s, slot)) =
                choose(column_in(s, slot) < i, s->below, entries[slot]);
    r->at += r->row_stride;
}

/* The steps whose pivots are the columns in slot `first`. Each finishes a row of R. */
INLINE void factor_slot(qr_state *s, int first, int slots, column_window *r)
{
    const int last_length = s->m - MIN(s->k, (first + 1) * s->t.lanes);
    int length = s->m - first * s->t.lanes;
    UNROLL
    for (int width = N; width > 0; width -= GROUP) {
        UNROLL_BY(1)
        for (; length > MAX(width - GROUP, last_length); length--) {
            const int j = s->m - length;
            const int pivot = j - first * s->t.lanes;
            scalar row[MAX_SLOTS] = {s->below, s->below};
            const real beta = reflect_and_slide(s->t, s->x + first, slots - first, pivot, s->reflectors,
                                                length, width, row + first);
            row[first] = choose(s->t.lane == pivot, from_real(beta), row[first]);
            s->signs[first] = choose_real(s->t.lane == pivot, diagonal_sign(beta), s->signs[first]);
            UNROLL
            for (int slot = first; slot < slots; slot++)
                row[slot] = scale(with_sign_of(s->undo[slot], beta), row[slot]);
            write_row(s, r, j, slots, row);
        }
    }
}

/* Applies the reflectors of the columns in slot `first` to the columns of Q from there on, last one first.
 * The earlier columns are still those of the identity, which these reflectors leave alone. */
INLINE void form_q_slot(qr_state *s, int first, int slots)
{
    const int last_length = s->m - first * s->t.lanes;
    int length = s->m - MIN(s->k, (first + 1) * s->t.lanes) + 1;
    UNROLL
    for (int i = 0; i < N; i++)
        s->x[first][i] = from_real(REAL(column_in(s, first) < s->m && column_in(s, first) == s->k + i));
    UNROLL
    for (int width = GROUP; width <= N; width += GROUP) {
        UNROLL_BY(1)
        for (; length <= MIN(width, last_length); length++) {
            const scalar tops[MAX_SLOTS] = {from_real(REAL(column_in(s, first) == s->m - length)), zero()};
            extend_and_reflect(s->x + first, slots - first, tops, s->reflectors, length, width);
        }
    }
}

INLINE void qr_in_registers(const qr_arguments *arguments, int slots, bool wants_q)
{
    const problem *p = &arguments->p;
    qr_state s;
    s.t = join_team(arguments->team_bits, block_threads() >> arguments->team_bits, p->a.batch);
    s.m = (int)p->a.rows;
    s.n = (int)p->a.columns;
    s.k = MIN(s.m, s.n);
    s.reflectors.memory =
        (reflector_memory *)(shared_memory() + (ptrdiff_t)(s.t.number * arguments->team_bytes));
    s.reflectors.keeps = wants_q;
    const tile staging = {(scalar *)(s.reflectors.memory + 1), slots * s.t.lanes + 1, 1};
    const int info = load_scaled(&s, slots, &p->a, staging);
    store_info(s.t, p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    column_window r = open_for_writing(s.t, &p->right, staging);
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        factor_slot(&s, slot, slots, &r);
    const scalar empty_row[MAX_SLOTS] = {s.below, s.below};
    UNROLL_BY(1)
    for (int i = s.k; i < p->right.rows; i++)
        write_row(&s, &r, i, slots, empty_row);
    finish_writing(s.t, &p->right, staging);
    if (!wants_q || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    warp_barrier();
    UNROLL
    for (int slot = slots - 1; slot >= 0; slot--)
        form_q_slot(&s, slot, slots);
    if (stops_before(p, STAGE_STORE))
        return;

    const column_window q = open_for_writing(s.t, &p->left, staging);
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        write_column(q, s.x[slot], from_real(unless_failed(info, s.signs[slot])), column_in(&s, slot),
                     &p->left);
    finish_writing(s.t, &p->left, staging);
}

INLINE void with_one_column(const qr_arguments *arguments)
{
    qr_in_registers(arguments, 1, true);
}

INLINE void with_two_columns(const qr_arguments *arguments)
{
    qr_in_registers(arguments, FITS_TWO ? 2 : 1, true);
}

INLINE void r_with_one_column(const qr_arguments *arguments)
{
    qr_in_registers(arguments, 1, false);
}

INLINE void r_with_two_columns(const qr_arguments *arguments)
{
    qr_in_registers(arguments, FITS_TWO ? 2 : 1, false);
}

KERNEL(one_column_kernel, with_one_column, qr_arguments, 4 * WARP, BLOCKS);
KERNEL(two_column_kernel, with_two_columns, qr_arguments, 4 * WARP, BLOCKS);
KERNEL(one_column_r_kernel, r_with_one_column, qr_arguments, 4 * WARP, BLOCKS);
KERNEL(two_column_r_kernel, r_with_two_columns, qr_arguments, 4 * WARP, BLOCKS);

orthon_status CLASSED(register_qr)(const queue *q, const problem *p)
{
    /* With fewer lanes than N / 4, the reflectors of a warp's teams would crowd the shared memory. */
    const int column_bits = bits_for(MAX(MAX(p->a.columns, p->left.columns), N / 4));
    const bool is_busy = p->a.batch << column_bits > (int64_t)BUSY_WARPS * WARP * q->gpu.multiprocessors;
    const bool has_two = is_busy && FITS_TWO && 1 << column_bits > N / 4;
    kernel *const kernels[2][2] = {{&one_column_r_kernel, &two_column_r_kernel},
                                   {&one_column_kernel, &two_column_kernel}};
    kernel *k = kernels[p->wants_vectors][has_two];

    const bool has_tile = needs_tile(&p->a) || needs_tile(&p->right) || needs_tile(&p->left);
    const size_t tile_bytes = has_tile ? sizeof(scalar) * (size_t)(p->a.rows * ((1 << column_bits) + 1)) : 0;
    const qr_arguments arguments = {*p, column_bits - has_two,
                                    (int)STAGGERED(sizeof(reflector_memory) + tile_bytes)};
    const int teams = WARP >> arguments.team_bits;
    const size_t warp_bytes = (size_t)teams * (size_t)arguments.team_bytes;
    return gpu_launch(q, k,
                      shape_for_warps(q, DIVIDE_UP(p->a.batch, teams), k->max_threads / WARP, warp_bytes),
                      &arguments);
}

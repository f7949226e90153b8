/* Householder QR of matrices with a side of at most 32, with a team each, in shared memory. Each column is
 * scaled by itself, which leaves Q as it is.
 *
 * The matrix is column-major, a column an odd number of packs with zeros as padding. The team works on
 * `width` columns at a time, and lanes / width of its lanes share the packs of each. A finished row of R goes
 * straight to the output and is cleared, so column j ends as the bare tail of reflector j, and no loop needs
 * a mask. */
#include "gpu/stages/tile.h"
#include "math/reflector.h"

typedef struct {
    problem p;
    int team_bits, width_bits, team_bytes;
} skinny_arguments;

/* What is kept of step j. */
typedef struct {
    alignas(PACK_BYTES) reflector h;
    real sign;
} step_record;

/* A team's shared memory is the k records, the matrix, `width` more columns if Q is wider than it, and the
 * factors that undo the scaling. */
typedef struct {
    team t;
    int m, n, k;
    int packs, pitch;   /* of a column, in packs */
    int width, column;  /* the lane's column among those in hand */
    int sharers, share; /* the lanes that have that column, and this one's number among them */
    step_record *steps;
    pack *matrix, *spare;
    real *undo;
} panel;

#define COLUMN_PITCH(rows) (DIVIDE_UP(rows, PACK) | 1)

INLINE panel lay_out(const skinny_arguments *arguments)
{
    const problem *p = &arguments->p;
    panel w;
    w.t = join_team(arguments->team_bits, block_threads() >> arguments->team_bits, p->a.batch);
    w.m = (int)p->a.rows;
    w.n = (int)p->a.columns;
    w.k = MIN(w.m, w.n);
    w.packs = DIVIDE_UP(w.m, PACK);
    w.pitch = COLUMN_PITCH(w.m);
    w.width = 1 << arguments->width_bits;
    w.column = w.t.lane & (w.width - 1);
    w.sharers = w.t.lanes >> arguments->width_bits;
    w.share = w.t.lane >> arguments->width_bits;
    w.steps = (step_record *)(shared_memory() + (ptrdiff_t)(w.t.number * arguments->team_bytes));
    w.matrix = (pack *)(w.steps + w.k);
    w.spare = w.matrix + (ptrdiff_t)(w.n * w.pitch);
    w.undo = (real *)(w.spare + (p->left.columns > w.k ? w.width * w.pitch : 0));
    return w;
}

INLINE pack *column_of(const panel *w, pack *columns, int j)
{
    return columns + (ptrdiff_t)(j * w->pitch);
}

INLINE tile tile_of(const panel *w, pack *columns)
{
    const tile s = {(scalar *)columns, 1, w->pitch * PACK};
    return s;
}

INLINE scalar sum_over_sharers(const panel *w, scalar x)
{
    for (int mask = w->width; mask < w->t.lanes; mask *= 2)
        x = add(x, from_partner(x, mask));
    return x;
}

/* uᴴ y over the rows from `row`'s pack on. Lanes without a column pass null. */
INLINE scalar column_product(const panel *w, const pack *u, const pack *y, int row)
{
    pack sums;
    UNROLL
    for (int i = 0; i < PACK; i++)
        sums.at[i] = zero();
    UNROLL_BY(8)
    for (int at = y ? row / PACK + w->share : w->packs; at < w->packs; at += w->sharers) {
        const pack of_u = u[at];
        const pack of_y = y[at];
        UNROLL
        for (int i = 0; i < PACK; i++)
            sums.at[i] = add_inner(sums.at[i], of_u.at[i], of_y.at[i]);
    }
    UNROLL
    for (int i = 1; i < PACK; i++)
        sums.at[0] = add(sums.at[0], sums.at[i]);
    return sum_over_sharers(w, sums.at[0]);
}

/* y -= weight · u, likewise. Four packs are read before one is written, as u and y might be the same for all
 * that the compiler knows. */
INLINE void subtract_column(const panel *w, scalar weight, const pack *u, pack *y, int row)
{
    enum { AT_ONCE = 4 };
    UNROLL_BY(1)
    for (int first = y ? row / PACK + w->share : w->packs; first < w->packs; first += AT_ONCE * w->sharers) {
        pack results[AT_ONCE];
        UNROLL
        for (int step = 0; step < AT_ONCE; step++) {
            const int at = first + step * w->sharers < w->packs ? first + step * w->sharers : first;
            const pack of_u = u[at];
            results[step] = y[at];
            UNROLL
            for (int i = 0; i < PACK; i++)
                results[step].at[i] = subtract_product(results[step].at[i], weight, of_u.at[i]);
        }
        UNROLL
        for (int step = 0; step < AT_ONCE; step++)
            if (first + step * w->sharers < w->packs)
                y[first + step * w->sharers] = results[step];
    }
}

/* Loads the matrix and scales its columns. Returns its info. */
INLINE int load_scaled(const panel *w, const problem *p)
{
    for (int j = w->t.lane; j < w->n; j += w->t.lanes)
        for (int i = w->m; i < w->packs * PACK; i++)
            UNPACKED(column_of(w, w->matrix, j), i) = zero();
    load_tile(w->t, tile_of(w, w->matrix), &p->a);

    bool is_finite = true;
    for (int first = 0; first < w->n; first += w->width) {
        const int j = first + w->column;
        scalar *y = (scalar *)column_of(w, w->matrix, MIN(j, w->n - 1));
        const int end = j < w->n ? w->packs * PACK : 0;
        uint32_t magnitude = 0;
        for (int at = w->share * PACK; at < end; at += w->sharers * PACK) {
            const pack packed = *(pack *)(y + at);
            UNROLL
            for (int i = 0; i < PACK; i++)
                magnitude = include_magnitude(magnitude, packed.at[i]);
        }
        for (int mask = w->width; mask < w->t.lanes; mask *= 2) {
            const uint32_t other = shuffle_word_xor(magnitude, mask);
            magnitude = MAX(magnitude, other);
        }
        is_finite &= is_finite_magnitude(magnitude);
        const scaling by = scaling_for(magnitude);
        for (int at = w->share * PACK; at < end; at += w->sharers * PACK) {
            pack packed = *(pack *)(y + at);
            UNROLL
            for (int i = 0; i < PACK; i++)
                packed.at[i] = scale(by.apply, packed.at[i]);
            *(pack *)(y + at) = packed;
        }
        if (j < w->n && w->share == 0)
            w->undo[j] = by.undo;
    }
    warp_barrier();
    return team_any(w->t, !is_finite) ? ORTHON_INFO_NOT_FINITE : ORTHON_INFO_OK;
}

/* Takes row j of the columns in hand out of the matrix. Lanes without a column pass null. */
INLINE scalar take_top(const panel *w, pack *y, int j)
{
    scalar top = zero();
    if (y && w->share == 0) {
        top = UNPACKED(y, j);
        UNPACKED(y, j) = zero();
    }
    warp_barrier();
    return from_lane(top, w->column, w->t.lanes);
}

/* Step j: makes reflector j, applies it to the later columns, and stores row j of R. */
INLINE void factor_step(const panel *w, const orthon_view *r, int j, real poison)
{
    const pack *u = column_of(w, w->matrix, j);
    reflector h = {zero(), zero()};
    real beta = 0;
    for (int first = 0; first < w->n; first += w->width) {
        const int c = first + w->column;
        pack *y = c >= j && c < w->n ? column_of(w, w->matrix, c) : nullptr;
        const scalar top = take_top(w, y, j);
        const scalar tail_product = column_product(w, u, y, j);
        if (first == 0) /* column j is among these, as j < k ≤ width */
            h = make_reflector(from_lane(top, j, w->t.lanes),
                               real_from_lane(real_part(tail_product), j, w->t.lanes), &beta);
        const scalar weight = reflection_weight(adjoint(h), top, tail_product);
        subtract_column(w, weight, u, c > j ? y : nullptr, j);

        if (c < w->n && w->share == 0 && w->t.stores) {
            const scalar entry = choose(c == j, from_real(beta), subtract_product(top, weight, h.head));
            const scalar unscaled = scale(diagonal_sign(beta) * w->undo[c], entry);
            matrix_at(r, w->t.index)[j * r->row_stride + c * r->column_stride] =
                scale(poison, choose(c < j, zero(), unscaled));
        }
    }
    if (w->t.lane == 0) {
        w->steps[j].h = h;
        w->steps[j].sign = diagonal_sign(beta);
    }
    warp_barrier();
}

/* The rows of a complete R below the triangle. */
INLINE void store_zero_rows(const panel *w, const orthon_view *r, real poison)
{
    if (w->column < w->n && w->t.stores)
        for (int i = w->k + w->share; i < r->rows; i += w->sharers)
            matrix_at(r, w->t.index)[i * r->row_stride + w->column * r->column_stride] =
                scale(poison, zero());
}

/* y = H_j y, for a column that is zero in row j and above. */
INLINE void reflect_column(const panel *w, pack *y, int j)
{
    const pack *u = column_of(w, w->matrix, j);
    const reflector h = w->steps[j].h;
    const scalar weight = mul(h.gamma, column_product(w, u, y, j));
    subtract_column(w, weight, u, y, j);
    warp_barrier();
    if (y && w->share == 0)
        UNPACKED(y, j) = negate(mul(weight, h.head));
    warp_barrier();
}

/* Columns k and up of a complete Q, from those of the identity. */
INLINE void store_complement(const panel *w, const orthon_view *q, real poison)
{
    pack *y = column_of(w, w->spare, w->column);
    for (int first = w->k; first < q->columns; first += w->width) {
        for (int i = w->share; i < w->packs * PACK; i += w->sharers)
            UNPACKED(y, i) = scale(poison, from_real(REAL(i == first + w->column)));
        warp_barrier();
        for (int j = w->k - 1; j >= 0; j--)
            reflect_column(w, y, j);
        store_tile(w->t, tile_of(w, w->spare), q, first, MIN(w->width, (int)q->columns - first));
    }
}

/* The first k columns of Q, in place of the reflectors: once H_j has gone over the later columns, its own
 * becomes H_j e_j, with its sign. */
INLINE void form_q(const panel *w, real poison)
{
    for (int j = w->k - 1; j >= 0; j--) {
        reflect_column(w, w->column > j && w->column < w->k ? column_of(w, w->matrix, w->column) : nullptr,
                       j);
        const reflector h = w->steps[j].h;
        const scalar unit = scale(poison, from_real(w->steps[j].sign));
        const scalar weight = reflection_weight(h, unit, zero());
        scalar *y = (scalar *)column_of(w, w->matrix, j);
        for (int i = j + w->t.lane; i < w->m; i += w->t.lanes)
            y[i] = i == j ? subtract_product(unit, weight, h.head) : negate(mul(weight, y[i]));
        warp_barrier();
    }
}

INLINE void qr_in_shared_memory(const skinny_arguments *arguments)
{
    const problem *p = &arguments->p;
    const panel w = lay_out(arguments);
    const int info = load_scaled(&w, p);
    const real poison = unless_failed(info, 1);
    store_info(w.t, p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    for (int j = 0; j < w.k; j++)
        factor_step(&w, &p->right, j, poison);
    store_zero_rows(&w, &p->right, poison);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    store_complement(&w, &p->left, poison);
    form_q(&w, poison);
    if (!stops_before(p, STAGE_STORE))
        store_tile(w.t, tile_of(&w, w.matrix), &p->left, 0, w.k);
}

KERNEL(qr_kernel, qr_in_shared_memory, skinny_arguments, 4 * WARP, 4);

/* With 2^team_bits lanes, which must be at least k. */
static skinny_arguments arguments_for(const problem *p, int team_bits, size_t *team_bytes)
{
    const int64_t k = MIN(p->a.rows, p->a.columns);
    const int width_bits = bits_for(MIN(p->a.columns, 1 << team_bits));
    const int64_t columns = p->a.columns + (p->left.columns > k ? 1 << width_bits : 0);
    *team_bytes =
        STAGGERED((size_t)k * sizeof(step_record) + (size_t)(columns * COLUMN_PITCH(p->a.rows)) * PACK_BYTES +
                  (size_t)p->a.columns * sizeof(real));
    const skinny_arguments arguments = {*p, team_bits, width_bits, (int)*team_bytes};
    return arguments;
}

size_t TYPED(skinny_qr_bytes)(const problem *p)
{
    size_t team_bytes = 0;
    arguments_for(p, bits_for(WARP), &team_bytes);
    return team_bytes;
}

orthon_status TYPED(skinny_qr)(const queue *q, const problem *p)
{
    /* A step has a cost for each warp, so once the GPU is busy, small matrices share one. */
    enum { BUSY_WARPS = 16, PACKS_A_LANE = 16, COLUMN_COST = 8 /* in packs, however short it is */ };
    const int64_t to_be_busy = (int64_t)BUSY_WARPS * WARP * q->gpu.multiprocessors / p->a.batch;
    const int64_t for_size = p->a.columns * MAX(DIVIDE_UP(p->a.rows, PACK), COLUMN_COST) / PACKS_A_LANE;
    const int64_t lanes = MAX(MAX(to_be_busy, for_size), MAX(MIN(p->a.rows, p->a.columns), 4));
    size_t team_bytes = 0;
    const skinny_arguments arguments = arguments_for(p, bits_for(MIN(lanes, WARP)), &team_bytes);
    const int teams = WARP >> arguments.team_bits;

    /* Small blocks pack the shared memory best when a warp takes much of it. */
    const size_t warp_bytes = (size_t)teams * team_bytes;
    const int max_warps = warp_bytes > q->gpu.shared_bytes / 32 ? 1 : qr_kernel.max_threads / WARP;
    return gpu_launch(q, &qr_kernel, shape_for_warps(q, DIVIDE_UP(p->a.batch, teams), max_warps, warp_bytes),
                      &arguments);
}

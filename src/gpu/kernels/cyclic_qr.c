/* Householder QR in one kernel, with each matrix in registers (cyclic_share.h). In a step, the warp that has
 * the column makes the reflector, and then all apply it. Q takes the registers once R is stored. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/cyclic_share.h"

/* Calls function(arguments, number) with the number, which is below PHASES, as a constant. */
#define WITH_CONSTANT(number, function, ...)                                                                \
    ((number) < 4   ? ((number) < 2 ? ((number) < 1 ? function(__VA_ARGS__, 0) : function(__VA_ARGS__, 1))  \
                                    : ((number) < 3 ? function(__VA_ARGS__, 2) : function(__VA_ARGS__, 3))) \
     : (number) < 6 ? ((number) < 5 ? function(__VA_ARGS__, 4) : function(__VA_ARGS__, 5))                  \
     : (number) < 7 ? function(__VA_ARGS__, 6)                                                              \
                    : ((number) < 8 ? function(__VA_ARGS__, 7) : function(__VA_ARGS__, 8)))

/* By so many lanes of a warp. Column j is in the tile, and gets R's diagonal entry. */
INLINE void make_from_column(const state *s, int lanes, int j)
{
    const int lane = thread_index() & (lanes - 1);
    const int packs = s->end_row / PACK;
    pack *column = packs_of_column(s, j);
    pack *line = packs_of_column(s, -1 - (j & 1));
    const scalar alpha = UNPACKED(column, j);
    real square = 0;

    /* The line has the reflector of two steps before. */
    int first = (int)((unsigned)MAX(j - 2, 0) / PACK);
    UNROLL_BY(1)
    do {
        const int i = first + lane;
        const int above = i < packs ? j - i * PACK : PACK;
        const pack whole = column[MIN(i, packs - 1)];
        pack tail;
        UNROLL
        for (int k = 0; k < PACK; k++) {
            tail.at[k] = choose(k > above, whole.at[k], zero());
            square += abs2(tail.at[k]);
        }
        if (i < packs)
            line[i] = tail;
        first += lanes;
    } while (first < packs);
    UNROLL
    for (int mask = 1; mask < WARP; mask *= 2)
        if (mask < WARP / 2 || lanes == WARP)
            square += real_from_partner(square, mask);
    real beta = 0;
    const reflector h = make_reflector(alpha, square, &beta);
    warp_barrier();
    if (lane == 0) {
        UNPACKED(line, j) = h.head;
        UNPACKED(column, j) = from_real(beta);
        s->notes[j].h = h;
        s->notes[j].sign = diagonal_sign(beta);
    }
}

/* x = (I - γ u uᴴ) x, for the u in a column of the tile, in phase `less` + 1. */
INLINE void reflect(state *s, int column, scalar gamma, int less)
{
    const int top = (PACKS - packs_in(less + 1)) * PACK;
    const int left = SLOTS - slots_in(less + 1);
    pack u[PACKS];
    UNROLL
    for (int i = top / PACK; i < PACKS; i++)
        u[i] = *own_pack(s, column, i);
    scalar sums[SLOTS];
    UNROLL
    for (int c = left; c < SLOTS; c++) {
        sums[c] = mul(conjugate(u[top / PACK].at[0]), s->x[c][top]);
        UNROLL
        for (int i = top + 1; i < PACKS * PACK; i++)
            sums[c] = add_inner(sums[c], u[i / PACK].at[i % PACK], s->x[c][i]);
    }
    UNROLL_BY(1)
    for (int mask = 1; mask < s->lanes; mask *= 2) {
        UNROLL
        for (int c = left; c < SLOTS; c++)
            sums[c] = add(sums[c], from_partner(sums[c], mask));
    }
    UNROLL
    for (int c = left; c < SLOTS; c++) {
        const scalar weight = mul(gamma, sums[c]);
        UNROLL
        for (int i = top; i < PACKS * PACK; i++)
            s->x[c][i] = subtract_product(s->x[c][i], weight, u[i / PACK].at[i % PACK]);
    }
}

INLINE void factor(state *s, const arguments *a, int count)
{
    const int lanes = pinned(MIN(a->threads, WARP));
    int slot = (SLOTS * s->teams - s->columns) / s->teams;
    int owner = (SLOTS * s->teams - s->columns) % s->teams;
    int j = 0;
    UNROLL_BY(1)
    for (int phase = PHASES; phase > 0; phase--) {
        const int end = pinned(MIN(start_of_phase(s, phase - 1), count));
        UNROLL_BY(1)
        for (; j < end; j++) {
            if (warp_ballot(owner == s->team)) {
                if (owner == s->team)
                    WITH_CONSTANT(slot, write_slot, s, j);
                warp_barrier();
                make_from_column(s, lanes, j);
            }
            block_barrier();
            WITH_CONSTANT(phase - 1, reflect, s, -1 - (j & 1), conjugate(s->notes[j].h.gamma));
            slot += owner == s->teams - 1;
            owner = owner == s->teams - 1 ? 0 : owner + 1;
        }
    }
    write_slots(s, count, s->columns);
}

/* The columns of Q that the registers hold. They start as the signs of R's diagonal, or as NaNs. */
INLINE void form_columns(state *s, int count, real poison)
{
    UNROLL
    for (int c = 0; c < SLOTS; c++) {
        const int j = column_of(s, c);
        const real sign = j < 0 ? 0 : j < count ? poison * s->notes[j].sign : poison;
        const int place = j - s->end_row + (PACKS * s->lanes - s->lane) * PACK;
        const int entry =
            place & (s->lanes - 1) * PACK ? -1 : (place & -PACK) / s->lanes + (place & (PACK - 1));
        UNROLL
        for (int i = 0; i < PACKS * PACK; i++)
            s->x[c][i] = from_real(i == entry ? sign : 0 * poison);
    }
    int j = count - 1;
    UNROLL_BY(1)
    for (int phase = 1; phase <= PHASES; phase++) {
        const int start = pinned(phase < PHASES ? MAX(start_of_phase(s, phase), 0) : 0);
        UNROLL_BY(1)
        for (; j >= start; j--)
            WITH_CONSTANT(phase - 1, reflect, s, j, s->notes[j].h.gamma);
    }
}

/* The tile has no room for the columns that complete a square Q, so they go one by one through the
 * reflectors'. */
INLINE void store_completion(const state *s, const arguments *a, int count)
{
    const orthon_view *q = &a->p.left;
    const team t = warp_of_crew(a);
    const int first = s->columns - SLOTS * s->teams;
    UNROLL_BY(1)
    for (int j = MAX(first, count); j < s->columns; j++) {
        if ((j - first) % s->teams == s->team)
            WITH_CONSTANT((j - first) / s->teams, write_slot, s, -1 - (j & 1));
        block_barrier();
        for (int i = thread_in_crew(s); i < q->rows && t.stores; i += a->threads)
            matrix_at(q, t.index)[i * q->row_stride + j * q->column_stride] =
                column_in_tile(s, -1 - (j & 1))[i];
    }
    block_barrier();
}

/* The first `count` columns are last, and stay in the registers. */
INLINE void form_q(state *s, const arguments *a, int count, real poison)
{
    for (int j = thread_in_crew(s); j < count; j += a->threads)
        column_in_tile(s, j)[j] = s->notes[j].h.head;
    block_barrier();
    UNROLL_BY(1)
    for (s->columns = (int)a->p.left.columns;; s->columns = MAX(s->columns - SLOTS * s->teams, count)) {
        form_columns(s, count, poison);
        store_completion(s, a, count);
        if (s->columns <= SLOTS * s->teams)
            break;
    }
}

INLINE void cyclic(const arguments *a)
{
    const problem *p = &a->p;
    const int count = (int)MIN(p->a.rows, p->a.columns);
    state s;
    begin(&s, a);
    const int info = load_scaled(&s, a);
    if (warp_index() == 0)
        store_info(warp_of_crew(a), p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    factor(&s, a, count);
    store_r(&s, a, count, unless_failed(info, 1));
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    form_q(&s, a, count, unless_failed(info, 1));
    if (stops_before(p, STAGE_STORE))
        return;

    write_slots(&s, 0, count);
    transfer_tile(&s, a, &p->left, count, OUT_OF_TILE);
}

KERNEL(cyclic_kernel, cyclic, arguments, MAX_WARPS *WARP, 1);

/* The phase in which such a crew starts. It is above PHASES if the matrix does not fit. */
static int first_phase(const problem *p, int lane_bits, int threads)
{
    int phase = 1;
    while (phase <= PHASES && ((int64_t)packs_in(phase) * PACK << lane_bits < p->a.rows ||
                               (int64_t)slots_in(phase) * (threads >> lane_bits) < p->a.columns))
        phase++;
    return phase;
}

static int crews_in_block(int threads)
{
    return DIVIDE_UP(WARP, threads);
}

/* A busy GPU does best with the fewest threads, and an idle one with the smallest shares. Q has no say, as
 * for a rank-deficient matrix R depends on the roundings. No threads if nothing fits. */
static arguments arguments_for(const queue *q, const problem *p)
{
    const int64_t idle = (int64_t)MAX_WARPS * WARP * q->gpu.multiprocessors / MAX(p->a.batch, 1);
    arguments best = {*p, 0, 0, 0};
    int best_phase = PHASES + 1;
    for (int threads = WARP / 2; threads <= MAX_WARPS * WARP && (threads <= idle || !best.threads);
         threads += MIN(threads, WARP)) {
        for (int bits = 0; 1 << bits <= MIN(threads, WARP); bits++) {
            const int phase = first_phase(p, bits, threads);
            if (phase >= best_phase)
                continue;
            const size_t bytes = STAGGERED((size_t)((p->a.columns + 2) * (PACKS << bits | 1)) * sizeof(pack) +
                                           (size_t)p->a.columns * sizeof(column_notes));
            if (bytes * (size_t)crews_in_block(threads) <= q->gpu.shared_bytes) {
                const arguments fitting = {*p, bits, threads, (int)bytes};
                best = fitting;
                best_phase = phase;
            }
        }
    }
    return best;
}

bool TYPED(cyclic_qr_fits)(const queue *q, const problem *p)
{
    return arguments_for(q, p).threads > 0;
}

orthon_status TYPED(cyclic_qr)(const queue *q, const problem *p)
{
    const arguments a = arguments_for(q, p);
    const int crews = crews_in_block(a.threads);
    return gpu_launch(q, &cyclic_kernel,
                      independent_blocks(DIVIDE_UP(p->a.batch, crews), DIVIDE_UP(a.threads, WARP),
                                         (size_t)crews * (size_t)a.bytes),
                      &a);
}

/* Householder QR of matrices with at most NARROW_COLUMNS columns and a thin Q, in registers. Each column is
 * scaled by itself, which leaves Q as it is.
 *
 * The rows are dealt round a team: slot s of a lane is row s · lanes + lane, and rows past the last are zero.
 * So lane j has row j in its first slot. Step j takes column j of R out of those slots, and leaves reflector
 * j in the whole column. Lanes differ by factors of 0 and 1, as the compiler would turn choices into
 * branches.
 *
 * Lanes that write whole rows would each fill a part of a sector at a time. So a packed row-major Q goes
 * through the team's shared memory. */
#include "gpu/narrow_launchers.h"
#include "gpu/stages/team.h"
#include "math/reflector.h"

enum { C = NARROW_COLUMNS, MAX_SLOTS = NARROW_ROWS / WARP, MOST_BITS = 5 };

/* The smallest team has a lane for each row of R. Short matrices get it, and so sums of a fixed length. */
enum { SHORT_BITS = 2, SHORT_SLOTS = MAX_SLOTS / 2, SHORT_ROWS = SHORT_SLOTS << SHORT_BITS };

typedef struct {
    problem p;
    int team_bits, team_bytes; /* of shared memory, if Q is staged there */
} narrow_arguments;

/* The factorization, as one lane sees it. */
typedef struct {
    team t;
    int team_bits, n;
    scalar x[C][MAX_SLOTS];
    real undo[C];
    scalar gammas[C];
    real signs[C];
} narrow_state;

/* Loads the columns and scales them. Returns the matrix's info. */
INLINE int load_scaled(narrow_state *s, int slots, const orthon_view *a)
{
    uint32_t magnitudes[C] = {};
    const scalar *row = matrix_at(a, s->t.index) + s->t.lane * a->row_stride;
    UNROLL
    for (int slot = 0; slot < slots; slot++, row += s->t.lanes * a->row_stride) {
        const int columns = slot * s->t.lanes + s->t.lane < (int)a->rows ? s->n : 0;
        UNROLL
        for (int c = 0; c < C; c++) {
            s->x[c][slot] = c < columns ? row[c * a->column_stride] : zero();
            magnitudes[c] = include_magnitude(magnitudes[c], s->x[c][slot]);
        }
    }
    UNROLL
    for (int level = 0; level < MOST_BITS; level++) {
        if (level >= SHORT_BITS && level >= s->team_bits)
            break;
        UNROLL
        for (int c = 0; c < C; c++) {
            const uint32_t other = shuffle_word_xor(magnitudes[c], 1 << level);
            magnitudes[c] = MAX(magnitudes[c], other);
        }
    }
    uint32_t largest = 0;
    UNROLL
    for (int c = 0; c < C; c++) {
        const scaling by = scaling_for(magnitudes[c]);
        UNROLL
        for (int slot = 0; slot < slots; slot++)
            s->x[c][slot] = scale(by.apply, s->x[c][slot]);
        s->undo[c] = by.undo;
        largest = MAX(largest, magnitudes[c]);
    }
    return info_for_magnitude(largest);
}

/* products[c] = x_jᴴ x_c, for the columns from `first` on. Their exchanges overlap. */
INLINE void multiply_by_column(const narrow_state *s, int slots, int j, int first, scalar products[C])
{
    UNROLL
    for (int c = first; c < C; c++) {
        products[c] = mul(conjugate(s->x[j][0]), s->x[c][0]);
        UNROLL
        for (int slot = 1; slot < slots; slot++)
            products[c] = add_inner(products[c], s->x[j][slot], s->x[c][slot]);
    }
    UNROLL
    for (int level = 0; level < MOST_BITS; level++) {
        if (level >= SHORT_BITS && level >= s->team_bits)
            break;
        UNROLL
        for (int c = first; c < C; c++)
            products[c] = c == j ? from_real(real_part(products[c]) +
                                             real_from_partner(real_part(products[c]), 1 << level))
                                 : add(products[c], from_partner(products[c], 1 << level));
    }
}

/* x_c -= weight · x_j */
INLINE void subtract_column(narrow_state *s, int slots, int j, int c, scalar weight)
{
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        s->x[c][slot] = subtract_product(s->x[c][slot], weight, s->x[j][slot]);
}

/* Makes reflector j and applies it to the later columns. Returns the lane's entry in column j of R, still
 * scaled and without its row's sign. */
INLINE scalar factor_step(narrow_state *s, int slots, int j)
{
    const real is_top = REAL(s->t.lane == j);
    scalar tops[C] = {zero()};
    UNROLL
    for (int c = j; c < C; c++)
        tops[c] = from_lane(s->x[c][0], j, s->t.lanes);
    const scalar above = scale(REAL(s->t.lane < j), s->x[j][0]);
    s->x[j][0] = scale(REAL(s->t.lane > j), s->x[j][0]);
    scalar products[C];
    multiply_by_column(s, slots, j, j, products);
    real beta = 0;
    const reflector h = make_reflector(tops[j], real_part(products[j]), &beta);
    s->x[j][0] = add(s->x[j][0], scale(is_top, h.head));
    s->gammas[j] = h.gamma;
    s->signs[j] = diagonal_sign(beta);
    UNROLL
    for (int c = j + 1; c < C; c++)
        subtract_column(s, slots, j, c, reflection_weight(adjoint(h), tops[c], products[c]));
    return add(above, from_real(is_top * beta));
}

/* Applies reflector j to the later columns of Q. Its own becomes H_j e_j, with its sign. */
INLINE void form_q_step(narrow_state *s, int slots, int j)
{
    scalar products[C];
    multiply_by_column(s, slots, j, j + 1, products);
    UNROLL
    for (int c = j + 1; c < C; c++)
        subtract_column(s, slots, j, c, mul(s->gammas[j], products[c]));
    const scalar head = from_lane(s->x[j][0], j, s->t.lanes);
    const scalar weight = scale(-s->signs[j], mul(s->gammas[j], conjugate(head)));
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        s->x[j][slot] = mul(weight, s->x[j][slot]);
    s->x[j][0] = add(s->x[j][0], from_real(REAL(s->t.lane == j) * s->signs[j]));
}

INLINE void write_row(const narrow_state *s, scalar *row, int64_t stride, const scalar entries[C],
                      real factor)
{
    UNROLL
    for (int c = 0; c < C; c++)
        if (c < s->n)
            row[c * stride] = add(scale(factor, entries[c]), zero()); /* which is not -0 */
}

INLINE void write_rows(const narrow_state *s, int slots, scalar *matrix, int64_t row_stride,
                       int64_t column_stride, int m, real factor)
{
    scalar *row = matrix + s->t.lane * row_stride;
    UNROLL
    for (int slot = 0; slot < slots; slot++, row += s->t.lanes * row_stride) {
        const scalar entries[C] = {s->x[0][slot], s->x[1][slot], s->x[2][slot], s->x[3][slot]};
        if (slot * s->t.lanes + s->t.lane < m)
            write_row(s, row, column_stride, entries, factor);
    }
}

INLINE void store_q(const narrow_state *s, int slots, const narrow_arguments *arguments, real factor)
{
    const orthon_view *q = &arguments->p.left;
    scalar *matrix = matrix_at(q, s->t.index);
    if (arguments->team_bytes == 0) {
        write_rows(s, slots, matrix, q->row_stride, q->column_stride, s->t.stores ? (int)q->rows : 0, factor);
        return;
    }
    scalar *staged = (scalar *)(shared_memory() + (ptrdiff_t)(s->t.number * arguments->team_bytes));
    write_rows(s, slots, staged, s->n, 1, (int)q->rows, factor);
    warp_barrier();
    const int count = s->t.stores ? (int)q->rows * s->n : 0;
    UNROLL_BY(4)
    for (int at = s->t.lane; at < count; at += s->t.lanes)
        matrix[at] = staged[at];
}

INLINE void qr_by_rows(const narrow_arguments *arguments, int slots, int team_bits)
{
    const problem *p = &arguments->p;
    narrow_state s;
    s.t = join_team(team_bits, block_threads() >> team_bits, p->a.batch);
    s.team_bits = team_bits;
    s.n = (int)p->a.columns;
    const int info = load_scaled(&s, slots, &p->a);
    const real poison = unless_failed(info, 1);
    store_info(s.t, p, info);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    scalar row[C] = {zero(), zero(), zero(), zero()};
    real sign = 1;
    UNROLL
    for (int j = 0; j < C; j++) {
        if (j < s.n) {
            row[j] = scale(s.undo[j], factor_step(&s, slots, j));
            sign = choose_real(s.t.lane == j, s.signs[j], sign);
        }
    }
    if (s.t.stores && s.t.lane < s.n)
        write_row(&s, matrix_at(&p->right, s.t.index) + s.t.lane * p->right.row_stride,
                  p->right.column_stride, row, sign * poison);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    UNROLL
    for (int j = C - 1; j >= 0; j--)
        if (j < s.n)
            form_q_step(&s, slots, j);
    if (!stops_before(p, STAGE_STORE))
        store_q(&s, slots, arguments, poison);
}

INLINE void of_short(const narrow_arguments *arguments)
{
    qr_by_rows(arguments, SHORT_SLOTS, SHORT_BITS);
}

INLINE void of_long(const narrow_arguments *arguments)
{
    qr_by_rows(arguments, MAX_SLOTS, arguments->team_bits);
}

KERNEL(short_kernel, of_short, narrow_arguments, 4 * WARP, 3);
KERNEL(long_kernel, of_long, narrow_arguments, 4 * WARP, sizeof(scalar) < 16 ? 3 : 2);

orthon_status TYPED(narrow_qr)(const queue *q, const problem *p)
{
    kernel *k = p->a.rows <= SHORT_ROWS ? &short_kernel : &long_kernel;
    const bool is_staged =
        p->wants_vectors && p->left.column_stride == 1 && p->left.row_stride == p->a.columns;
    const size_t team_bytes = is_staged ? STAGGERED(sizeof(scalar) * (size_t)(p->a.rows * p->a.columns)) : 0;
    const narrow_arguments arguments = {*p, MAX(bits_for(DIVIDE_UP(p->a.rows, MAX_SLOTS)), SHORT_BITS),
                                        (int)team_bytes};
    const int teams = WARP >> arguments.team_bits;
    const int64_t warps = DIVIDE_UP(p->a.batch, teams);
    return gpu_launch(q, k, shape_for_warps(q, warps, k->max_threads / WARP, (size_t)teams * team_bytes),
                      &arguments);
}

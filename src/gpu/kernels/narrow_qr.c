/* Householder QR of matrices with at most NARROW_COLUMNS columns and a thin Q, in registers. Each column is
 * scaled by itself, which leaves Q as it is.
 *
 * The rows are dealt round a team: slot s of a lane is row s · lanes + lane, and rows past the last are zero.
 * So lane j has row j in its first slot. Step j takes that row out as a row of R, which leaves column j the
 * bare tail of reflector j, and no sum needs a mask. */
#include "gpu/narrow_launchers.h"
#include "gpu/stages/tile.h"
#include "math/reflector.h"

enum { C = NARROW_COLUMNS, MAX_SLOTS = NARROW_ROWS / WARP };

typedef struct {
    problem p;
    int team_bits, team_bytes; /* of shared memory, for a tile of Q */
} narrow_arguments;

/* The factorization, as one lane sees it. */
typedef struct {
    team t;
    int team_bits, n;
    scalar x[C][MAX_SLOTS];
    real undo[C];
    reflector heads[C];
    real signs[C];
} narrow_state;

/* Loads the columns and scales them. Returns the matrix's info. */
INLINE int load_scaled(narrow_state *s, int slots, const orthon_view *a)
{
    uint32_t magnitudes[C] = {0};
    UNROLL
    for (int c = 0; c < C; c++) {
        const int rows = c < s->n ? (int)a->rows - s->t.lane : 0;
        const scalar *entry = matrix_at(a, s->t.index) + s->t.lane * a->row_stride + c * a->column_stride;
        UNROLL
        for (int slot = 0; slot < slots; slot++, entry += s->t.lanes * a->row_stride) {
            s->x[c][slot] = slot * s->t.lanes < rows ? *entry : zero();
            magnitudes[c] = include_magnitude(magnitudes[c], s->x[c][slot]);
        }
    }
    for (int level = 0; level < s->team_bits; level++) {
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
INLINE void multiply_by_tail(const narrow_state *s, int slots, int j, int first, scalar products[C])
{
    UNROLL
    for (int c = first; c < C; c++) {
        products[c] = mul(conjugate(s->x[j][0]), s->x[c][0]);
        UNROLL
        for (int slot = 1; slot < slots; slot++)
            products[c] = add_inner(products[c], s->x[j][slot], s->x[c][slot]);
    }
    for (int level = 0; level < s->team_bits; level++) {
        UNROLL
        for (int c = first; c < C; c++)
            products[c] = c == j ? from_real(real_part(products[c]) +
                                             real_from_partner(real_part(products[c]), 1 << level))
                                 : add(products[c], from_partner(products[c], 1 << level));
    }
}

/* x_c -= weight · x_j */
INLINE void subtract_tail(narrow_state *s, int slots, int j, int c, scalar weight)
{
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        s->x[c][slot] = subtract_product(s->x[c][slot], weight, s->x[j][slot]);
}

/* Makes reflector j and applies it to the later columns. Lane j gets row j of R, still scaled. */
INLINE void factor_step(narrow_state *s, int slots, int j, scalar r[C])
{
    const bool has_top = s->t.lane == j;
    scalar tops[C];
    UNROLL
    for (int c = j; c < C; c++) {
        tops[c] = from_lane(s->x[c][0], j, s->t.lanes);
        s->x[c][0] = choose(has_top, zero(), s->x[c][0]);
    }
    scalar products[C];
    multiply_by_tail(s, slots, j, j, products);
    real beta = 0;
    const reflector h = make_reflector(tops[j], real_part(products[j]), &beta);
    s->heads[j] = h;
    s->signs[j] = diagonal_sign(beta);
    r[j] = choose(has_top, from_real(absolute(beta)), r[j]);
    UNROLL
    for (int c = j + 1; c < C; c++) {
        const scalar weight = reflection_weight(adjoint(h), tops[c], products[c]);
        subtract_tail(s, slots, j, c, weight);
        r[c] = choose(has_top, scale(s->signs[j], subtract_product(tops[c], weight, h.head)), r[c]);
    }
}

/* Applies reflector j to the later columns of Q, which are zero in row j. Its own becomes H_j e_j, with its
 * sign. */
INLINE void form_q_step(narrow_state *s, int slots, int j)
{
    const bool has_top = s->t.lane == j;
    const reflector h = s->heads[j];
    scalar products[C];
    multiply_by_tail(s, slots, j, j + 1, products);
    UNROLL
    for (int c = j + 1; c < C; c++) {
        const scalar weight = mul(h.gamma, products[c]);
        subtract_tail(s, slots, j, c, weight);
        s->x[c][0] = choose(has_top, negate(mul(weight, h.head)), s->x[c][0]);
    }
    const scalar unit = from_real(s->signs[j]);
    const scalar weight = reflection_weight(h, unit, zero());
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        s->x[j][slot] = negate(mul(weight, s->x[j][slot]));
    s->x[j][0] = choose(has_top, subtract_product(unit, weight, h.head), s->x[j][0]);
}

/* Writes factor · entries as row i, if the view has one. */
INLINE void write_row(column_window w, const orthon_view *view, int i, const scalar entries[C], real factor)
{
    const int columns = w.is_open && i < (int)view->rows ? (int)view->columns : 0;
    UNROLL
    for (int c = 0; c < C; c++)
        if (c < columns)
            *window_entry(w, i, c) = scale(factor, entries[c]);
}

INLINE column_window window_on(team t, const orthon_view *view)
{
    const column_window direct = {matrix_at(view, t.index), view->row_stride, view->column_stride, t.stores};
    return direct;
}

/* Lanes have rows, so a Q with contiguous rows goes through a tile. */
INLINE void store_q(const narrow_state *s, int slots, const narrow_arguments *arguments, real factor)
{
    const orthon_view *q = &arguments->p.left;
    const tile staging = {(scalar *)(shared_memory() + (ptrdiff_t)(s->t.number * arguments->team_bytes)),
                          s->n | 1, 1};
    const column_window staged = {staging.at, staging.row_pitch, 1, true};
    UNROLL
    for (int slot = 0; slot < slots; slot++) {
        const scalar entries[C] = {s->x[0][slot], s->x[1][slot], s->x[2][slot], s->x[3][slot]};
        write_row(arguments->team_bytes ? staged : window_on(s->t, q), q, slot * s->t.lanes + s->t.lane,
                  entries, factor);
    }
    if (arguments->team_bytes)
        store_tile(s->t, staging, q, 0, s->n);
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
    UNROLL
    for (int j = 0; j < C; j++)
        if (j < s.n)
            factor_step(&s, slots, j, row);
    UNROLL
    for (int c = 0; c < C; c++)
        row[c] = scale(s.undo[c], row[c]);
    write_row(window_on(s.t, &p->right), &p->right, s.t.lane, row, poison);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    UNROLL
    for (int j = C - 1; j >= 0; j--)
        if (j < s.n)
            form_q_step(&s, slots, j);
    if (!stops_before(p, STAGE_STORE))
        store_q(&s, slots, arguments, poison);
}

/* The smallest team has a lane for each row of R. Short matrices get it, and so sums of a fixed length. */
enum { SHORT_BITS = 2, SHORT_SLOTS = MAX_SLOTS / 2, SHORT_ROWS = SHORT_SLOTS << SHORT_BITS };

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
    const bool has_tile = p->wants_vectors && rows_are_contiguous(&p->left);
    const size_t team_bytes =
        has_tile ? STAGGERED(sizeof(scalar) * (size_t)(p->a.rows * (p->a.columns | 1))) : 0;
    const narrow_arguments arguments = {*p, MAX(bits_for(DIVIDE_UP(p->a.rows, MAX_SLOTS)), SHORT_BITS),
                                        (int)team_bytes};
    const int teams = WARP >> arguments.team_bits;
    const int64_t warps = DIVIDE_UP(p->a.batch, teams);
    return gpu_launch(q, k, shape_for_warps(q, warps, k->max_threads / WARP, (size_t)teams * team_bytes),
                      &arguments);
}

/* The bulge chase as a systolic array, from a lower band to a real tridiagonal or lower bidiagonal matrix. A
 * block keeps a window (chase_window.h), with D on the diagonal and B below it, and in each sweep it takes
 * this step:
 *
 *     v clears the column x that comes from the window before    D = H(v)ᴴ D
 *     u clears D's first row, or is v for a Hermitian band       D = D H(u),  B = B H(u)
 *     w clears B's first column, which is the next window's x    B = H(w)ᴴ B
 *
 * Then the window's first column goes back to the window before, as its last. The way of x forward and of
 * that column back is what a sweep takes, so all else waits until they are sent. One warp leads: it has all
 * the work on vectors. If there are more windows than blocks, a block takes several in turn. */
#include "gpu/stages/chase_window.h"
#include "gpu/stages/exchange.h"
#include "math/chase.h"
#include "math/reflector.h"

enum { OWN = WIDTH / WARP };

/* A leading lane's places of a vector. */
typedef struct {
    alignas(OWN * sizeof(scalar)) scalar at[OWN];
} piece;

/* Of a Hermitian band, only the lane with the last place has the corner. */
typedef struct {
    piece column;
    scalar corner;
} message;

enum {
    FORWARD_PAIRS = DIVIDE_UP(sizeof(piece), sizeof(word_pair)),
    BACK_PAIRS = DIVIDE_UP(sizeof(piece) + sizeof(scalar), sizeof(word_pair))
};

typedef struct {
    int matrix, window, sweep;
} step;

INLINE int first_row(step s)
{
    return s.sweep + 1 + s.window * WIDTH;
}

INLINE bool exists(const chase_job *job, step s)
{
    return s.sweep >= 0 && first_row(s) < (int)job->lower.rows;
}

INLINE step step_beside(step s, int windows, int sweeps)
{
    const step other = {s.matrix, s.window + windows, s.sweep + sweeps};
    return other;
}

/* A step waits only for those with a lower 2 sweep + window, and that is the same for those of a block's
 * round. */
INLINE step next_in_round(const chase_job *job, step s)
{
    return step_beside(s, job->teams, -(job->teams / 2));
}

INLINE scalar band_at(const chase_job *job, int matrix, int i, int j)
{
    const int row = job->is_hermitian ? MAX(i, j) : i;
    const int column = i + j - row;
    if (row >= job->lower.rows || row < column || row > column + WIDTH)
        return zero();
    const scalar x =
        matrix_at(&job->lower, matrix)[row * job->lower.row_stride + column * job->lower.column_stride];
    return i == j && job->is_hermitian ? from_real(real_part(x)) : i == row ? x : conjugate(x);
}

INLINE scalar *parking_for(const chase_job *job, step s)
{
    return (scalar *)job->parked + ((int64_t)s.matrix * job->windows + s.window) * 2 * WIDTH * WIDTH;
}

/* Without what later comes from the next window. */
INLINE void park_from_band(const chase_job *job, step s, holder me)
{
    UNROLL_BY(4)
    for (int at = 0; at < TILE * TILE; at++) {
        const int i = me.square * WIDTH + me.row * TILE + at / TILE;
        const int j = me.column * TILE + at % TILE;
        const bool is_border = j == WIDTH - 1 && i >= j;
        parked_pack(parking_for(job, s), at / PACK)->at[at % PACK] =
            is_border ? zero() : band_at(job, s.matrix, first_row(s) + i, first_row(s) + j);
    }
}

INLINE void hold_windows(const chase_job *job, step first, window_lines *lines, bool is_hermitian)
{
    const holder me = {pinned(thread_index() / (SIDE * SIDE)), pinned(thread_index() / SIDE % SIDE),
                       pinned(thread_index() % SIDE)};
    for (step s = first; exists(job, s); s.window += job->teams)
        park_from_band(job, s, me);
    window_tile m;
    step held = first;
    unpark(&m, parking_for(job, held));
    for (; exists(job, first); first.sweep++) {
        for (step s = first; exists(job, s); s = next_in_round(job, s)) {
            if (s.window != held.window) {
                park(parking_for(job, held), &m);
                unpark(&m, parking_for(job, s));
                held = s;
            }
            follow_step(&m, me, lines, s.sweep, is_hermitian);
        }
    }
}

INLINE piece no_piece(void)
{
    piece x;
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = zero();
    return x;
}

INLINE piece *piece_of(line *l)
{
    return (piece *)l->at + lane_index();
}

/* A sweep's head is the first place of its lane, and the last row the last place of its lane. */
INLINE int head_lane(step s)
{
    return head_tile(s.sweep) * (TILE / OWN);
}

INLINE int last_lane(step s)
{
    return (head_tile(s.sweep - 1) + 1) * (TILE / OWN) - 1;
}

INLINE scalar head_of(piece x, step s)
{
    return from_lane(x.at[0], head_lane(s), WARP);
}

INLINE piece with_head(piece x, scalar head, step s)
{
    x.at[0] = choose(lane_index() == head_lane(s), head, x.at[0]);
    return x;
}

INLINE piece times(scalar factor, piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = mul(factor, x.at[e]);
    return x;
}

INLINE piece plus_multiple(piece y, scalar factor, piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        y.at[e] = add_product(y.at[e], factor, x.at[e]);
    return y;
}

INLINE piece conjugated(piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = conjugate(x.at[e]);
    return x;
}

/* xᴴ y */
INLINE scalar inner_product(piece x, piece y)
{
    scalar sum = zero();
    UNROLL
    for (int e = 0; e < OWN; e++)
        sum = add_inner(sum, x.at[e], y.at[e]);
    return team_total(whole_warp(), sum);
}

/* The holders' product, in a tree. */
INLINE piece sum_of_parts(square_lines *square)
{
    piece sums[2 * SIDE - 1];
    UNROLL
    for (int i = 0; i < SIDE; i++)
        sums[i] = *piece_of(&square->parts[i]);
    UNROLL
    for (int i = 0; i < 2 * SIDE - 2; i += 2)
        UNROLL
    for (int e = 0; e < OWN; e++)
        sums[SIDE + i / 2].at[e] = add(sums[i].at[e], sums[i + 1].at[e]);
    return sums[2 * SIDE - 2];
}

typedef struct {
    piece u;
    scalar head, gamma;
    real beta;
} reflection;

/* Two windows make the reflector for each x, and must agree on whether it is the identity. So the roundings
 * in the norm are spelled out. */
INLINE real tail_square(piece x, step s)
{
    const piece tail = with_head(x, zero(), s);
    real square = 0;
    UNROLL
    for (int e = 0; e < OWN; e++) {
        square = fused(real_part(tail.at[e]), real_part(tail.at[e]), square);
        if (IS_COMPLEX)
            square = fused(imaginary_part(tail.at[e]), imaginary_part(tail.at[e]), square);
    }
    return team_sum(whole_warp(), square);
}

INLINE reflection reflection_from(piece x, scalar alpha, real square, step s)
{
    real beta = 0;
    const reflector h = make_reflector(alpha, square, &beta);
    const reflection r = {with_head(x, h.head, s), h.head, h.gamma, beta};
    return r;
}

INLINE reflection reflection_for(piece x, step s)
{
    return reflection_from(x, head_of(x, s), tail_square(x, s), s);
}

INLINE void keep(const orthon_view *reflectors, int64_t n, step s, piece u)
{
    if (!reflectors->data)
        return;
    scalar *to = matrix_at(reflectors, s.matrix) + (REFLECTORS_BEFORE(n, WIDTH, s.window) + s.sweep) * WIDTH;
    UNROLL
    for (int e = 0; e < OWN; e++)
        to[row_at(lane_index() * OWN + e, s.sweep)] = u.at[e];
}

/* A window has a box for x, and then one for its border. The first border is what it sends to itself. */
enum {
    BOX_PAIRS = WINDOW_MAIL_BYTES / 2 / sizeof(word_pair),
    BORDER_BOX = BOX_PAIRS,
    WINDOW_PAIRS = 2 * BOX_PAIRS
};

/* For use in that sweep. */
INLINE void send(word_pair *box, message m, int pairs, int sweep)
{
    letter l = {{{{0, 0}}, {{0, 0}}}};
    memcpy(&l, &m, sizeof m.column + sizeof m.corner);
    post_letter(box, &l, pairs, sweep);
}

INLINE message receive(const word_pair *box, letter seen, int pairs, int sweep)
{
    const letter l = await_letter(box, seen, pairs, sweep);
    message m;
    memcpy(&m, &l, sizeof m.column + sizeof m.corner);
    return m;
}

/* What a window would have sent back in the sweep before the first. */
INLINE message message_from_band(const chase_job *job, step s)
{
    const int j = s.window * WIDTH;
    message m;
    UNROLL
    for (int e = 0; e < OWN; e++)
        m.column.at[e] = band_at(job, s.matrix, j + 1 + lane_index() * OWN + e, j);
    m.corner = band_at(job, s.matrix, j, j);
    return m;
}

/* D's first column, with its head as the corner and β as the last entry, in the order of the next sweep. */
INLINE message message_back(piece column, real beta, step s)
{
    enum { LANES = TILE / OWN };
    const scalar wrapped = from_lane(column.at[0], (lane_index() + 1) % LANES, LANES);
    message m;
    m.column.at[0] = column.at[OWN - 1];
    m.column.at[OWN - 1] = choose(lane_index() == head_lane(s) + LANES - 1, from_real(beta), wrapped);
    m.corner = from_real(real_part(wrapped));
    return m;
}

INLINE band_entry *entry_of(const chase_job *job, int matrix, int i)
{
    return (band_entry *)((real *)job->band.data + matrix * job->band.batch_stride) + i;
}

/* Has the holders start a product with x's tail. */
INLINE void order_product(window_lines *lines, piece x, step s)
{
    *piece_of(&lines->factor) = with_head(x, zero(), s);
    meet();
}

/* Waits for that product. The store keeps the compiler from putting off the work on `result` until then. */
INLINE void await_product(window_lines *lines, scalar result)
{
    lines->results[lane_index()] = result;
    meet();
}

/* The row r for which Hᴴ M = M - u r, from the product of u's tail with M and from M's first row. */
INLINE piece left_weights(reflection h, piece product, piece first)
{
    return times(conjugate(h.gamma), plus_multiple(product, conjugate(h.head), first));
}

/* The column c for which M H = M - c uᴴ, likewise. */
INLINE piece right_weights(reflection h, piece product, piece first)
{
    return times(h.gamma, plus_multiple(product, h.head, first));
}

INLINE void order_update(square_lines *square, int term, piece column, piece row)
{
    *piece_of(&square->columns[term]) = column;
    *piece_of(&square->rows[term]) = row;
}

/* Finishes the step once its messages are out. `x` is w's column, and B H(u) = B - below uᴴ. */
INLINE void finish_step(window_lines *lines, step s, piece x, reflection w, piece below, piece u_row,
                        bool is_hermitian)
{
    square_lines *b = &lines->squares[BELOW];
    order_product(lines, x, s);
    const scalar overlap = inner_product(w.u, below);
    const scalar below_head = head_of(below, s);
    await_product(lines, overlap);
    const piece first = *piece_of(&b->head);
    const piece row = left_weights(w, plus_multiple(sum_of_parts(b), negate(overlap), u_row), first);
    order_update(b, 0, below, u_row);
    order_update(b, 1, w.u, row);

    /* B's first row is D's next last one. */
    const piece last = with_head(
        plus_multiple(plus_multiple(first, negate(below_head), u_row), negate(w.head), row), zero(), s);
    *piece_of(&lines->squares[DIAGONAL].last_row) = last;
    if (is_hermitian)
        *piece_of(&lines->squares[DIAGONAL].last_column) = conjugated(last);
    meet();
}

/* `mail` is the matrix's, and `own` is the first window's message to itself. */
INLINE void lead_step(const chase_job *job, step s, word_pair *mail, message *own, window_lines *lines,
                      bool is_hermitian)
{
    square_lines *d = &lines->squares[DIAGONAL];
    square_lines *b = &lines->squares[BELOW];
    const step next = step_beside(s, 1, 0);
    const bool is_answered = first_row(next) <= (int)job->lower.rows;
    const bool is_last = lane_index() == last_lane(s);
    word_pair *boxes = mail + (ptrdiff_t)s.window * WINDOW_PAIRS;
    piece x = own->column;
    if (s.window > 0)
        x = receive(boxes, look_for_letter(boxes, FORWARD_PAIRS), FORWARD_PAIRS, s.sweep).column;

    /* Products start without the border, which may still be on its way. z is the conjugate of D's first row.
     */
    order_product(lines, x, s);
    letter seen = look_for_letter(boxes + BORDER_BOX, BACK_PAIRS);
    const reflection v = reflection_for(x, s);
    scalar z_last = from_lane(x.at[OWN - 1], last_lane(s), WARP);
    await_product(lines, v.gamma);
    piece z = x;
    piece d_row = x;
    scalar z_head = zero();
    real z_square = 0;
    if (!is_hermitian) {
        const piece first = *piece_of(&d->head);
        d_row = left_weights(v, sum_of_parts(d), first);
        z = conjugated(plus_multiple(first, negate(v.head), d_row));
        order_product(lines, z, s);
        seen = look_for_letter(boxes + BORDER_BOX, BACK_PAIRS);
        z_head = head_of(z, s);
        z_square = tail_square(z, s);
        await_product(lines, from_real(z_square));
    }
    const piece b_product = sum_of_parts(b);
    const piece b_first = *piece_of(&b->head);
    piece d_product = sum_of_parts(d);
    const piece d_first = *piece_of(&d->head);

    message border = {no_piece(), zero()};
    if (is_answered)
        border = receive(boxes + BORDER_BOX, seen, BACK_PAIRS, s.sweep);
    const scalar corner = choose(is_last, border.corner, zero());
    reflection u = v;
    if (!is_hermitian) {
        const scalar weight = mul(mul(conjugate(v.gamma), conjugate(z_last)), border.corner);
        z_last = negate(conjugate(mul(v.head, weight)));
        d_row.at[OWN - 1] = choose(is_last, weight, d_row.at[OWN - 1]);
        z.at[OWN - 1] = choose(is_last, z_last, z.at[OWN - 1]);
        u = reflection_from(z, z_head, z_square + abs2(z_last), s);
    }
    const piece below = right_weights(u, plus_multiple(b_product, z_last, border.column), b_first);
    const message forward = {plus_multiple(b_first, negate(conjugate(u.head)), below), zero()};
    if (exists(job, next))
        send(boxes + WINDOW_PAIRS, forward, FORWARD_PAIRS, s.sweep);

    /* H(v)ᴴ D H(u) = D - v d_row - (d_column - σ v) uᴴ */
    d_product.at[OWN - 1] = add_product(d_product.at[OWN - 1], corner, z_last);
    piece d_column = right_weights(u, d_product, d_first);
    scalar sigma = mul(conjugate(v.gamma), inner_product(v.u, d_column));
    const reflection w = reflection_for(forward.column, s);
    if (is_hermitian) {
        sigma = from_real(real_part(sigma) / 2);
        d_row = conjugated(plus_multiple(d_column, negate(sigma), v.u));
    }
    d_column = plus_multiple(d_column, negate(sigma), v.u);
    piece column = plus_multiple(plus_multiple(d_first, negate(head_of(d_row, s)), v.u),
                                 negate(conjugate(u.head)), d_column);
    message back = message_back(column, w.beta, s);
    if (!is_hermitian)
        back.corner = from_real(u.beta);
    if (s.window > 0)
        send(boxes - WINDOW_PAIRS + BORDER_BOX, back, BACK_PAIRS, s.sweep + 1);
    else
        *own = back;

    *piece_of(&lines->border) = border.column;
    if (is_last)
        lines->corner = corner;
    order_update(d, 0, v.u, d_row);
    order_update(d, 1, d_column, conjugated(u.u));
    finish_step(lines, s, forward.column, w, below, conjugated(u.u), is_hermitian);

    keep(&job->left, job->lower.rows, s, v.u);
    if (!is_hermitian)
        keep(&job->right, job->lower.rows, s, conjugated(u.u));
    if (s.window == 0 && lane_index() == last_lane(step_beside(s, 0, 1))) {
        const band_entry done = {v.beta, real_part(back.corner)};
        *entry_of(job, s.matrix, s.sweep + 1) = done;
    }
}

INLINE void lead_windows(const chase_job *job, step first, window_lines *lines, bool is_hermitian)
{
    word_pair *mail =
        (word_pair *)job->mail + (int64_t)first.matrix * job->windows * WINDOW_PAIRS + lane_index();
    for (step s = first; exists(job, s); s.window += job->teams)
        send(mail + (ptrdiff_t)s.window * WINDOW_PAIRS + BORDER_BOX,
             message_from_band(job, step_beside(s, 1, 0)), BACK_PAIRS, 0);
    message own = message_from_band(job, first);
    const band_entry start = {0, real_part(own.corner)};
    if (first.window == 0 && lane_index() == 0)
        *entry_of(job, first.matrix, 0) = start;
    const piece zeros = no_piece();
    *piece_of(&lines->squares[DIAGONAL].last_column) = zeros;
    *piece_of(&lines->squares[BELOW].last_column) = zeros;
    *piece_of(&lines->squares[BELOW].last_row) = zeros;
    for (; exists(job, first); first.sweep++)
        for (step s = first; exists(job, s); s = next_in_round(job, s))
            lead_step(job, s, mail, &own, lines, is_hermitian);
}

INLINE void chase_windows(const chase_job *job, bool is_hermitian)
{
    window_lines *lines = (window_lines *)pinned_shared(shared_memory());
    const step first = {(int)block_index() / job->teams, (int)block_index() % job->teams, 0};
    if (thread_index() < HOLDERS)
        hold_windows(job, first, lines, is_hermitian);
    else
        lead_windows(job, first, lines, is_hermitian);
}

INLINE void chase_hermitian(const chase_job *job)
{
    chase_windows(job, true);
}

INLINE void chase_general(const chase_job *job)
{
    chase_windows(job, false);
}

enum { BLOCKS = sizeof(window_tile) > 256 ? 2 : sizeof(window_tile) > 128 ? 3 : 4 };

KERNEL(hermitian_kernel, chase_hermitian, chase_job, CHASE_WARPS *WARP, BLOCKS);
KERNEL(general_kernel, chase_general, chase_job, CHASE_WARPS *WARP, BLOCKS);

static orthon_status launch(const queue *q, const chase_job *job)
{
    const launch_shape shape = {job->lower.batch * job->teams, CHASE_WARPS * WARP, sizeof(window_lines), 1,
                                true};
    return gpu_launch(q, job->is_hermitian ? &hermitian_kernel : &general_kernel, shape, job);
}

const chase_kernel TYPED(chase_bulges) = {BLOCKS, sizeof(window_lines), launch};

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

/* What goes back is a column and the corner, which for a Hermitian band only the lane with the last place
 * has. */
typedef struct {
    piece column;
    scalar number;
} message;

enum { PAIRS = DIVIDE_UP(sizeof(piece) + sizeof(scalar), sizeof(word_pair)) };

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

/* A block's place in its rounds. A round has a step of each of its windows. */
typedef struct {
    step first, now;
} turn;

/* A step waits only for those with a lower 2 sweep + window, and that is the same for all of a round. */
INLINE turn turn_after(const chase_job *job, turn t)
{
    t.now = step_beside(t.now, job->teams, -(job->teams / 2));
    if (!exists(job, t.now))
        t.now = t.first = step_beside(t.first, 0, 1);
    return t;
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
    for (turn t = {first, first}; exists(job, t.now); t = turn_after(job, t)) {
        if (t.now.window != held.window) {
            park(parking_for(job, held), &m);
            unpark(&m, parking_for(job, t.now));
            held = t.now;
        }
        follow_step(&m, me, lines, t.now.sweep, is_hermitian);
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

INLINE piece with_last(piece x, scalar last, step s)
{
    x.at[OWN - 1] = choose(lane_index() == last_lane(s), last, x.at[OWN - 1]);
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

/* A window has boxes for what comes from the one before, and for what it sends back. */
enum { BACK = LETTER_BOX_PAIRS, NEXT = 2 * LETTER_BOX_PAIRS };

INLINE word_pair *boxes_of(word_pair *mail, step s)
{
    return mail + (ptrdiff_t)s.window * NEXT;
}

INLINE message message_in(letter l)
{
    message m;
    memcpy(&m, &l, sizeof m.column + sizeof m.number);
    return m;
}

/* For use in that sweep. Returns what arrives. */
INLINE message send(word_pair *box, message m, int sweep)
{
    letter l = {{{{0, 0}}, {{0, 0}}}};
    memcpy(&l, &m, sizeof m.column + sizeof m.number);
    return message_in(post_letter(box, l, PAIRS, sweep));
}

INLINE message receive(const word_pair *box, letter seen, int sweep)
{
    return message_in(await_letter(box, seen, PAIRS, sweep));
}

/* Spelled out, as two windows must get the same bits. */
INLINE piece completed(message forward, piece border)
{
    const real re = real_part(forward.number);
    const real im = imaginary_part(forward.number);
    UNROLL
    for (int e = 0; e < OWN; e++) {
        const scalar x = forward.column.at[e];
        const scalar y = border.at[e];
        const scalar sum = make_scalar(fused(re, real_part(y), real_part(x)),
                                       fused(re, imaginary_part(y), imaginary_part(x)));
        forward.column.at[e] = IS_COMPLEX ? make_scalar(fused(-im, imaginary_part(y), real_part(sum)),
                                                        fused(im, real_part(y), imaginary_part(sum)))
                                          : sum;
    }
    return forward.column;
}

/* The first window's x is what it has sent back. In a Hermitian band, another's lacks a multiple of that. */
typedef struct {
    letter main, own;
} early_look;

INLINE early_look look_for_x(const word_pair *boxes, step s, bool is_hermitian)
{
    const letter seen = look_for_letter(s.window > 0 ? boxes : boxes + BACK, PAIRS, s.sweep);
    const early_look look = {seen, is_hermitian ? look_for_letter(boxes + BACK, PAIRS, s.sweep) : seen};
    return look;
}

INLINE piece receive_x(const word_pair *boxes, early_look look, step s, bool is_hermitian)
{
    const message m = receive(s.window > 0 ? boxes : boxes + BACK, look.main, s.sweep);
    if (!is_hermitian || s.window == 0)
        return m.column;
    return completed(m, receive(boxes + BACK, look.own, s.sweep).column);
}

/* What a window would have sent back in the sweep before the first. */
INLINE message message_from_band(const chase_job *job, step s)
{
    const int j = s.window * WIDTH;
    message m;
    UNROLL
    for (int e = 0; e < OWN; e++)
        m.column.at[e] = band_at(job, s.matrix, j + 1 + lane_index() * OWN + e, j);
    m.number = band_at(job, s.matrix, j, j);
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
    m.number = from_real(real_part(wrapped));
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

/* The holders' row products with the tail of u's column, and the square's first column. */
typedef struct {
    piece product, first;
} row_sums;

INLINE row_sums row_sums_of(square_lines *square)
{
    const row_sums sums = {sum_of_parts(square), *piece_of(&square->head)};
    return sums;
}

/* What the leader knows of a step. */
typedef struct {
    reflection v, u;
    piece d_row;  /* H(v)ᴴ D = D - v d_row */
    piece below;  /* B H(u) = B - below uᴴ */
    piece next_x; /* the first column of that */
    scalar u_last;
    row_sums d;
    message border;
} findings;

INLINE message receive_border(const chase_job *job, step s, const word_pair *boxes, letter seen)
{
    const message none = {no_piece(), zero()};
    return first_row(s) + WIDTH <= (int)job->lower.rows ? receive(boxes + NEXT + BACK, seen, s.sweep) : none;
}

/* The first column of M - column uᴴ. */
INLINE piece first_after(reflection u, row_sums m, piece column)
{
    return plus_multiple(m.first, negate(conjugate(u.head)), column);
}

/* The next x is linear in the border, which the next window has made. So it goes out before the border is in,
 * and the way there and back may take two sweeps. */
INLINE findings start_hermitian_step(const chase_job *job, step s, piece x, word_pair *boxes,
                                     window_lines *lines)
{
    findings f;
    order_product(lines, x, s);
    const letter seen = look_for_letter(boxes + NEXT + BACK, PAIRS, s.sweep);
    f.u = f.v = reflection_for(x, s);
    f.u_last = from_lane(x.at[OWN - 1], last_lane(s), WARP);
    await_product(lines, f.v.gamma);

    const row_sums b = row_sums_of(&lines->squares[BELOW]);
    const piece below = right_weights(f.u, b.product, b.first);
    const scalar weight = mul(f.u.gamma, f.u_last);
    const message forward = {first_after(f.u, b, below), negate(mul(conjugate(f.u.head), weight))};
    const message sent = send(boxes + NEXT, forward, s.sweep);
    f.d = row_sums_of(&lines->squares[DIAGONAL]);
    f.border = receive_border(job, s, boxes, seen);
    f.below = plus_multiple(below, weight, f.border.column);
    f.next_x = completed(sent, f.border.column);
    f.d_row = no_piece();
    return f;
}

/* z is the conjugate of D's first row after H(v). Its last entry comes from the corner alone. */
INLINE findings start_general_step(const chase_job *job, step s, piece x, word_pair *boxes,
                                   window_lines *lines)
{
    square_lines *d = &lines->squares[DIAGONAL];
    findings f;
    order_product(lines, x, s);
    f.v = reflection_for(x, s);
    const scalar v_last = from_lane(x.at[OWN - 1], last_lane(s), WARP);
    await_product(lines, f.v.gamma);

    const piece first = *piece_of(&d->head);
    f.d_row = left_weights(f.v, sum_of_parts(d), first);
    const piece z = conjugated(plus_multiple(first, negate(f.v.head), f.d_row));
    order_product(lines, z, s);
    const letter seen = look_for_letter(boxes + NEXT + BACK, PAIRS, s.sweep);
    const scalar z_head = head_of(z, s);
    const real z_square = tail_square(z, s);
    await_product(lines, from_real(z_square));

    const row_sums b = row_sums_of(&lines->squares[BELOW]);
    f.d = row_sums_of(d);
    f.border = receive_border(job, s, boxes, seen);
    const scalar weight = mul(conjugate(mul(f.v.gamma, v_last)), f.border.number);
    f.d_row = with_last(f.d_row, weight, s);
    f.u_last = negate(conjugate(mul(f.v.head, weight)));
    f.u = reflection_from(with_last(z, f.u_last, s), z_head, z_square + abs2(f.u_last), s);
    f.below = right_weights(f.u, plus_multiple(b.product, f.u_last, f.border.column), b.first);
    const message forward = {first_after(f.u, b, f.below), zero()};
    f.next_x = send(boxes + NEXT, forward, s.sweep).column;
    return f;
}

/* H(v)ᴴ D H(u) = D - v d_row - (d_column - σ v) uᴴ. A Hermitian D gets half of σ in each term. Returns what
 * has been sent back. */
INLINE message finish_diagonal(findings f, real beta, step s, word_pair *boxes, square_lines *d,
                               bool is_hermitian)
{
    const piece product =
        with_last(f.d.product, add_product(f.d.product.at[OWN - 1], f.border.number, f.u_last), s);
    piece d_column = right_weights(f.u, product, f.d.first);
    const scalar sigma = mul(conjugate(f.v.gamma), inner_product(f.v.u, d_column));
    d_column =
        plus_multiple(d_column, is_hermitian ? from_real(-real_part(sigma) / 2) : negate(sigma), f.v.u);
    const piece d_row = is_hermitian ? conjugated(d_column) : f.d_row;
    const piece column = plus_multiple(first_after(f.u, f.d, d_column), negate(head_of(d_row, s)), f.v.u);
    message back = message_back(column, beta, s);
    if (!is_hermitian)
        back.number = from_real(f.u.beta);
    send(boxes + BACK, back, s.sweep + 1);
    order_update(d, 0, f.v.u, d_row);
    order_update(d, 1, d_column, conjugated(f.u.u));
    return back;
}

/* `overlap` is wᴴ below. B's first row is D's next last one. */
INLINE void finish_below(findings f, reflection w, scalar overlap, scalar below_head, step s,
                         window_lines *lines, bool is_hermitian)
{
    square_lines *b = &lines->squares[BELOW];
    const piece u_row = conjugated(f.u.u);
    const piece first = *piece_of(&b->head);
    const piece row = left_weights(w, plus_multiple(sum_of_parts(b), negate(overlap), u_row), first);
    order_update(b, 0, f.below, u_row);
    order_update(b, 1, w.u, row);
    const piece last = with_head(
        plus_multiple(plus_multiple(first, negate(below_head), u_row), negate(w.head), row), zero(), s);
    *piece_of(&lines->squares[DIAGONAL].last_row) = last;
    if (is_hermitian)
        *piece_of(&lines->squares[DIAGONAL].last_column) = conjugated(last);
}

/* `mail` is the matrix's. Takes a look for this step's x, and returns one for that of the `following`. */
INLINE early_look lead_step(const chase_job *job, step s, step following, early_look look, word_pair *mail,
                            window_lines *lines, bool is_hermitian)
{
    word_pair *boxes = boxes_of(mail, s);
    const piece x = receive_x(boxes, look, s, is_hermitian);
    const findings f = is_hermitian ? start_hermitian_step(job, s, x, boxes, lines)
                                    : start_general_step(job, s, x, boxes, lines);
    *piece_of(&lines->border) = f.border.column;
    if (lane_index() == last_lane(s))
        lines->corner = f.border.number;
    order_product(lines, f.next_x, s);
    const reflection w = reflection_for(f.next_x, s);
    const scalar below_head = head_of(f.below, s);
    const scalar overlap =
        add_inner(inner_product(with_head(f.next_x, zero(), s), f.below), w.head, below_head);
    const message back = finish_diagonal(f, w.beta, s, boxes, &lines->squares[DIAGONAL], is_hermitian);
    await_product(lines, overlap);
    finish_below(f, w, overlap, below_head, s, lines, is_hermitian);
    look = look_for_x(boxes_of(mail, following), following, is_hermitian);
    meet();

    keep(&job->left, job->lower.rows, s, f.v.u);
    if (!is_hermitian)
        keep(&job->right, job->lower.rows, s, conjugated(f.u.u));
    const band_entry done = {f.v.beta, real_part(back.number)};
    if (s.window == 0 && lane_index() == last_lane(step_beside(s, 0, 1)))
        *entry_of(job, s.matrix, s.sweep + 1) = done;
    return look;
}

/* The window after the last may have a corner to give, too. */
INLINE void lead_windows(const chase_job *job, step first, window_lines *lines, bool is_hermitian)
{
    word_pair *mail =
        (word_pair *)job->mail + (int64_t)first.matrix * (job->windows + 1) * NEXT + lane_index();
    for (step s = first; first_row(s) <= (int)job->lower.rows; s.window += job->teams)
        send(boxes_of(mail, s) + BACK, message_from_band(job, s), 0);
    const band_entry start = {0, real_part(band_at(job, first.matrix, 0, 0))};
    if (first.window == 0 && lane_index() == 0)
        *entry_of(job, first.matrix, 0) = start;
    *piece_of(&lines->squares[DIAGONAL].last_column) = no_piece();
    *piece_of(&lines->squares[BELOW].last_column) = no_piece();
    *piece_of(&lines->squares[BELOW].last_row) = no_piece();
    early_look look = look_for_x(boxes_of(mail, first), first, is_hermitian);
    for (turn t = {first, first}; exists(job, t.now);) {
        const step s = t.now;
        t = turn_after(job, t);
        look = lead_step(job, s, t.now, look, mail, lines, is_hermitian);
    }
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

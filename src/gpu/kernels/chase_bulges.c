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
#include "gpu/stages/chase_mail.h"
#include "math/chase.h"

INLINE scalar *parking_for(const chase_job *job, step_id s)
{
    return (scalar *)job->parked + ((int64_t)s.matrix * job->windows + s.window) * 2 * WIDTH * WIDTH;
}

/* Without what later comes from the next window. */
INLINE void park_from_band(const chase_job *job, step_id s, holder me)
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

INLINE void hold_windows(const chase_job *job, step_id first, window_lines *lines, bool is_hermitian)
{
    const holder me = {pinned(thread_index() / (SIDE * SIDE)), pinned(thread_index() / SIDE % SIDE),
                       pinned(thread_index() % SIDE)};
    for (step_id s = first; exists(job, s); s.window += job->teams)
        park_from_band(job, s, me);
    window_tile m;
    step_id held = first;
    unpark(&m, parking_for(job, held));
    for (block_turn t = {first, first}; exists(job, t.now); t = turn_after(job, t)) {
        if (t.now.window != held.window) {
            park(parking_for(job, held), &m);
            unpark(&m, parking_for(job, t.now));
            held = t.now;
        }
        follow_step(&m, me, lines, t.now.sweep, is_hermitian);
    }
}

INLINE void keep(const orthon_view *reflectors, int64_t n, step_id s, piece u)
{
    if (!reflectors->data)
        return;
    scalar *to = matrix_at(reflectors, s.matrix) + (REFLECTORS_BEFORE(n, WIDTH, s.window) + s.sweep) * WIDTH;
    UNROLL
    for (int e = 0; e < OWN; e++)
        to[row_at(lane_index() * OWN + e, s.sweep)] = u.at[e];
}

INLINE band_entry *entry_of(const chase_job *job, int matrix, int i)
{
    return (band_entry *)((real *)job->band.data + matrix * job->band.batch_stride) + i;
}

/* Has the holders start a product with x's tail. */
INLINE void order_product(window_lines *lines, piece x, step_id s)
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

/* The first column of M - column uᴴ. */
INLINE piece first_after(reflection u, row_sums m, piece column)
{
    return plus_multiple(m.first, negate(conjugate(u.head)), column);
}

/* The next x is linear in the border, which the next window has made. So it goes out before the border is in,
 * and the way there and back may take two sweeps. */
INLINE findings start_hermitian_step(const chase_job *job, step_id s, piece x, word_pair *boxes,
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
INLINE findings start_general_step(const chase_job *job, step_id s, piece x, word_pair *boxes,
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
INLINE message finish_diagonal(findings f, real beta, step_id s, word_pair *boxes, square_lines *d,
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
INLINE void finish_below(findings f, reflection w, scalar overlap, scalar below_head, step_id s,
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
INLINE early_look lead_step(const chase_job *job, step_id s, step_id following, early_look look,
                            word_pair *mail, window_lines *lines, bool is_hermitian)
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
INLINE void lead_windows(const chase_job *job, step_id first, window_lines *lines, bool is_hermitian)
{
    word_pair *mail =
        (word_pair *)job->mail + (int64_t)first.matrix * (job->windows + 1) * NEXT + lane_index();
    for (step_id s = first; first_row(s) <= (int)job->lower.rows; s.window += job->teams)
        send(boxes_of(mail, s) + BACK, message_from_band(job, s), 0);
    const band_entry start = {0, real_part(band_at(job, first.matrix, 0, 0))};
    if (first.window == 0 && lane_index() == 0)
        *entry_of(job, first.matrix, 0) = start;
    *piece_of(&lines->squares[DIAGONAL].last_column) = no_piece();
    *piece_of(&lines->squares[BELOW].last_column) = no_piece();
    *piece_of(&lines->squares[BELOW].last_row) = no_piece();
    early_look look = look_for_x(boxes_of(mail, first), first, is_hermitian);
    for (block_turn t = {first, first}; exists(job, t.now);) {
        const step_id s = t.now;
        t = turn_after(job, t);
        look = lead_step(job, s, t.now, look, mail, lines, is_hermitian);
    }
}

INLINE void chase_windows(const chase_job *job, bool is_hermitian)
{
    window_lines *lines = (window_lines *)pinned_shared(shared_memory());
    const step_id first = {(int)block_index() / job->teams, (int)block_index() % job->teams, 0};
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

enum {
    THREADS = CHASE_WARPS * WARP,
    BLOCKS = sizeof(window_tile) > 256   ? 2
             : sizeof(window_tile) > 128 ? 3
                                         : 4
};

KERNEL(hermitian_kernel, chase_hermitian, chase_job, THREADS, BLOCKS);
KERNEL(general_kernel, chase_general, chase_job, THREADS, BLOCKS);

static orthon_status launch(const queue *q, const chase_job *job)
{
    const launch_shape shape = {job->lower.batch * job->teams, THREADS, sizeof(window_lines), 1, true};
    return gpu_launch(q, job->is_hermitian ? &hermitian_kernel : &general_kernel, shape, job);
}

const chase_kernel CLASSED(chase_bulges) = {BLOCKS, sizeof(window_lines), launch};

/* What neighbouring windows of the bulge chase send each other: x forward, and a border back. A window writes
 * the x of sweep s + 2 after it has the border of s + 1, and that border after it has the x of sweep s. So
 * the letters (exchange.h) are never overwritten unread. */
#pragma once

#include "gpu/stages/chase_vectors.h"
#include "gpu/stages/exchange.h"

/* A border's number is the corner, which for a Hermitian band only the lane with the last place has. With
 * such a band's x goes the multiple of the border that it lacks. */
typedef struct {
    piece column;
    scalar number;
} message;

enum { PAIRS = DIVIDE_UP(sizeof(piece) + sizeof(scalar), sizeof(word_pair)) };

/* A window has boxes for what comes from the one before, and for what it sends back. */
enum { BACK = LETTER_BOX_PAIRS, NEXT = WINDOW_MAIL_BYTES / sizeof(word_pair) };

INLINE word_pair *boxes_of(word_pair *mail, step_id s)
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

/* The first window's x is the border that it has sent back. */
typedef struct {
    letter main, own;
} early_look;

INLINE early_look look_for_x(const word_pair *boxes, step_id s, bool is_hermitian)
{
    const letter seen = look_for_letter(s.window > 0 ? boxes : boxes + BACK, PAIRS, s.sweep);
    const early_look look = {seen, is_hermitian ? look_for_letter(boxes + BACK, PAIRS, s.sweep) : seen};
    return look;
}

INLINE piece receive_x(const word_pair *boxes, early_look look, step_id s, bool is_hermitian)
{
    const message m = receive(s.window > 0 ? boxes : boxes + BACK, look.main, s.sweep);
    if (!is_hermitian || s.window == 0)
        return m.column;
    return completed(m, receive(boxes + BACK, look.own, s.sweep).column);
}

/* What a window would have sent back in the sweep before the first. */
INLINE message message_from_band(const chase_job *job, step_id s)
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
INLINE message message_back(piece column, real beta, step_id s)
{
    enum { LANES = TILE / OWN };
    const scalar wrapped = from_lane(column.at[0], (lane_index() + 1) % LANES, LANES);
    message m;
    m.column.at[0] = column.at[OWN - 1];
    m.column.at[OWN - 1] = choose(lane_index() == head_lane(s) + LANES - 1, from_real(beta), wrapped);
    m.number = from_real(real_part(wrapped));
    return m;
}

INLINE message receive_border(const chase_job *job, step_id s, const word_pair *boxes, letter seen)
{
    const message none = {no_piece(), zero()};
    return first_row(s) + WIDTH <= (int)job->lower.rows ? receive(boxes + NEXT + BACK, seen, s.sweep) : none;
}

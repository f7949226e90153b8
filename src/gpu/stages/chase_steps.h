/* The steps of the bulge chase (chase_launchers.h), the order in which a block takes them, and their input.
 */
#pragma once

#include "gpu/stages/chase_window.h"

typedef struct {
    int matrix, window, sweep;
} step_id;

INLINE int first_row(step_id s)
{
    return s.sweep + 1 + s.window * WIDTH;
}

INLINE bool exists(const chase_job *job, step_id s)
{
    return s.sweep >= 0 && first_row(s) < (int)job->lower.rows;
}

INLINE step_id step_beside(step_id s, int windows, int sweeps)
{
    const step_id other = {s.matrix, s.window + windows, s.sweep + sweeps};
    return other;
}

/* A block's place in its rounds. A round has a step of each of its windows. */
typedef struct {
    step_id first, now;
} block_turn;

/* A step waits only for those with a lower 2 sweep + window, and that is the same for all of a round. */
INLINE block_turn turn_after(const chase_job *job, block_turn t)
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

/* The rotations of a few sweeps, recorded and then replayed on the vectors. A strip of rows goes through all
 * of them while it is in the first cache, two sweeps at a time, with the columns between them in registers.
 */
#pragma once

#include "cpu/vectors.h"
#include "math/rotation.h"

enum { RECORDED_SWEEPS = 6, STRIP_ROWS = REGISTERS / 8 };

/* Sweep s has rotation k, of columns k and k + 1, for k from `first` to before `end`. */
typedef struct {
    int64_t first, end;
} sweep_span;

typedef struct {
    sweep_span spans[RECORDED_SWEEPS];
    int count;
    int64_t below; /* the vectors were zero further below their diagonal before these sweeps */
} record;

/* Vectors have rows of zeros up to whole strips. An odd pitch spreads a strip over the cache. */
INLINE int64_t pitch_of_vectors(int64_t n)
{
    return ROUND_UP(n, STRIP_ROWS) | 1;
}

INLINE void copy_strip(const real *from, real *to)
{
    UNROLL_LANES
    for (int i = 0; i < STRIP_ROWS; i++)
        to[i] = from[i];
}

/* Rotates `held` with `next`, and holds what becomes of that. What becomes of `held` goes to `done`. */
INLINE void pass_on(rotation g, real *held, const real *next, real *done)
{
    UNROLL_LANES
    for (int i = 0; i < STRIP_ROWS; i++) {
        real x = held[i];
        held[i] = next[i];
        rotate(g, &x, &held[i]);
        done[i] = x;
    }
}

/* The second sweep follows one column behind the first. */
INLINE void replay_pair(const rotation *one, const rotation *two, sweep_span both, real *strip, int64_t pitch)
{
    real ahead[STRIP_ROWS];
    real behind[STRIP_ROWS];
    real *x = strip + both.first * pitch;
    copy_strip(x, ahead);
    pass_on(one[both.first], ahead, x + pitch, behind);
    for (int64_t k = both.first + 1; k < both.end; k++, x += pitch) {
        real between[STRIP_ROWS];
        pass_on(one[k], ahead, x + 2 * pitch, between);
        pass_on(two[k - 1], behind, between, x);
    }
    pass_on(two[both.end - 1], behind, ahead, x);
    copy_strip(behind, x + pitch);
}

INLINE void set_identities(rotation *turns, int64_t first, int64_t end)
{
    for (int64_t k = first; k < end; k++)
        turns[k] = (rotation){REAL(1), REAL(0)};
}

/* `turns` has n places for each sweep. A pair of sweeps is filled up to one span with identities. */
OUT_OF_LINE void replay(const record *r, rotation *turns, int64_t n, real *vectors)
{
    sweep_span pairs[RECORDED_SWEEPS / 2];
    for (int s = 0; s < r->count; s += 2) {
        const sweep_span one = r->spans[s];
        const sweep_span two = s + 1 < r->count ? r->spans[s + 1] : (sweep_span){one.end, one.end};
        const sweep_span both = pairs[s / 2] = (sweep_span){MIN(one.first, two.first), MAX(one.end, two.end)};
        for (int i = 0; i < 2; i++) {
            set_identities(turns + (s + i) * n, both.first, (i ? two : one).first);
            set_identities(turns + (s + i) * n, (i ? two : one).end, both.end);
        }
    }
    for (int64_t top = 0; top < n; top += STRIP_ROWS) {
        for (int s = 0; s < r->count; s += 2) {
            sweep_span own = pairs[s / 2];
            own.first = MAX(own.first, top - r->below - s - 2);
            if (own.first < own.end)
                replay_pair(turns + s * n, turns + (s + 1) * n, own, vectors + top, pitch_of_vectors(n));
        }
    }
}

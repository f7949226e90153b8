/* Matrices of at most T × T, with a thread each, held in registers as a[column][row] and padded with zeros.
 * Loops run over all of T, so that indices are constants; conditions on m and n are the same for all threads.
 *
 * A warp moves its matrices through shared memory, so that accesses to global memory coalesce: there the
 * lanes stand for positions in a matrix. */
#pragma once

#include "gpu/stages/team.h"
#include "math/reflector.h"
#include "math/rotation.h"
#include "math/sign_rule.h"

enum {
    T = SIZE_CLASS,
    TINY_PITCH = T * T | 1,
    TINY_WARP_BYTES = sizeof(scalar) * WARP * TINY_PITCH,
    TINY_THREADS = 4 * WARP,
    MAX_JACOBI_SWEEPS = 30
};

/* An entry whose square is this small is negligible in a scaled matrix, even in a matrix of squares. */
#define JACOBI_FLOOR (EPSILON * EPSILON * EPSILON * EPSILON * REAL(0x1p-12))

/* The warp's shared memory, and the number of its first matrix. */
INLINE scalar *warp_tiles(void)
{
    return (scalar *)shared_memory() + (ptrdiff_t)(thread_index() / WARP * WARP * TINY_PITCH);
}

INLINE int64_t first_of_warp(void)
{
    return block_index() * block_threads() + (thread_index() & -WARP);
}

INLINE int matrices_of_warp(int64_t batch)
{
    return (int)MAX(0, MIN(batch - first_of_warp(), WARP));
}

INLINE scalar *own_tile(void)
{
    return warp_tiles() + (ptrdiff_t)(thread_index() % WARP * TINY_PITCH);
}

INLINE void move_entry(scalar *shared, scalar *global, bool is_load)
{
    if (is_load)
        start_copy(shared, global, sizeof(scalar));
    else
        *global = *shared;
}

/* Whether the warp's matrices lie in the view as they do in shared memory. */
INLINE bool lies_like_tiles(const orthon_view *view)
{
    return TINY_PITCH == T * T && view->rows == T && view->columns == T && view->column_stride == 1 &&
           view->row_stride == T && view->batch_stride == TINY_PITCH;
}

/* Every lane moves an entry each time, and so whole sectors are moved. */
INLINE void move_tiles(const orthon_view *view, bool is_load)
{
    const int lane = thread_index() % WARP;
    const int count = matrices_of_warp(view->batch) * TINY_PITCH - lane;
    if (count <= 0)
        return;
    scalar *global = matrix_at(view, first_of_warp()) + lane;
    scalar *shared = warp_tiles() + lane;
    UNROLL
    for (int at = 0; at < WARP * TINY_PITCH; at += WARP)
        if (at < count)
            move_entry(shared + at, global + at, is_load);
}

INLINE void move_matrices(const orthon_view *view, bool is_load)
{
    enum { AT_ONCE = WARP / (T * T) };
    if (lies_like_tiles(view)) {
        move_tiles(view, is_load);
        return;
    }
    const int lane = thread_index() % WARP;
    const int i = lane / T % T;
    const int j = lane % T;
    const int first = lane / (T * T);
    const int count =
        first < AT_ONCE && i < view->rows && j < view->columns ? matrices_of_warp(view->batch) - first : 0;
    if (count <= 0)
        return;
    scalar *global =
        matrix_at(view, first_of_warp() + first) + i * view->row_stride + j * view->column_stride;
    scalar *shared = warp_tiles() + (first * TINY_PITCH + i * T + j);
    UNROLL
    for (int matrix = 0; matrix < WARP; matrix += AT_ONCE) {
        if (matrix < count)
            move_entry(shared + (ptrdiff_t)(matrix * TINY_PITCH), global, is_load);
        global += AT_ONCE * view->batch_stride;
    }
}

/* Threads past the end of the batch get the zero matrix. */
INLINE void load_tiny(scalar a[T][T], const orthon_view *view)
{
    move_matrices(view, true);
    finish_copies();
    warp_barrier();
    const int rows = thread_index() % WARP < matrices_of_warp(view->batch) ? (int)view->rows : 0;
    const int columns = (int)view->columns;
    UNROLL
    for (int at = 0; at < T * T; at++)
        a[at % T][at / T] = at / T < rows && at % T < columns ? own_tile()[at] : zero();
}

INLINE void store_tiny(const orthon_view *view, scalar a[T][T], real factor)
{
    UNROLL
    for (int at = 0; at < T * T; at++)
        own_tile()[at] = scale(factor, a[at % T][at / T]);
    warp_barrier();
    move_matrices(view, false);
    warp_barrier();
}

INLINE void store_tiny_info(const problem *p, int info)
{
    const int64_t index = block_index() * block_threads() + thread_index();
    if (p->info && index < p->a.batch)
        p->info[index] = info;
}

INLINE void store_tiny_values(const orthon_view *view, const real values[T], real factor)
{
    const int64_t index = block_index() * block_threads() + thread_index();
    UNROLL
    for (int i = 0; i < T; i++)
        if (i < view->rows && index < view->batch)
            *value_at(view, index, i) = factor * values[i];
}

INLINE uint32_t tiny_magnitude(scalar a[][T], int columns)
{
    uint32_t magnitude = 0;
    UNROLL
    for (int at = 0; at < columns * T; at++)
        magnitude = include_magnitude(magnitude, a[at / T][at % T]);
    return magnitude;
}

INLINE void scale_tiny(real factor, scalar a[][T], int columns)
{
    UNROLL
    for (int at = 0; at < columns * T; at++)
        a[at / T][at % T] = scale(factor, a[at / T][at % T]);
}

INLINE void set_identity(scalar a[T][T])
{
    UNROLL
    for (int at = 0; at < T * T; at++)
        a[at / T][at % T] = from_real(REAL(at / T == at % T));
}

/* Σ conj(x[i]) y[i] from row `first` on. */
INLINE scalar tiny_product(const scalar x[T], const scalar y[T], int first)
{
    scalar sum = zero();
    UNROLL
    for (int i = 0; i < T; i++)
        if (i >= first)
            sum = i == first ? mul(conjugate(x[i]), y[i]) : add_inner(sum, x[i], y[i]);
    return sum;
}

/* A sweep has ROUNDS rounds. In round r, column i meets column i ^ r, so a round's
 * rotations are independent. */
enum { ROUNDS = T > 2 ? 3 : 1 };

/* The rotation that removes b from [a b; conj(b) d], or exactly the identity if b is negligible or NaN. There
 * is no branch, so that a round's rotations overlap. The tolerance grows with the sweeps, so that rounding
 * cannot keep a matrix going. */
INLINE jacobi_rotation jacobi_if_needed(real a, scalar b, real d, int sweep, bool *has_rotated)
{
    const real tolerance = EPSILON * REAL(0.25) * REAL(2 + sweep);
    const bool is_needed = abs2(b) > fused(absolute(a * d), tolerance * tolerance, JACOBI_FLOOR);
    *has_rotated |= is_needed;
    return make_jacobi(choose_real(is_needed, a, 0), choose(is_needed, b, zero()),
                       choose_real(is_needed, d, 2));
}

/* Applies a round's rotations to the columns. Each is at the lower index of its pair. */
INLINE void rotate_round(const jacobi_rotation turns[T], int round, scalar x[T][T])
{
    UNROLL
    for (int at = 0; at < T * T; at++) {
        const int i = at / T;
        if (i < (i ^ round) && (i ^ round) < T)
            rotate_jacobi(turns[i], &x[i][at % T], &x[i ^ round][at % T]);
    }
}

INLINE void swap_columns_if(bool condition, scalar x[T], scalar y[T])
{
    UNROLL
    for (int i = 0; i < T; i++) {
        const scalar old_x = x[i];
        x[i] = choose(condition, y[i], old_x);
        y[i] = choose(condition, old_x, y[i]);
    }
}

/* Sorts the first n keys, rising, and with them the columns of x and, if it is not null, of y. */
INLINE void sort_columns(real keys[T], int n, scalar x[T][T], scalar y[T][T])
{
    UNROLL
    for (int last = 1; last < T; last++) {
        if (last >= n)
            continue;
        UNROLL
        for (int j = T - 1; j > 0; j--) {
            if (j > last)
                continue;
            const real key = keys[j];
            const bool swaps = key < keys[j - 1];
            keys[j] = choose_real(swaps, keys[j - 1], key);
            keys[j - 1] = choose_real(swaps, key, keys[j - 1]);
            swap_columns_if(swaps, x[j - 1], x[j]);
            if (y)
                swap_columns_if(swaps, y[j - 1], y[j]);
        }
    }
}

/* y = H y, where H has its head in row j and its tail below that in u. */
INLINE void reflect_tiny(reflector h, const scalar u[T], scalar y[T], int j)
{
    const scalar weight = reflection_weight(h, y[j], tiny_product(u, y, j + 1));
    UNROLL
    for (int i = 0; i < T; i++)
        if (i >= j)
            y[i] = subtract_product(y[i], weight, i == j ? h.head : u[i]);
}

/* Householder QR in k steps. Leaves R on and above the diagonal of a, before its rows get their signs, and
 * the reflectors' tails below. */
INLINE void factor_tiny(scalar a[T][T], int k, reflector heads[T])
{
    UNROLL
    for (int j = 0; j < T; j++) {
        heads[j].head = heads[j].gamma = zero();
        if (j >= k)
            continue;
        real beta = 0;
        heads[j] = make_reflector(a[j][j], real_part(tiny_product(a[j], a[j], j + 1)), &beta);
        a[j][j] = from_real(beta);
        UNROLL
        for (int c = 0; c < T; c++)
            if (c > j)
                reflect_tiny(adjoint(heads[j]), a[j], a[c], j);
    }
}

/* The square Q of factor_tiny, with the signs that make R's diagonal non-negative. */
INLINE void form_tiny_q(scalar q[T][T], scalar a[T][T], int k, const reflector heads[T])
{
    set_identity(q);
    UNROLL
    for (int j = T - 1; j >= 0; j--) {
        if (j >= k)
            continue;
        q[j][j] = from_real(diagonal_sign(real_part(a[j][j])));
        UNROLL
        for (int c = 0; c < T; c++)
            if (c >= j)
                reflect_tiny(heads[j], a[j], q[c], j);
    }
}

static inline orthon_status launch_tiny(const queue *q, kernel *k, const problem *p)
{
    const int64_t warps = DIVIDE_UP(p->a.batch, WARP);
    return gpu_launch(q, k, shape_for_warps(q, warps, TINY_THREADS / WARP, TINY_WARP_BYTES), p);
}

/* A window of the bulge chase in a block's registers: the square on the diagonal and the one below it. Two
 * warps hold each, with a tile in each thread. They multiply and update as the block's last warp tells them,
 * through lines of shared memory and between barriers.
 *
 * With each sweep the window slides down the diagonal by one. Entries do not change threads for that: the new
 * last row and column take the place of the old first ones. But every tile is rotated by one, so that the
 * first row and column, the head, are always at its start, and the last ones at its end. Lines are in the
 * order of the registers, and a `place` counts in that order. */
#pragma once

#include "front_barrier.h"
#include "gpu/chase_launchers.h"
#include "gpu/stages/block.h"

enum { WIDTH = SIZE_CLASS, SIDE = 8, TILE = WIDTH / SIDE, HOLDERS = 2 * SIDE * SIDE };
enum { DIAGONAL, BELOW };

typedef struct {
    alignas(PACK_BYTES) scalar at[WIDTH + PACK];
} line;

typedef struct {
    line parts[SIDE], head;     /* a product without the head's terms, in parts; and the head's entries */
    line columns[2], rows[2];   /* the update subtracts columns[0] rows[0] + columns[1] rows[1] */
    line last_row, last_column; /* for the next sweep, in this one's order */
} square_lines;

typedef struct {
    square_lines squares[2];
    line factor;          /* of a product, with a zero at the head */
    line border;          /* the last column of the square below */
    scalar corner;        /* the last entry of the other */
    scalar results[WARP]; /* never read: see await_product */
} window_lines;

typedef struct {
    scalar at[TILE][TILE];
} window_tile;

typedef struct {
    alignas(PACK_BYTES) scalar at[TILE];
} stretch;

typedef struct {
    int square, row, column; /* of its tile */
} holder;

INLINE void meet(void)
{
    front_barrier(CHASE_WARPS * WARP);
}

/* The tile that has a sweep's head. Its last row is in that of the sweep before. */
INLINE int head_tile(int sweep)
{
    return (sweep & (WIDTH - 1)) / TILE;
}

/* Which of the window's rows is at a place. */
INLINE int row_at(int place, int sweep)
{
    return ((place & -TILE) + ((place + sweep) & (TILE - 1)) - sweep) & (WIDTH - 1);
}

INLINE stretch *stretch_of(line *l, int tile)
{
    return (stretch *)l->at + tile;
}

/* M x */
INLINE void multiply_rows(const window_tile *m, holder me, window_lines *lines, int sweep)
{
    const stretch x = *stretch_of(&lines->factor, me.column);
    stretch sums;
    stretch head;
    UNROLL
    for (int i = 0; i < TILE; i++) {
        head.at[i] = m->at[i][0];
        sums.at[i] = mul(m->at[i][0], x.at[0]);
        UNROLL
        for (int j = 1; j < TILE; j++)
            sums.at[i] = add_product(sums.at[i], m->at[i][j], x.at[j]);
    }
    *stretch_of(&lines->squares[me.square].parts[me.column], me.row) = sums;
    if (me.column == head_tile(sweep))
        *stretch_of(&lines->squares[me.square].head, me.row) = head;
}

/* xᴴ M */
INLINE void multiply_columns(const window_tile *m, holder me, window_lines *lines, int sweep)
{
    const stretch x = *stretch_of(&lines->factor, me.row);
    stretch sums;
    stretch head;
    UNROLL
    for (int j = 0; j < TILE; j++) {
        head.at[j] = m->at[0][j];
        sums.at[j] = mul(conjugate(x.at[0]), m->at[0][j]);
        UNROLL
        for (int i = 1; i < TILE; i++)
            sums.at[j] = add_inner(sums.at[j], x.at[i], m->at[i][j]);
    }
    *stretch_of(&lines->squares[me.square].parts[me.row], me.column) = sums;
    if (me.row == head_tile(sweep))
        *stretch_of(&lines->squares[me.square].head, me.column) = head;
}

/* Until now, the tiles have had zeros for what comes from the next window. */
INLINE void take_border(window_tile *m, holder me, window_lines *lines, int sweep)
{
    const int last = head_tile(sweep - 1);
    if (me.square == DIAGONAL && me.column == last && me.row == last)
        m->at[TILE - 1][TILE - 1] = lines->corner;
    if (me.square == BELOW && me.column == last) {
        const stretch border = *stretch_of(&lines->border, me.row);
        UNROLL
        for (int i = 0; i < TILE; i++)
            m->at[i][TILE - 1] = border.at[i];
    }
}

INLINE window_tile minus_outer_product(const window_tile *m, stretch column, stretch row, int rotation)
{
    window_tile result;
    UNROLL
    for (int at = 0; at < TILE * TILE; at++) {
        const int i = (at / TILE + rotation) % TILE;
        const int j = (at + rotation) % TILE;
        result.at[at / TILE][at % TILE] = subtract_product(m->at[i][j], column.at[i], row.at[j]);
    }
    return result;
}

/* Tiles above the diagonal take the two terms in the other order. So they round as their mirror images do,
 * and a Hermitian square stays so. */
INLINE void update_and_slide(window_tile *m, holder me, window_lines *lines, int sweep)
{
    square_lines *mine = &lines->squares[me.square];
    UNROLL
    for (int i = 0; i < 2; i++) {
        const int term = i ^ (me.row < me.column);
        *m = minus_outer_product(m, *stretch_of(&mine->columns[term], me.row),
                                 *stretch_of(&mine->rows[term], me.column), i);
    }
    if (me.row == head_tile(sweep)) {
        const stretch row = *stretch_of(&mine->last_row, me.column);
        UNROLL
        for (int j = 0; j < TILE; j++)
            m->at[TILE - 1][j] = row.at[(j + 1) % TILE];
    }
    if (me.column == head_tile(sweep)) {
        const stretch column = *stretch_of(&mine->last_column, me.row);
        UNROLL
        for (int i = 0; i < TILE; i++)
            m->at[i][TILE - 1] = column.at[(i + 1) % TILE];
    }
}

/* The holders' side of lead_step. */
INLINE void follow_step(window_tile *m, holder me, window_lines *lines, int sweep, bool is_hermitian)
{
    if (!is_hermitian) {
        meet();
        if (me.square == DIAGONAL)
            multiply_columns(m, me, lines, sweep);
        meet();
    }
    meet();
    multiply_rows(m, me, lines, sweep);
    meet();
    meet();
    take_border(m, me, lines, sweep);
    if (me.square == BELOW)
        multiply_columns(m, me, lines, sweep);
    meet();
    meet();
    update_and_slide(m, me, lines, sweep);
}

/* A window's place in memory has pack i of each thread's tile side by side. */
INLINE pack *parked_pack(scalar *window, int i)
{
    return (pack *)window + (ptrdiff_t)i * HOLDERS + thread_index();
}

INLINE void park(scalar *window, const window_tile *m)
{
    UNROLL
    for (int at = 0; at < TILE * TILE; at += PACK) {
        pack packed;
        UNROLL
        for (int e = 0; e < PACK; e++)
            packed.at[e] = m->at[at / TILE][at % TILE + e];
        *parked_pack(window, at / PACK) = packed;
    }
}

INLINE void unpark(window_tile *m, scalar *window)
{
    UNROLL
    for (int at = 0; at < TILE * TILE; at += PACK) {
        const pack packed = *parked_pack(window, at / PACK);
        UNROLL
        for (int e = 0; e < PACK; e++)
            m->at[at / TILE][at % TILE + e] = packed.at[e];
    }
}

/* The operands of a split product. Each number is split into two halves, x = high + low. Halves have little
 * range, so each piece of an operand, 16 lines by STEP terms, is scaled by a power of two of its own.
 *
 * A line is a row of A or a column of B. A warp reads a piece, with every lane reading what the matrix units
 * want from it. The order of the terms is free, and so is that of the lines, so a lane has two neighbouring
 * lines, and two runs of four terms.
 *
 * A complex product is a real one with twice the rows and twice the terms: an entry of A stands for
 * (re, -im; im, re), and one of B or C for the column (re; im). */
#pragma once

#include <assert.h>

#include "gpu/qr_launchers.h"
#include "gpu/stages/block.h"

enum {
    PARTS = 1 + IS_COMPLEX,
    LINES = 16,
    STEP = SPLIT_STEP,
    WARPS = SPLIT_LINES / LINES,
    HALF_EXPONENT = 13 /* of a piece's largest entry */
};
enum { HIGH, LOW };
enum { OF_A, OF_B };

typedef struct {
    alignas(PACK_BYTES) uint32_t words[4];
} fragment;

typedef struct {
    fragment halves[WARPS][2][2][WARP]; /* by piece, run, and HIGH or LOW */
    real undo[WARPS];
} split_tile;
static_assert(sizeof(split_tile) == SPLIT_TILE_BYTES, "the drivers reserve tiles");

/* A lane's entries of a piece, by line and term. */
typedef struct {
    real at[2][8];
} share;

/* Where a lane reads an operand. Lines and terms count elements. */
typedef struct {
    const scalar *at; /* its first line, at its first term */
    int64_t line_stride, term_stride;
    int lines, terms; /* from there to the end */
    int all_terms;
    bool has_contiguous_terms; /* for a real type a constant, as loads behind a branch would be waited for */
    bool has_all_lines;        /* in the warp's piece */
    real imaginary_sign;
} reader;

INLINE reader reader_for(const blas_product *p, int which, bool has_contiguous_terms, int index,
                         int first_line)
{
    const operand *x = which == OF_A ? &p->a : &p->b;
    const int in_line = which == OF_A ? PARTS : 1;
    const int piece = (first_line + warp_index() * LINES) / in_line;
    const int line = piece + lane_index() / 4 * 2 / in_line;
    const int term = lane_index() % 4 * 4 / PARTS;
    const int lines = (int)(which == OF_A ? p->m : p->n);
    reader r;
    r.has_contiguous_terms = has_contiguous_terms;
    r.line_stride = has_contiguous_terms ? x->pitch : 1;
    r.term_stride = has_contiguous_terms ? 1 : x->pitch;
    r.at = (const scalar *)x->data + index * x->batch_stride + line * r.line_stride + term * r.term_stride;
    r.lines = lines - line;
    r.all_terms = (int)p->k;
    r.terms = r.all_terms - term;
    r.has_all_lines = piece + LINES / in_line <= lines;
    r.imaginary_sign = x->form == ADJOINT ? -1 : 1;
    return r;
}

typedef struct {
    alignas(2 * sizeof(real)) real at[2];
} real_pair;

/* The element of a step that a lane has as its term t. */
INLINE int term_at(int t)
{
    return (t / 4 * (STEP / 2) + t % 4) / PARTS;
}

INLINE bool is_inside(const reader *r, int step, int line, int t)
{
    return line < r->lines && step * (STEP / PARTS) + term_at(t) < r->terms;
}

/* Starts the loads of a step. What lies past the edges is left to split_share, and so is all arithmetic. */
INLINE void read_share(const reader *r, int which, int step, share *s)
{
    const scalar *first = r->at + (int64_t)step * (STEP / PARTS) * r->term_stride;
    UNROLL
    for (int at = 0; at < 16; at++) {
        const int line = at / 8;
        const int t = at % 8;
        const scalar *from = first + line * r->line_stride + term_at(t) * r->term_stride;
        if (!is_inside(r, step, line, t))
            continue;
        if (IS_COMPLEX && t % 2 == 0 && (which == OF_B || line == 0)) {
            const scalar x = *from;
            s->at[line][t] = real_part(x);
            s->at[line][t | 1] = imaginary_part(x);
        } else if (!IS_COMPLEX && r->has_contiguous_terms && t % 4 == 0) {
            const pack run = *(const pack *)from;
            memcpy(&s->at[line][t], &run, sizeof run);
        } else if (!IS_COMPLEX && !r->has_contiguous_terms && line == 0) {
            const real_pair both = *(const real_pair *)from;
            s->at[0][t] = both.at[0];
            s->at[1][t] = both.at[1];
        }
    }
}

INLINE void expand_complex(const reader *r, int which, share *s)
{
    UNROLL
    for (int t = 0; t < 8; t += 2) {
        s->at[0][t + 1] *= which == OF_A ? -r->imaginary_sign : r->imaginary_sign;
        s->at[1][t] = which == OF_A ? -s->at[0][t + 1] : s->at[1][t];
        s->at[1][t + 1] = which == OF_A ? s->at[0][t] : s->at[1][t + 1] * r->imaginary_sign;
    }
}

INLINE int exponent_in_warp(real largest)
{
    return (int)(warp_max_word(real_magnitude(largest)) >> EXPONENT_SHIFT) - EXPONENT_BIAS;
}

INLINE void split_pair(real factor, const real pair[2], uint32_t *high, uint32_t *low)
{
    *high = to_halves(factor * pair[0], factor * pair[1]);
    *low = to_halves(fused(factor, pair[0], -from_halves(*high, 0)),
                     fused(factor, pair[1], -from_halves(*high, 1)));
}

INLINE void split_share(const reader *r, int which, int step, share *s, split_tile *tile)
{
    if (!r->has_all_lines || (step + 1) * (STEP / PARTS) > r->all_terms) {
        UNROLL
        for (int at = 0; at < 16; at++)
            s->at[at / 8][at % 8] = is_inside(r, step, at / 8, at % 8) ? s->at[at / 8][at % 8] : 0;
    }
    if (IS_COMPLEX)
        expand_complex(r, which, s);
    real largest = power_of_two(HALF_EXPONENT + 1 - EXPONENT_BIAS);
    UNROLL
    for (int i = 0; i < 16; i++)
        largest = larger(largest, absolute(s->at[i / 8][i % 8]));
    const int exponent = exponent_in_warp(largest);
    const real factor = power_of_two(HALF_EXPONENT - exponent);
    if (lane_index() == 0)
        tile->undo[warp_index()] = power_of_two(exponent - HALF_EXPONENT);

    UNROLL
    for (int run = 0; run < 2; run++) {
        fragment high;
        fragment low;
        UNROLL
        for (int w = 0; w < 4; w++) {
            const real *pair =
                which == OF_A ? &s->at[w % 2][run * 4 + w / 2 * 2] : &s->at[w / 2][run * 4 + w % 2 * 2];
            split_pair(factor, pair, &high.words[w], &low.words[w]);
        }
        tile->halves[warp_index()][run][HIGH][lane_index()] = high;
        tile->halves[warp_index()][run][LOW][lane_index()] = low;
    }
}

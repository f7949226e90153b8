/* Products in single precision on the matrix units, which multiply halves.
 *
 * Each number is split into two halves, x = high + low, and a product is low·high + high·low + high·high.
 * Halves have little range, so each piece of an operand, 16 lines by STEP, is scaled by a power of two of its
 * own. The units cut their sums off instead of rounding them, so they add only one step's terms; the steps
 * are added up in the ordinary way, which also undoes the scaling.
 *
 * A line is a row of A or a column of B. A warp reads a piece of each, with every lane reading what the units
 * want from it, and leaves the halves in shared memory for the whole block. The order of the terms is free,
 * and so is that of the lines, so a lane has two neighbouring lines, and two runs of four terms.
 *
 * A complex product is a real one with twice the rows and twice the terms: an entry of A stands for
 * (re, -im; im, re), and one of B or C for the column (re; im). */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"

enum {
    PARTS = 1 + IS_COMPLEX,
    LINES = 16,
    STEP = 32,
    WARPS = 8,
    SIDE = WARPS * LINES, /* of a block's tile */
    DOWN = 4,             /* pieces in a warp's tile */
    ACROSS = 2,
    SHORT_STEPS = 8,
    HALF_EXPONENT = 13 /* of a piece's largest entry */
};
enum { HIGH, LOW };
enum { OF_A, OF_B };

typedef struct {
    alignas(PACK_BYTES) uint32_t words[4];
} fragment;

typedef struct {
    fragment halves[2][WARPS][2][2][WARP]; /* by operand, piece, run, and HIGH or LOW */
    alignas(PACK_BYTES) real undo[2][WARPS];
} step_memory;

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

INLINE void split_share(const reader *r, int which, int step, share *s, step_memory *memory)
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
    const int exponent = (int)(warp_max_word(real_magnitude(largest)) >> EXPONENT_SHIFT) - EXPONENT_BIAS;
    const real factor = power_of_two(HALF_EXPONENT - exponent);
    if (lane_index() == 0)
        memory->undo[which][warp_index()] = power_of_two(exponent - HALF_EXPONENT);

    UNROLL
    for (int run = 0; run < 2; run++) {
        fragment high;
        fragment low;
        UNROLL
        for (int w = 0; w < 4; w++) {
            const real *pair =
                which == OF_A ? &s->at[w % 2][run * 4 + w / 2 * 2] : &s->at[w / 2][run * 4 + w % 2 * 2];
            high.words[w] = to_halves(factor * pair[0], factor * pair[1]);
            low.words[w] = to_halves(fused(factor, pair[0], -from_halves(high.words[w], 0)),
                                     fused(factor, pair[1], -from_halves(high.words[w], 1)));
        }
        memory->halves[which][warp_index()][run][HIGH][lane_index()] = high;
        memory->halves[which][warp_index()][run][LOW][lane_index()] = low;
    }
}

/* A lane's sums: for each piece of A and each half piece of B, two rows by two columns. */
typedef real tile_sums[DOWN][2 * ACROSS][4];

INLINE int first_piece(int which)
{
    return which == OF_A ? warp_index() % (WARPS / DOWN) * DOWN : warp_index() / (WARPS / DOWN) * ACROSS;
}

INLINE void read_piece(const step_memory *memory, int which, int piece, fragment halves[2][2])
{
    UNROLL
    for (int i = 0; i < 4; i++)
        halves[i / 2][i % 2] = memory->halves[which][first_piece(which) + piece][i / 2][i % 2][lane_index()];
}

/* The small terms go first, while little is cut off. */
INLINE void multiply_step(const step_memory *memory, real alpha, tile_sums sums)
{
    fragment b[ACROSS][2][2];
    UNROLL
    for (int j = 0; j < ACROSS; j++)
        read_piece(memory, OF_B, j, b[j]);
    UNROLL
    for (int i = 0; i < DOWN; i++) {
        fragment a[2][2];
        read_piece(memory, OF_A, i, a);
        real parts[2 * ACROSS][4] = {{0}};
        UNROLL
        for (int term = 0; term < 6; term++) {
            UNROLL
            for (int j = 0; j < 2 * ACROSS; j++)
                multiply_halves(
                    parts[j], a[term % 2][term / 2 == 0 ? LOW : HIGH].words,
                    &b[j / 2][term % 2][term / 2 == 1 ? LOW : HIGH].words[(ptrdiff_t)(j % 2 * 2)]);
        }
        UNROLL
        for (int j = 0; j < 2 * ACROSS; j++) {
            const real undo = alpha * memory->undo[OF_A][first_piece(OF_A) + i] *
                              memory->undo[OF_B][first_piece(OF_B) + j / 2];
            UNROLL
            for (int e = 0; e < 4; e++)
                sums[i][j][e] = fused(undo, parts[j][e], sums[i][j][e]);
        }
    }
}

/* A lane's entries of C, as pairs of rows. */
typedef struct {
    real *at;
    int64_t pitch;
    int rows, columns; /* from there to the end */
} window;

enum { PAIRS = 4 * ACROSS * DOWN };

INLINE window window_for(const blas_product *p, int index, int top, int left)
{
    const int row = top + first_piece(OF_A) * LINES + lane_index() / 4 * 2;
    const int column = left + first_piece(OF_B) * LINES + lane_index() % 4 * 4;
    const window w = {(real *)((scalar *)p->c.data + index * p->c.batch_stride + column * p->c.pitch) + row,
                      PARTS * p->c.pitch, (int)p->m * PARTS - row, (int)p->n - column};
    return w;
}

INLINE int row_of_pair(int pair)
{
    return pair % DOWN * LINES;
}

INLINE int column_of_pair(int pair)
{
    return pair / DOWN / 4 * LINES + pair / DOWN % 4;
}

/* The pair's second row lies two further on. */
INLINE real *sums_of_pair(tile_sums sums, int pair)
{
    const int c = pair / DOWN;
    return &sums[pair % DOWN][c / 4 * 2 + c % 2][c % 4 / 2];
}

/* An odd number of rows is padded, and the padding is read but not written. */
INLINE void load_sums(window w, bool reads, tile_sums sums)
{
    UNROLL
    for (int pair = 0; pair < PAIRS; pair++) {
        const real_pair none = {{0, 0}};
        const real *from = w.at + column_of_pair(pair) * w.pitch + row_of_pair(pair);
        const real_pair both = reads && column_of_pair(pair) < w.columns && row_of_pair(pair) < w.rows
                                   ? *(const real_pair *)from
                                   : none;
        sums_of_pair(sums, pair)[0] = both.at[0];
        sums_of_pair(sums, pair)[2] = both.at[1];
    }
}

INLINE void store_sums(window w, tile_sums sums)
{
    UNROLL
    for (int pair = 0; pair < PAIRS; pair++) {
        const real_pair both = {{sums_of_pair(sums, pair)[0], sums_of_pair(sums, pair)[2]}};
        real *to = w.at + column_of_pair(pair) * w.pitch + row_of_pair(pair);
        if (column_of_pair(pair) < w.columns && row_of_pair(pair) + 1 < w.rows)
            *(real_pair *)to = both;
        if (!IS_COMPLEX && column_of_pair(pair) < w.columns && row_of_pair(pair) + 1 == w.rows)
            *to = both.at[0];
    }
}

INLINE void add_old(window w, tile_sums sums)
{
    tile_sums old;
    load_sums(w, true, old);
    UNROLL
    for (int at = 0; at < 2 * PAIRS; at++)
        sums_of_pair(sums, at / 2)[(ptrdiff_t)(at % 2 * 2)] +=
            sums_of_pair(old, at / 2)[(ptrdiff_t)(at % 2 * 2)];
}

/* Splits a step that has been read, and starts to read the next. */
INLINE void prepare_step(const reader readers[2], share shares[2], int step, step_memory *memory)
{
    split_share(&readers[OF_A], OF_A, step, &shares[OF_A], &memory[step & 1]);
    split_share(&readers[OF_B], OF_B, step, &shares[OF_B], &memory[step & 1]);
    read_share(&readers[OF_A], OF_A, step + 1, &shares[OF_A]);
    read_share(&readers[OF_B], OF_B, step + 1, &shares[OF_B]);
}

INLINE void multiply_tile(const blas_product *p, bool a_has_contiguous_terms, bool b_has_contiguous_terms)
{
    const int down = DIVIDE_UP((int)p->m * PARTS, SIDE);
    const int across = DIVIDE_UP((int)p->n, SIDE);
    const int index = (int)block_index() / (down * across);
    const int top = (int)block_index() % down * SIDE;
    const int left = (int)block_index() / down % across * SIDE;
    const int steps = DIVIDE_UP((int)p->k, STEP / PARTS);
    const reader readers[2] = {reader_for(p, OF_A, a_has_contiguous_terms, index, top),
                               reader_for(p, OF_B, b_has_contiguous_terms, index, left)};
    step_memory *memory = (step_memory *)pinned_shared(shared_memory());
    share shares[2] = {{{{0}}}};
    read_share(&readers[OF_A], OF_A, 0, &shares[OF_A]);
    read_share(&readers[OF_B], OF_B, 0, &shares[OF_B]);

    /* A short sum starts from C, which hides the loads. A long one would round C too often. */
    const bool starts_from_c = p->beta && steps <= SHORT_STEPS;
    tile_sums sums;
    load_sums(window_for(p, index, top, left), starts_from_c, sums);

    /* Of the two warps that share a scheduler, one multiplies while the other splits. */
    const int lag = warp_index() / (WARPS / 2);
    UNROLL_BY(1)
    for (int step = 0; step <= steps; step++) {
        if (step < steps)
            prepare_step(readers, shares, step, memory);
        if (lag && step < steps)
            block_barrier_any(false);
        if (step + lag > 0 && step + lag <= steps)
            multiply_step(&memory[(step + lag - 1) & 1], REAL(p->alpha), sums);
        if (!lag && step < steps)
            block_barrier_any(false);
    }
    if (p->beta && !starts_from_c)
        add_old(window_for(p, index, top, left), sums);
    store_sums(window_for(p, index, top, left), sums);
}

INLINE void multiply_any(const blas_product *p)
{
    if (IS_COMPLEX)
        multiply_tile(p, p->a.form != AS_STORED, p->b.form == AS_STORED);
    else if (p->a.form == AS_STORED && p->b.form == AS_STORED)
        multiply_tile(p, false, true);
    else if (p->a.form == AS_STORED)
        multiply_tile(p, false, false);
    else if (p->b.form == AS_STORED)
        multiply_tile(p, true, true);
    else
        multiply_tile(p, true, false);
}

KERNEL(product_kernel, multiply_any, blas_product, WARPS *WARP, 1);

orthon_status TYPED(split_product)(const queue *q, const blas_product *p)
{
    const int64_t tiles = p->batch * DIVIDE_UP(p->m * PARTS, SIDE) * DIVIDE_UP(p->n, SIDE);
    return gpu_launch(q, &product_kernel, independent_blocks(tiles, WARPS, 2 * sizeof(step_memory)), p);
}

/* Products in single precision on the matrix units, which multiply halves.
 *
 * Each number is split into two halves, x = high + low, and a product is low·high + high·low + high·high. Halves
 * have little range, so each piece of an operand, 16 lines by STEP, is scaled by a power of two of its own. The
 * units cut their sums off instead of rounding them, so they add only one step's terms; the steps are added up
 * in the ordinary way, which also undoes the scaling.
 *
 * A line is a row of A or a column of B. A warp reads a piece of each, with every lane reading what the units want
 * from it, and leaves the halves in shared memory for the whole block. The order of the terms is free, and so is
 * that of the lines, so a lane has two neighbouring lines, and two runs of four terms.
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
    int64_t pitch;
    int lines, terms; /* from there to the end */
    bool has_contiguous_terms, is_whole;
    real imaginary_sign;
} reader;

INLINE reader reader_for(const blas_product *p, int which, int index, int first_line)
{
    const operand *x = which == OF_A ? &p->a : &p->b;
    const int in_line = which == OF_A ? PARTS : 1;
    const int piece = (first_line + warp_index() * LINES) / in_line;
    const int line = piece + lane_index() / 4 * 2 / in_line;
    const int term = lane_index() % 4 * 4 / PARTS;
    const int lines = (int)(which == OF_A ? p->m : p->n);
    reader r;
    r.pitch = x->pitch;
    r.has_contiguous_terms = (x->form == AS_STORED) == (which == OF_B);
    r.at = (const scalar *)x->data + index * x->batch_stride + (r.has_contiguous_terms ? line * r.pitch + term : term * r.pitch + line);
    r.lines = lines - line;
    r.terms = (int)p->k - term;
    r.is_whole = piece + LINES / in_line <= lines;
    r.imaginary_sign = x->form == ADJOINT ? -1 : 1;
    return r;
}

typedef struct {
    alignas(2 * sizeof(real)) real at[2];
} real_pair;

/* For real operands within their edges. */
INLINE void read_whole(const reader *r, int first, share *s)
{
    if (r->has_contiguous_terms) {
        UNROLL
        for (int i = 0; i < 4; i++) {
            const pack run = *(const pack *)(r->at + i % 2 * r->pitch + (first + i / 2 * (STEP / 2)));
            memcpy(&s->at[i % 2][(ptrdiff_t)(i / 2 * 4)], &run, sizeof run);
        }
        return;
    }
    const scalar *at = r->at + first * r->pitch;
    UNROLL
    for (int t = 0; t < 8; t++) {
        const real_pair both = *(const real_pair *)(at + (t / 4 * (STEP / 2) + t % 4) * r->pitch);
        s->at[0][t] = both.at[0];
        s->at[1][t] = both.at[1];
    }
}

/* The step whose terms begin with element `first`, with zeros past the edges. */
INLINE void read_share(const reader *r, int which, int first, int terms, share *s)
{
    if (!IS_COMPLEX && r->is_whole && first + STEP <= terms) {
        read_whole(r, first, s);
        return;
    }
    const int64_t line_stride = r->has_contiguous_terms ? r->pitch : 1;
    const int64_t term_stride = r->has_contiguous_terms ? 1 : r->pitch;
    const bool is_one_line = IS_COMPLEX && which == OF_A;
    const scalar *at = r->at + first * term_stride;
    UNROLL
    for (int line = 0; line < (is_one_line ? 1 : 2); line++) {
        UNROLL
        for (int t = 0; t < 8; t += PARTS) {
            const int term = (t / 4 * (STEP / 2) + t % 4) / PARTS;
            const bool is_inside = line < r->lines && first + term < r->terms;
            const scalar x = is_inside ? at[line * line_stride + term * term_stride] : zero();
            s->at[line][t + IS_COMPLEX] = imaginary_part(x);
            s->at[line][t] = real_part(x);
        }
    }
}

/* Nothing in read_share waits for its loads, so that the last step's products hide them. */
INLINE void expand_complex(const reader *r, int which, share *s)
{
    UNROLL
    for (int t = 0; t < 8; t += 2) {
        s->at[0][t + 1] *= which == OF_A ? -r->imaginary_sign : r->imaginary_sign;
        s->at[1][t] = which == OF_A ? -s->at[0][t + 1] : s->at[1][t];
        s->at[1][t + 1] = which == OF_A ? s->at[0][t] : s->at[1][t + 1] * r->imaginary_sign;
    }
}

INLINE void split_share(const reader *r, int which, share *s, step_memory *memory)
{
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
            const real *pair = which == OF_A ? &s->at[w % 2][run * 4 + w / 2 * 2] : &s->at[w / 2][run * 4 + w % 2 * 2];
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
INLINE void multiply_step(const step_memory *memory, tile_sums sums)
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
                multiply_halves(parts[j], a[term % 2][term / 2 == 0 ? LOW : HIGH].words,
                                &b[j / 2][term % 2][term / 2 == 1 ? LOW : HIGH].words[(ptrdiff_t)(j % 2 * 2)]);
        }
        UNROLL
        for (int j = 0; j < 2 * ACROSS; j++) {
            const real undo = memory->undo[OF_A][first_piece(OF_A) + i] * memory->undo[OF_B][first_piece(OF_B) + j / 2];
            UNROLL
            for (int e = 0; e < 4; e++)
                sums[i][j][e] = fused(undo, parts[j][e], sums[i][j][e]);
        }
    }
}

INLINE void store_sums(const blas_product *p, int index, int top, int left, tile_sums sums)
{
    const int first_row = top + first_piece(OF_A) * LINES + lane_index() / 4 * 2;
    const int first_column = left + first_piece(OF_B) * LINES + lane_index() % 4 * 4;
    const int rows = (int)p->m * PARTS - first_row;
    real *first = (real *)((scalar *)p->c.data + index * p->c.batch_stride + first_column * p->c.pitch) + first_row;

    /* An odd number of rows is padded, and the padding is read but not written. */
    real_pair old[4 * ACROSS][DOWN];
    UNROLL
    for (int at = 0; at < 4 * ACROSS * DOWN; at++) {
        const int c = at / DOWN;
        const int column = c / 4 * LINES + c % 4;
        const real_pair none = {{0, 0}};
        const bool reads = p->beta && first_column + column < p->n && at % DOWN * LINES < rows;
        old[c][at % DOWN] = reads ? *(const real_pair *)(first + column * PARTS * p->c.pitch + (ptrdiff_t)(at % DOWN * LINES)) : none;
    }
    UNROLL
    for (int at = 0; at < 4 * ACROSS * DOWN; at++) {
        const int c = at / DOWN;
        const int i = at % DOWN;
        const int column = c / 4 * LINES + c % 4;
        const real *mine = &sums[i][c / 4 * 2 + c % 2][c % 4 / 2];
        const real_pair both = {{fused(REAL(p->alpha), mine[0], old[c][i].at[0]), fused(REAL(p->alpha), mine[2], old[c][i].at[1])}};
        real *to = first + column * PARTS * p->c.pitch + (ptrdiff_t)(i * LINES);
        if (first_column + column < p->n && i * LINES + 1 < rows)
            *(real_pair *)to = both;
        if (!IS_COMPLEX && first_column + column < p->n && i * LINES + 1 == rows)
            *to = both.at[0];
    }
}

INLINE void multiply_tile(const blas_product *p)
{
    const int down = DIVIDE_UP((int)p->m * PARTS, SIDE);
    const int across = DIVIDE_UP((int)p->n, SIDE);
    const int index = (int)block_index() / (down * across);
    const int top = (int)block_index() % down * SIDE;
    const int left = (int)block_index() / down % across * SIDE;
    const int terms = (int)p->k;
    const reader a = reader_for(p, OF_A, index, top);
    const reader b = reader_for(p, OF_B, index, left);
    step_memory *memory = (step_memory *)pinned_shared(shared_memory());

    tile_sums sums = {{{0}}};
    share shares[2];
    read_share(&a, OF_A, 0, terms, &shares[OF_A]);
    read_share(&b, OF_B, 0, terms, &shares[OF_B]);
    UNROLL_BY(1)
    for (int step = 0; step * (STEP / PARTS) < terms; step++) {
        split_share(&a, OF_A, &shares[OF_A], &memory[step & 1]);
        split_share(&b, OF_B, &shares[OF_B], &memory[step & 1]);
        const int next = (step + 1) * (STEP / PARTS);
        if (next < terms) {
            read_share(&a, OF_A, next, terms, &shares[OF_A]);
            read_share(&b, OF_B, next, terms, &shares[OF_B]);
        }
        block_barrier();
        multiply_step(&memory[step & 1], sums);
    }
    store_sums(p, index, top, left, sums);
}

KERNEL(product_kernel, multiply_tile, blas_product, WARPS *WARP, 1);

orthon_status TYPED(split_product)(const queue *q, const blas_product *p)
{
    const int64_t tiles = p->batch * DIVIDE_UP(p->m * PARTS, SIDE) * DIVIDE_UP(p->n, SIDE);
    return gpu_launch(q, &product_kernel, independent_blocks(tiles, WARPS, 2 * sizeof(step_memory)), p);
}

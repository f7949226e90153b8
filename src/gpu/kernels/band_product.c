/* The product Vᴴ [M, ownᴴ, V] of a step towards a band (band_launchers.h), on the matrix units. A block takes
 * a strip of lines over a group of terms, which come through a ring in shared memory a chunk at a time.
 *
 * Of a Hermitian M, a tile below the diagonal serves the strip of its columns as it is, and the strip of its
 * rows turned. Strip i starts i tiles before the first term and goes round, so strips i and j both come to
 * their common tile at time i + j, and memory is read once for the two. */
#include "gpu/band_launchers.h"
#include "gpu/stages/tile_products.h"
#if !IS_DOUBLE
#include "gpu/stages/split_operand.h"
#endif

enum {
    WIDTH = SIZE_CLASS,
    RUN = MAX(PACK, 2), /* lines of a lane */
    THREADS = STRIP_LINES / (8 * RUN) * WARP,
    CHUNK = 8 * PACK, /* terms */
    LINE_PACKS = STRIP_LINES / PACK,
    RING = 3
};

/* Packs change places within their rows, so that lanes read them from different banks. */
typedef struct {
    pack m[STRIP_LINES * 8]; /* a row for each line, or if it is turned for each term */
    pack v[WIDTH * 8];       /* a row for each reflector */
} chunk_memory;

/* A matrix whose columns are the lines, or are the terms where it is turned. */
typedef struct {
    const scalar *at;
    int64_t pitch;
    int first_line, lines, terms;
    int turned_chunks; /* those before this one */
} source;

typedef scalar line_sums[RUN / 2][WIDTH / 8][4];

INLINE void fetch_pack(pack *to, const scalar *from, bool is_inside)
{
    pack zeros;
    UNROLL
    for (int k = 0; k < PACK; k++)
        zeros.at[k] = zero();
    if (is_inside)
        start_streaming(to, from);
    else
        *to = zeros;
}

/* Of the thread's first pack, where every `run` of lines is read by one lane. */
INLINE int fetched_place(int run)
{
    return thread_index() ^ (thread_index() / 8 / run % 2 * 4);
}

INLINE void fetch_lines(pack *to, const source *s, int chunk, int count, int run, bool is_whole)
{
    const int term = chunk * CHUNK + thread_index() % 8 * PACK;
    const int line = s->first_line + thread_index() / 8;
    const scalar *from = s->at + line * s->pitch + term;
    to += fetched_place(run);
    UNROLL
    for (int i = 0; i < count; i += THREADS / 8)
        fetch_pack(to + 8 * (ptrdiff_t)i, from + i * s->pitch,
                   is_whole || (line + i < s->lines && term < s->terms));
}

INLINE void fetch_turned(pack *to, const source *s, int chunk, bool is_whole)
{
    const int first = thread_index() / LINE_PACKS;
    const int place = thread_index() % LINE_PACKS;
    const int line = s->first_line + place * PACK;
    const scalar *from = s->at + (chunk * CHUNK + first) * s->pitch + line;
    UNROLL
    for (int i = 0; i < CHUNK; i += THREADS / LINE_PACKS)
        fetch_pack(to + ((first + i) * LINE_PACKS + (place ^ ((first + i) / PACK % 4 * 2))),
                   from + i * s->pitch,
                   is_whole || (line < s->lines && chunk * CHUNK + first + i < s->terms));
}

INLINE void fetch_both(chunk_memory *to, const source *m, const source *v, int chunk, bool is_whole)
{
    if (chunk < m->turned_chunks)
        fetch_turned(to->m, m, chunk, is_whole);
    else
        fetch_lines(to->m, m, chunk, STRIP_LINES, RUN, is_whole);
    fetch_lines(to->v, v, chunk, WIDTH, 1, is_whole);
}

/* Only the edges pay for the tests. */
INLINE void fetch_chunk(chunk_memory *to, const source *m, const source *v, int chunk)
{
    if (m->first_line + STRIP_LINES <= m->lines && (chunk + 1) * CHUNK <= m->terms)
        fetch_both(to, m, v, chunk, true);
    else
        fetch_both(to, m, v, chunk, false);
}

INLINE int first_line_of_lane(void)
{
    return thread_index() / 4 * RUN;
}

/* Lane 4g + t has pack t of each half of the chunk's terms. */
INLINE void read_lines(pack lines[RUN], const chunk_memory *memory, bool is_turned, int half)
{
    const int line = first_line_of_lane();
    const int t = lane_index() % 4;
    if (is_turned) {
        UNROLL
        for (int at = 0; at < RUN * PACK; at += PACK) {
            const int k = at / RUN;
            const pack across =
                memory->m[((4 * half + t) * PACK + k) * LINE_PACKS + (((line + at % RUN) / PACK) ^ (2 * t))];
            UNROLL
            for (int i = 0; i < PACK; i++)
                lines[at % RUN + i].at[k] = conjugate(across.at[i]);
        }
    } else {
        UNROLL
        for (int i = 0; i < RUN; i++)
            lines[i] = memory->m[(line + i) * 8 + ((4 * half + t) ^ (lane_index() & 4))];
    }
}

/* The lane's pack of V in the first half. Reflectors are dealt to the unit's columns so that a lane's sums
 * are for four neighbours. */
INLINE int place_in_v(int j)
{
    const int g = lane_index() / 4;
    return (j / 2 * 16 + g / 2 * 4 + j % 2 * 2 + g % 2) * 8 + (lane_index() & 7);
}

#if IS_DOUBLE
INLINE void prepare_chunk(chunk_memory *)
{
}

/* The unit rounds after every term, and the roundings of equal terms do not cancel. So a chunk is summed
 * apart. */
INLINE void multiply_lines(line_sums sums, pack lines[2][RUN], const pack *all_v)
{
    UNROLL
    for (int j = 0; j < WIDTH / 8; j++) {
        const pack v[] = {all_v[place_in_v(j)], all_v[place_in_v(j) ^ 4]};
        scalar part[] = {zero(), zero(), zero(), zero()};
        UNROLL
        for (int k = 0; k < PACK; k++) {
            const scalar a[] = {lines[0][0].at[k], lines[0][1].at[k], lines[1][0].at[k], lines[1][1].at[k]};
            const scalar b[] = {conjugate(v[0].at[k]), conjugate(v[1].at[k])};
            multiply_scalars(part, a, b);
        }
        UNROLL
        for (int e = 0; e < 4; e++)
            sums[0][j][e] = add(sums[0][j][e], part[e]);
    }
}
#else
/* Single precision goes as in split_product.c. A pack becomes its two high words and its two low ones. */
INLINE fragment split_pack(real factor, pack x)
{
    real reals[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        reals[i] = i % PARTS ? imaginary_part(x.at[i / PARTS]) : real_part(x.at[i / PARTS]);
    fragment f;
    split_pair(factor, &reals[0], &f.words[0], &f.words[2]);
    split_pair(factor, &reals[2], &f.words[1], &f.words[3]);
    return f;
}

/* Each thread splits the packs of V that it has fetched. Their entries are about 1 at most, and a reflector
 * has such a one, so a constant scales them. */
INLINE void prepare_chunk(chunk_memory *memory)
{
    UNROLL
    for (int at = 0; at < WIDTH * 8; at += THREADS) {
        pack *x = &memory->v[at + fetched_place(1)];
        *(fragment *)x = split_pack(power_of_two(HALF_EXPONENT), *x);
    }
}

/* The terms of a complex number are its two parts. This gives the imaginary part of a product with conj(v).
 */
INLINE uint32_t times_i(uint32_t v)
{
    return (v << 16 | v >> 16) ^ 1U << 15;
}

/* Small terms first, from zero. */
INLINE void multiply_split(real part[4], fragment a[2][RUN], int i, const fragment v[2], bool is_imaginary)
{
    UNROLL
    for (int term = 0; term < 6; term++) {
        const uint32_t *upper = &a[term % 2][i].words[term / 2 == 0 ? 2 : 0];
        const uint32_t *lower = &a[term % 2][i + 1].words[term / 2 == 0 ? 2 : 0];
        const uint32_t *b = &v[term % 2].words[term / 2 == 1 ? 2 : 0];
        const uint32_t rows[] = {upper[0], lower[0], upper[1], lower[1]};
        const uint32_t column[] = {is_imaginary ? times_i(b[0]) : b[0], is_imaginary ? times_i(b[1]) : b[1]};
        multiply_halves(part, rows, column);
    }
}

INLINE void multiply_lines(line_sums sums, pack lines[2][RUN], const pack *all_v)
{
    real largest = power_of_two(2 * HALF_EXPONENT + 1 - EXPONENT_BIAS);
    UNROLL
    for (int at = 0; at < 2 * RUN * PACK; at++) {
        const scalar x = lines[at / PACK / RUN][at / PACK % RUN].at[at % PACK];
        largest = larger(larger(largest, absolute(real_part(x))),
                         IS_COMPLEX ? absolute(imaginary_part(x)) : largest);
    }
    const int exponent = exponent_in_warp(largest);
    const real undo = power_of_two(exponent - 2 * HALF_EXPONENT);
    fragment a[2][RUN];
    UNROLL
    for (int at = 0; at < 2 * RUN; at++)
        a[at / RUN][at % RUN] = split_pack(power_of_two(HALF_EXPONENT - exponent), lines[at / RUN][at % RUN]);

    UNROLL
    for (int at = 0; at < WIDTH / 8 * RUN; at += 2) {
        const int j = at / RUN;
        const fragment v[] = {((const fragment *)all_v)[place_in_v(j)],
                              ((const fragment *)all_v)[place_in_v(j) ^ 4]};
        real parts[2][4] = {};
        multiply_split(parts[0], a, at % RUN, v, false);
        if (IS_COMPLEX)
            multiply_split(parts[1], a, at % RUN, v, true);
        scalar *to = sums[at % RUN / 2][j];
        UNROLL
        for (int e = 0; e < 4; e++)
            to[e] = make_scalar(fused(undo, parts[0][e], real_part(to[e])),
                                fused(undo, parts[1][e], imaginary_part(to[e])));
    }
}
#endif

INLINE void multiply_chunk(line_sums sums, const chunk_memory *memory, bool is_turned)
{
    pack lines[2][RUN];
    read_lines(lines[0], memory, is_turned, 0);
    read_lines(lines[1], memory, is_turned, 1);
    multiply_lines(sums, lines, memory->v);
}

/* `to` has the first square of the strip. */
INLINE void store_sums(square_share *to, line_sums sums)
{
    const int line = first_line_of_lane();
    to += line / WARP * (WIDTH / SHARE * WARP) + lane_index() % 4 * WARP + line % WARP;
    UNROLL
    for (int j = 0; j < WIDTH / 8; j += 2) {
        UNROLL
        for (int i = 0; i < RUN; i++) {
            const scalar *left = &sums[i / 2][j][(ptrdiff_t)(i % 2 * 2)];
            const scalar *right = &sums[i / 2][j + 1][(ptrdiff_t)(i % 2 * 2)];
            const square_share four = {{left[0], left[1], right[0], right[1]}};
            to[2 * j * WARP + i] = four;
        }
    }
}

INLINE source source_of(const orthon_view *view, int index, int lines, int terms, int turned_chunks)
{
    const source s = {matrix_at(view, index), view->column_stride, 0, lines, terms, turned_chunks};
    return s;
}

/* What the strip multiplies, and its first column of squares in the product. */
INLINE source source_of_strip(const band_step *step, const source *v, int index, int number, int *column)
{
    const int of_m = DIVIDE_UP(step->lines, STRIP_LINES);
    source s = *v;
    *column = DIVIDE_UP(step->lines, WARP) + step->earlier / WARP;
    if (number < of_m) {
        const int turned = step->how == STORED_LOWER ? number * (STRIP_LINES / CHUNK) : INT32_MAX;
        s = source_of(&step->stored, index, step->lines, step->terms, step->how == STORED ? 0 : turned);
        s.first_line = number * STRIP_LINES;
        *column = s.first_line / WARP;
    } else if ((number - of_m) * STRIP_LINES < step->earlier) {
        s = source_of(&step->own, index, step->earlier, step->terms, INT32_MAX);
        s.first_line = (number - of_m) * STRIP_LINES;
        *column += (s.first_line - step->earlier) / WARP;
    }
    return s;
}

INLINE void multiply_strip(const band_step *step)
{
    const int strips = product_strips(step->lines, step->earlier);
    const int part = (int)block_index() / strips;
    const int group = part % step->groups;
    const int index = part / step->groups;
    const source v = source_of(&step->panel.vectors, index, WIDTH, step->terms, 0);
    int column = 0;
    const source m = source_of_strip(step, &v, index, (int)block_index() % strips, &column);
    const int chunks = DIVIDE_UP(step->terms, CHUNK);
    const int begin = group * chunks / step->groups;
    const int count = (group + 1) * chunks / step->groups - begin;
    const int lead = step->how == STORED_LOWER ? m.first_line / CHUNK % chunks : 0;
    const bool has_lines = m.first_line + warp_index() * 8 * RUN < ROUND_UP(m.lines, WARP);
    chunk_memory *ring = (chunk_memory *)pinned_shared(shared_memory());

    line_sums sums;
    UNROLL
    for (int at = 0; at < RUN / 2 * WIDTH / 2; at++)
        sums[at / (WIDTH / 2)][at / 4 % (WIDTH / 8)][at % 4] = zero();
    int fetched = (begin + chunks - lead) % chunks;
    int used = fetched;
    UNROLL_BY(1)
    for (int turn = 1 - RING; turn < count; turn++) {
        finish_older_copies();
        if (turn >= 0)
            prepare_chunk(&ring[turn % RING]);
        block_barrier();
        if (turn + RING - 1 < count)
            fetch_chunk(&ring[(turn + RING - 1) % RING], &m, &v, fetched);
        close_copies();
        fetched = fetched + 1 < chunks ? fetched + 1 : 0;
        if (turn < 0 || !has_lines)
            continue;
        multiply_chunk(sums, &ring[turn % RING], used < m.turned_chunks);
        used = used + 1 < chunks ? used + 1 : 0;
    }
    const int64_t first = (int64_t)part * product_columns(step->lines, step->earlier, WIDTH) + column;
    if (has_lines)
        store_sums((square_share *)step->parts + first * WIDTH / SHARE * WARP, sums);
}

KERNEL(product_kernel, multiply_strip, band_step, THREADS, THREADS > 4 * WARP ? 2 : 3);

orthon_status CLASSED(band_product)(const queue *q, const band_step *step)
{
    const int64_t blocks = step->stored.batch * step->groups * product_strips(step->lines, step->earlier);
    return gpu_launch(q, &product_kernel,
                      independent_blocks(blocks, THREADS / WARP, RING * sizeof(chunk_memory)), step);
}

/* Steps of Householder bidiagonalization (one_sided.h) with the whole matrix in registers.
 *
 * A thread has a tile of R rows and C columns. The threads that have the same rows are a group: some lanes of
 * a warp, or a span of warps. Rows are dealt round to the groups of a team of blocks, and columns to the
 * threads of a group. Each half of a step is one pass over the tile, which applies the last reflector and
 * multiplies by the next. Products along rows stay within a group. Those along columns go through the team
 * (row_sum.h).
 *
 * Registers cannot be indexed at run time, so the tile slides up or left whenever its first row or column is
 * finished in all threads. Until then those take part, with zeros in the vectors. */
#define ALONE_CLASSES 3
#define ALONE_SHAPE_0 BY_ELEMENT(TILE(8, 4, 8, 20), TILE(8, 4, 8, 12), TILE(4, 4, 8, 12))
#define ALONE_SHAPE_1 BY_ELEMENT(TILE(8, 8, 8, 16), TILE(8, 4, 16, 12), TILE(4, 4, 16, 12))
#define ALONE_SHAPE_2 BY_ELEMENT(TILE(16, 8, 16, 8), TILE(8, 8, 16, 8), TILE(8, 4, 16, 8))

#include "gpu/stages/row_sum.h"
#include "gpu/stages/tiling.h"

enum {
    MAX_TEAMS = IS_ALONE ? C * LANES / R : RESIDENT_WARPS /* of LANES, in a block */
};

/* What the lanes of a group within a warp know of its rows. */
typedef struct {
    pack us[SUMS / PACK], ws[SUMS / PACK];
    pack firsts[SUMS / PACK];                /* in the pivot column; with the first warp of a span */
    row_news parts[IS_ALONE ? 1 : SUMS + 1]; /* the warp's y, and as `c` its part of ‖x‖² */
} team_memory;

/* The arrays of the row_sum follow it. */
typedef struct {
    team_memory teams[MAX_TEAMS];
    alignas(PACK_BYTES) tally tallies[2];
} block_memory;

typedef struct {
    resident_job job;
    relay by;
    int pitch; /* packs */
} arguments;

/* A thread's place. */
typedef struct {
    team t; /* its part of a group within the warp, and its matrix */
    team_memory *own, *of_span;
    row_sum sum;
    int span, in_span;
    int width, column; /* the threads of its group, and which it is */
    int groups, group; /* likewise in the team of blocks */
    int in_block;      /* the group's number there */
    int line;          /* the row of the tile whose reflection it works out */
} seat;

INLINE seat take_seat(const arguments *p)
{
    const resident_shape *shape = &p->job.shape;
    const int blocks = IS_ALONE ? 1 : shape->blocks;
    const int number = (int)((unsigned)thread_index() / LANES);
    const team t = {LANES, pinned(thread_index() & (LANES - 1)), number, (int)block_index() / blocks, true};
    block_memory *memory = (block_memory *)pinned_shared(shared_memory());
    seat s;
    s.t = t;
    s.span = IS_ALONE ? 1 : shape->span;
    s.in_span = number % s.span;
    s.own = (team_memory *)pinned_shared(&memory->teams[number]);
    s.of_span = s.own - s.in_span;
    s.width = s.span * LANES;
    s.column = s.in_span * LANES + t.lane;
    s.in_block = number / s.span;
    s.line = (int)((unsigned)t.lane / (LANES / SUMS));

    const int block_groups = block_threads() / s.width;
    s.sum.kind = shape->kind;
    s.sum.blocks = blocks;
    s.sum.rank = (int)block_index() % blocks;
    s.sum.by = p->by;
    s.sum.count = IS_ALONE ? MAX_TEAMS : block_groups;
    s.sum.pitch = IS_ALONE ? C * LANES / PACK : p->pitch;
    s.sum.result = (row_news *)(memory + 1);
    s.sum.rows = (pack *)s.sum.result + (ptrdiff_t)2 * s.sum.pitch;
    s.sum.inboxes = s.sum.rows + (ptrdiff_t)((s.sum.count + 1) * s.sum.pitch);
    s.sum.tallies = memory->tallies;
    s.sum.mail = shape->kind == IN_GRID ? (pack *)p->job.mail + t.index * p->by.mail_packs : nullptr;
    s.groups = blocks * block_groups;
    s.group = pinned(s.sum.rank * block_groups + s.in_block);
    return s;
}

/* A thread's share of the matrix and of the vectors. */
typedef struct {
    scalar a[R][C];
    scalar x[C], w[C]; /* of the pivot row, and of the columns' pending reflection */
    scalar alpha;      /* of the pivot row */
    scalar u;          /* of the pivot column, in its line */
    int top, left;     /* the rows and columns that have slid out */
} share;

INLINE void clear_memory(const seat *s)
{
    pack *memory = (pack *)shared_memory();
    for (pack *at = memory + thread_index(); at < s->sum.inboxes; at += block_threads())
        *at = zero_pack();
    block_barrier();
    if (!IS_ALONE && s->sum.kind == IN_CLUSTER)
        open_cluster_mail(s->sum.tallies);
}

INLINE int row_of(const seat *s, const share *h, int i)
{
    return h->top + i * s->groups + s->group;
}

INLINE int column_of(const seat *s, const share *h, int c)
{
    return h->left + c * s->width + s->column;
}

INLINE void load_share(const seat *s, const orthon_view *matrix, share *h)
{
    const int last = (int)matrix->rows - 1;
    const scalar *a = matrix_at(matrix, s->t.index);
    h->top = h->left = 0;
    h->alpha = h->u = zero();
    UNROLL
    for (int c = 0; c < C; c++) {
        const int column = column_of(s, h, c);
        h->x[c] = h->w[c] = zero();
        UNROLL
        for (int i = 0; i < R; i++) {
            const int row = row_of(s, h, i);
            const scalar entry = a[MIN(row, last) * (int)matrix->column_stride + MIN(column, last)];
            h->a[i][c] = choose(row <= last && column <= last, entry, zero());
        }
    }
}

INLINE void store_share(const seat *s, const orthon_view *matrix, const share *h, int steps)
{
    const int m = (int)matrix->rows;
    scalar *a = matrix_at(matrix, s->t.index);
    UNROLL
    for (int at = 0; at < R * C; at++) {
        const int row = row_of(s, h, at / C);
        const int column = column_of(s, h, at % C);
        if (row >= steps && row < m && column >= steps && column < m)
            a[row * (int)matrix->column_stride + column] = h->a[at / C][at % C];
    }
}

/* Reflects the columns, and multiplies the rows by x. Returns the lanes' part of y for the thread's line. */
INLINE scalar multiply_rows(const seat *s, share *h)
{
    scalar sums[SUMS];
    UNROLL
    for (int i = R; i < SUMS; i++)
        sums[i] = zero();
    UNROLL
    for (int first = 0; first < R; first += PACK) {
        const pack us = s->own->us[first / PACK];
        UNROLL
        for (int at = 0; at < PACK * C; at++) {
            const int i = first + at / C;
            const int c = at % C;
            h->a[i][c] = reflected(h->a[i][c], h->w[c], us.at[at / C]);
            sums[i] = c == 0 ? mul(conjugate(h->x[c]), h->a[i][c]) : add_inner(sums[i], h->x[c], h->a[i][c]);
        }
    }
    return sum_lines(s->t, sums, SUMS);
}

/* Returns the sums of `part` over the span. */
INLINE row_news sum_over_span(const seat *s, row_news part)
{
    s->own->parts[s->line] = part;
    block_barrier();
    row_news sum = s->of_span->parts[s->line];
    UNROLL
    for (int w = 1; w < RESIDENT_WARPS; w++) {
        const row_news none = {zero(), zero()};
        const row_news other = w < s->span ? s->of_span[w].parts[s->line] : none;
        sum.y = add(sum.y, other.y);
        sum.c = from_real(real_part(sum.c) + real_part(other.c));
    }
    return sum;
}

/* By the last group, as the first ones have the other results to store. */
INLINE void store_row_reflector(const seat *s, const reduction *r, const share *h, reflector by, real beta,
                                int j)
{
    if (s->column == 0)
        store_reflector(r, s->t.index, true, j, by, beta);
    if (r->p.vectors.rows == 0)
        return;
    scalar *vector = matrix_at(&r->p.vectors, s->t.index) + (ptrdiff_t)(j * (int)r->p.vectors.column_stride);
    UNROLL
    for (int c = 0; c < C; c++)
        if (column_of(s, h, c) < (int)r->matrix.rows)
            vector[column_of(s, h, c)] = scale(stored_scaling(by).apply, h->x[c]);
}

/* Clears row j - 1, as far as to leave the rows' w and the pivot column j. Before the first step, the
 * reflectors are I. */
INLINE void clear_row(const seat *s, const reduction *r, share *h, int j)
{
    real square = 0;
    UNROLL
    for (int c = 0; c < C; c++)
        square += abs2(h->x[c]);
    square = team_sum(s->t, square);
    row_news sums = {multiply_rows(s, h), from_real(square)};
    const bool has_pivot = column_of(s, h, 0) == j;
    if (has_pivot) {
        UNROLL
        for (int i = 0; i < R; i++)
            s->of_span->firsts[i / PACK].at[i % PACK] = h->a[i][0];
    }
    if (s->span > 1)
        sums = sum_over_span(s, sums);
    else
        warp_barrier();

    real beta = 0;
    const reflector by = pivot_reflector(h->alpha, real_part(sums.c), &beta);
    const row_news news = {sums.y, UNPACKED(s->of_span->firsts, s->line)};
    const row_update update = reflect_line(by, news);
    h->u = choose(row_of(s, h, s->line) > j, update.u, zero());
    if (s->t.lane % (LANES / SUMS) == 0) {
        UNPACKED(s->own->us, s->line) = h->u;
        UNPACKED(s->own->ws, s->line) = update.w;
    }
    h->x[0] = choose(has_pivot, by.head, h->x[0]);
    if (s->group == s->groups - 1 && j > 0)
        store_row_reflector(s, r, h, by, beta, j - 1);
    warp_barrier();
}

/* Reflects the rows, and leaves the group's part of the columns' y, and pivot row j, for the row_sum. */
INLINE void multiply_columns(const seat *s, share *h, int j)
{
    scalar sums[C];
    UNROLL
    for (int first = 0; first < R; first += PACK) {
        const pack us = s->own->us[first / PACK];
        const pack ws = s->own->ws[first / PACK];
        UNROLL
        for (int at = 0; at < PACK * C; at++) {
            const int i = first + at / C;
            const int c = at % C;
            const scalar u = us.at[at / C];
            h->a[i][c] = reflected(h->a[i][c], ws.at[at / C], h->x[c]);
            sums[c] = i == 0 ? mul(conjugate(u), h->a[i][c]) : add_inner(sums[c], u, h->a[i][c]);
        }
    }
    scalar *own = (scalar *)(s->sum.rows + (ptrdiff_t)(s->in_block * s->sum.pitch)) + s->column;
    scalar *pivot = (scalar *)(s->sum.rows + (ptrdiff_t)(s->sum.count * s->sum.pitch)) + s->column;
    UNROLL
    for (int c = 0; c < C; c++)
        own[(ptrdiff_t)c * s->width] = sums[c];
    if (row_of(s, h, 0) == j) {
        UNROLL
        for (int c = 0; c < C; c++)
            pivot[(ptrdiff_t)c * s->width] = h->a[0][c];
    }
}

/* Clears column j, as far as to leave the columns' w and the pivot row. The pivot's own y is ‖x‖². */
INLINE void clear_column(const seat *s, const reduction *r, share *h, int j)
{
    if (IS_ALONE)
        sum_within_block(&s->sum);
    else
        sum_over_blocks(s->sum, (unsigned)(j - row_of(s, h, 0) + s->in_block) < (unsigned)s->sum.count,
                        DIVIDE_UP(C, PACK), j);
    const row_news *pivot = s->sum.result + (j - h->left);
    real beta = 0;
    const reflector by = pivot_reflector(pivot->c, real_part(pivot->y), &beta);
    h->alpha = reflect_line(by, pivot[1]).u;
    UNROLL
    for (int c = 0; c < C; c++) {
        const row_update update = reflect_line(by, s->sum.result[c * s->width + s->column]);
        h->w[c] = update.w;
        h->x[c] = choose(c >= 2 || column_of(s, h, c) >= j + 2, update.u, zero());
    }

    const int row = row_of(s, h, s->line);
    const bool follows = s->in_span == 0 && s->t.lane % (LANES / SUMS) == 0;
    if (follows && row < (int)r->q.vectors.rows)
        matrix_at(&r->q.vectors, s->t.index)[row + j * (int)r->q.vectors.column_stride] =
            scale(stored_scaling(by).apply, choose(row == j, by.head, h->u));
    if (s->group == 0 && s->column == 0)
        store_reflector(r, s->t.index, false, j, by, beta);
}

INLINE void slide_left(const seat *s, share *h)
{
    UNROLL
    for (int c = 0; c < C; c++) {
        const int from = MIN(c + 1, C - 1);
        h->x[c] = c < C - 1 ? h->x[from] : zero();
        h->w[c] = c < C - 1 ? h->w[from] : zero();
        UNROLL
        for (int i = 0; i < R; i++)
            h->a[i][c] = c < C - 1 ? h->a[i][from] : zero();
    }
    h->left += s->width;
}

/* The finished row's u is zero, and goes round to the end. */
INLINE void slide_up(const seat *s, share *h)
{
    UNROLL
    for (int at = 0; at < R * C; at++)
        h->a[at / C][at % C] = at / C < R - 1 ? h->a[MIN(at / C + 1, R - 1)][at % C] : zero();
    if (s->t.lane % (LANES / SUMS) == 0)
        UNPACKED(s->own->us, (s->line + SUMS - 1) % SUMS) = h->u;
    warp_barrier();
    h->top += s->groups;
}

INLINE void bidiagonalize(const arguments *p)
{
    const reduction *r = &p->job.r;
    const seat s = take_seat(p);
    share h;
    load_share(&s, &r->matrix, &h);
    clear_memory(&s);

    const int steps = p->job.shape.steps;
    const bool finishes = steps == (int)r->matrix.rows - 1;
    UNROLL_BY(1)
    for (int j = 0; j <= steps;) {
        const int end = MIN(MIN(h.left + s.width, h.top + s.groups), steps + 1);
        UNROLL_BY(1)
        for (; j < end; j++) {
            clear_row(&s, r, &h, j);
            multiply_columns(&s, &h, j);
            if (j < steps || finishes)
                clear_column(&s, r, &h, j);
        }
        if (j == h.left + s.width && j <= steps)
            slide_left(&s, &h);
        if (j == h.top + s.groups && j <= steps)
            slide_up(&s, &h);
    }
    if (!finishes)
        store_share(&s, &r->matrix, &h, steps);
}

KERNEL(resident_kernel, bidiagonalize, arguments, WARPS *WARP, 1);

static int window_packs(const resident_shape *shape)
{
    return C * shape->span * LANES / PACK;
}

/* For the widest matrix that the team can hold. */
static size_t shared_bytes(const resident_shape *shape)
{
    const relay by = relay_for((int64_t)window_packs(shape) * PACK_BYTES, shape->blocks);
    const int packs = IS_ALONE ? (MAX_TEAMS + 3) * window_packs(shape)
                               : (shape->warps / shape->span + 3) * MAX(window_packs(shape), by.row_packs) +
                                     2 * by.inbox_packs;
    return sizeof(block_memory) + (size_t)packs * PACK_BYTES;
}

static orthon_status launch(const queue *q, const resident_job *job)
{
    const resident_shape *s = &job->shape;
    const relay by = relay_for(job->r.matrix.rows * (int64_t)sizeof(scalar), s->blocks);
    const arguments p = {*job, by, MAX(window_packs(s), by.row_packs)};
    return gpu_launch(q, &resident_kernel, resident_launch_shape(job, shared_bytes(s)), &p);
}

const resident_class CLASSED(resident_bidiagonal) = {
    R, C, LANES, REGISTERS, IS_ALONE, HAS_CLUSTER_CODE, shared_bytes, launch};

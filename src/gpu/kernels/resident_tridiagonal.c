/* Steps of Householder tridiagonalization (two_sided.h) with the whole matrix in registers.
 *
 * A team of blocks shares out the rows, and a thread has a tile of R rows and C columns. The threads that
 * have the same rows are a group: some lanes of a warp, or a span of warps. They deal the columns round, so
 * that each group has all of x, u and w, and works them out for itself. One pass over the tile applies the
 * last update and multiplies by the next x. Then the groups exchange y and c.
 *
 * Registers cannot be indexed at run time, so the tile slides left whenever its first column is finished in
 * all threads. Finished rows and columns take part to the end, with zeros in the vectors. The caller hands
 * the matrix on to a smaller team before that wastes much. */

/* Small tiles make for short steps, and large ones for many matrices at once. */
#define ALONE_CLASSES 4
#define ALONE_SHAPE_0 BY_ELEMENT(TILE(8, 4, 8, 16), TILE(8, 4, 8, 12), TILE(4, 4, 8, 8))
#define ALONE_SHAPE_1 BY_ELEMENT(TILE(4, 4, 16, 16), TILE(4, 4, 16, 16), TILE(2, 2, 16, 16))
#define ALONE_SHAPE_2 BY_ELEMENT(TILE(16, 4, 16, 16), TILE(16, 4, 16, 8), TILE(4, 4, 16, 8))
#define ALONE_SHAPE_3 BY_ELEMENT(TILE(16, 8, 16, 8), TILE(16, 4, 32, 8), TILE(8, 4, 16, 8))

#include "gpu/stages/exchange.h"
#include "gpu/stages/tiling.h"
#include "gpu/stages/two_sided.h"

enum {
    NEWS_WORDS = sizeof(row_news) / sizeof(uint64_t),
    MAX_ROWS = IS_ALONE ? C * LANES : RESIDENT_WARPS * R, /* of a block */
    PART_PITCH = MAX_ROWS / 2                             /* a block with spans has no more rows */
};

/* The two boxes of mail follow it. What is written in one step and read in the next is there twice. Slots for
 * warps that a span does not have hold zeros. */
typedef struct {
    row_update rows[MAX_ROWS];
    row_news parts[2][IS_ALONE ? 1 : RESIDENT_WARPS * PART_PITCH]; /* y from each warp of a span; c with the
                                                                      first */
    scalar alphas[2];
    alignas(PACK_BYTES) real squares[RESIDENT_WARPS], dots[RESIDENT_WARPS];
    tally tallies[2];
} block_memory;

typedef struct {
    resident_job job;
    int box_length;
} arguments;

/* A thread's place. */
typedef struct {
    team t; /* its part of a group within the warp, and its matrix */
    block_memory *memory;
    int rank;                            /* of the block in its team */
    int block_rows;                      /* in each block */
    int span, in_span;                   /* the warps of its group, and which it is in */
    int width, column;                   /* the threads of its group, and which it is */
    int in_block;                        /* the group's first row, counted in the block */
    int first_row;                       /* and in the matrix */
    int mail_row, first_rank, rank_step; /* which of the block's rows it sends, and to whom */
} seat;

INLINE seat take_seat(const resident_shape *shape)
{
    const int blocks = IS_ALONE ? 1 : shape->blocks;
    const int number = (int)((unsigned)thread_index() / LANES);
    const team t = {LANES, pinned(thread_index() & (LANES - 1)), number, (int)block_index() / blocks, true};
    seat s;
    s.t = t;
    s.memory = (block_memory *)pinned_shared(shared_memory());
    s.rank = (int)block_index() % blocks;
    s.span = IS_ALONE ? 1 : shape->span;
    s.in_span = number % s.span;
    s.width = s.span * LANES;
    s.column = s.in_span * LANES + t.lane;
    s.block_rows = block_threads() / s.width * R;
    s.in_block = pinned(number / s.span * R);
    s.first_row = s.rank * s.block_rows + s.in_block;
    s.mail_row = thread_index() % s.block_rows;
    s.rank_step = shape->kind == IN_GRID ? 1 : block_threads() / s.block_rows;
    s.first_rank = thread_index() / s.block_rows;
    return s;
}

/* A thread's share of the matrix and of the vectors. The first lanes of a group also follow a row each, for
 * the update's other factor and for the results. */
typedef struct {
    scalar a[R][C];
    scalar x[C];
    row_update columns[C];
    int first_column;
    int row;
    scalar row_x;
    scalar *row_of_vectors; /* where its entry of the next reflector goes */
    int last_stored_step;
    band_entry entry;
    reflector own; /* of the step before its row, with enough of the head to scale it */
} share;

INLINE row_news *box_for(const seat *s, const arguments *p, int step)
{
    return (row_news *)(s->memory + 1) + (ptrdiff_t)((step & 1) * p->box_length);
}

/* The sum of what the warps of a span have left. The other slots hold zeros. */
INLINE real span_total(const real slots[RESIDENT_WARPS])
{
    return ((slots[0] + slots[1]) + (slots[2] + slots[3])) + ((slots[4] + slots[5]) + (slots[6] + slots[7]));
}

INLINE void leave_for_span(const seat *s, real slots[RESIDENT_WARPS], real x)
{
    if (s->in_block == 0 && s->t.lane == 0)
        slots[s->in_span] = x;
}

INLINE void clear_memory(const seat *s, const arguments *p)
{
    const int bytes = (int)sizeof(block_memory) + 2 * p->box_length * (int)sizeof(row_news);
    const word_pair zeros = {{0, 0}};
    for (int i = thread_index(); i < bytes / PACK_BYTES; i += block_threads())
        ((word_pair *)s->memory)[i] = zeros;
    block_barrier();
    if (thread_index() == 0)
        s->memory->alphas[0] = matrix_at(&p->job.r.matrix, s->t.index)[1];
    if (!IS_ALONE && p->job.shape.kind == IN_CLUSTER)
        open_cluster_mail(s->memory->tallies);
}

/* A row of the tile is read and written as a column of the matrix, which is contiguous. */
INLINE scalar *entry_for(const seat *s, const orthon_view *matrix, int row, int column)
{
    return matrix_at(matrix, s->t.index) + (row * (int)matrix->column_stride + column);
}

/* Rows and columns past the end read the last, and are then zero. */
INLINE scalar load_entry(const seat *s, const orthon_view *matrix, int row, int column)
{
    const int last = (int)matrix->rows - 1;
    const scalar entry = *entry_for(s, matrix, MIN(row, last), MIN(column, last));
    return choose(row <= last && column <= last, entry, zero());
}

INLINE void load_share(const seat *s, const reduction *r, share *h)
{
    const row_update none = {zero(), zero()};
    UNROLL
    for (int c = 0; c < C; c++) {
        const int column = c * s->width + s->column;
        h->x[c] = choose(column >= 2, load_entry(s, &r->matrix, 0, column), zero());
        h->columns[c] = none;
        UNROLL
        for (int i = 0; i < R; i++)
            h->a[i][c] = conjugate(load_entry(s, &r->matrix, s->first_row + i, column));
    }
    h->first_column = s->column;
    h->row = s->first_row + MIN(s->t.lane, R - 1);
    h->row_x = choose(h->row >= 2, load_entry(s, &r->matrix, 0, h->row), zero());
    const bool keeps = s->column < R && h->row < r->q.vectors.rows;
    h->row_of_vectors = keeps ? matrix_at(&r->q.vectors, s->t.index) + h->row : matrix_at(&r->matrix, 0);
    h->last_stored_step = pinned(keeps ? h->row - 1 : -1);
    h->entry.above = 0;
    h->entry.diagonal = real_part(h->a[0][0]);
    h->own.head = h->own.gamma = zero();
}

INLINE void store_share(const seat *s, const resident_job *job, const share *h)
{
    const orthon_view *matrix = &job->r.matrix;
    const int steps = job->shape.steps;
    const int m = (int)matrix->rows;
    if (s->column == 0 && h->row == 0)
        band_of(&job->r.band, s->t.index)->diagonal = h->entry.diagonal;
    if (s->column < R && h->row > 0 && h->row <= steps)
        store_step(&job->r, s->t.index, h->row - 1, h->entry, h->own);
    if (steps == m - 1)
        return;
    UNROLL
    for (int i = 0; i < R; i++) {
        const int row = s->first_row + i;
        UNROLL
        for (int c = 0; c < C; c++) {
            const int column = h->first_column + c * s->width;
            if (row >= steps && row < m && column >= steps && column < m)
                *entry_for(s, matrix, row, column) = conjugate(h->a[i][c]);
        }
    }
}

/* Applies the pending update. Returns the lanes' part of y for row lane / (LANES / SUMS). */
INLINE scalar update_and_multiply(const seat *s, share *h)
{
    scalar sums[SUMS];
    UNROLL
    for (int i = R; i < SUMS; i++)
        sums[i] = zero();
    UNROLL
    for (int i = 0; i < R; i++) {
        const row_update row = s->memory->rows[s->t.number * R + i];
        UNROLL
        for (int c = 0; c < C; c++) {
            h->a[i][c] = updated(h->a[i][c], row, h->columns[c]);
            sums[i] = c == 0 ? mul(h->a[i][c], h->x[c]) : add_product(sums[i], h->a[i][c], h->x[c]);
        }
    }
    return sum_lines(s->t, sums, SUMS);
}

/* Leaves the thread's parts of y and c for the block. Returns the lanes' part of ‖x‖². */
INLINE real multiply(const seat *s, const arguments *p, share *h, int j)
{
    real square = 0;
    UNROLL
    for (int c = 0; c < C; c++)
        square += abs2(h->x[c]);
    square = team_sum(s->t, square);
    const scalar y = update_and_multiply(s, h);

    row_news *parts = (IS_ALONE ? box_for(s, p, j) : s->memory->parts[j & 1]) + s->in_block;
    const int line = (int)((unsigned)s->t.lane / (LANES / SUMS));
    if ((s->t.lane & (LANES / SUMS - 1)) == 0 && (R == SUMS || line < R))
        parts[s->in_span * PART_PITCH + line].y = y;
    if (h->first_column == j + 1) {
        UNROLL
        for (int i = 0; i < R; i++)
            parts[i].c = h->a[i][0];
    }
    if (s->span > 1)
        leave_for_span(s, s->memory->squares, square);
    return square;
}

INLINE row_news *grid_box(const seat *s, const arguments *p, int step)
{
    return (row_news *)p->job.mail +
           (ptrdiff_t)((2 * (int)s->t.index + (step & 1)) * p->job.shape.blocks * s->block_rows);
}

/* Adds up the parts of the block's rows and sends them to the team. */
INLINE void send_news(const seat *s, const arguments *p, int step)
{
    if (s->first_rank >= s->rank_step)
        return;
    const row_news *parts = s->memory->parts[step & 1] + s->mail_row;
    row_news news = *parts;
    if (s->span > 1) {
        scalar ys[RESIDENT_WARPS];
        UNROLL
        for (int w = 0; w < RESIDENT_WARPS; w++)
            ys[w] = parts[(ptrdiff_t)w * PART_PITCH].y;
        news.y = add(add(add(ys[0], ys[1]), add(ys[2], ys[3])), add(add(ys[4], ys[5]), add(ys[6], ys[7])));
    }
    uint64_t words[NEWS_WORDS];
    memcpy(words, &news, sizeof news);

    const int row = s->rank * s->block_rows + s->mail_row;
    if (p->job.shape.kind == IN_GRID) {
        post_to_grid((uint64_t *)(grid_box(s, p, step) + row), words, NEWS_WORDS, step);
        return;
    }
    UNROLL_BY(1)
    for (int rank = s->first_rank; rank < p->job.shape.blocks; rank += s->rank_step)
        send_in_cluster((uint64_t *)(box_for(s, p, step) + row), words, NEWS_WORDS, rank, s->memory->tallies,
                        step);
}

INLINE void collect_news(const seat *s, const arguments *p, int step)
{
    const int bytes = p->job.shape.blocks * s->block_rows * (int)sizeof(row_news);
    if (p->job.shape.kind == IN_CLUSTER)
        collect_in_cluster(s->memory->tallies, bytes, step);
    else
        collect_from_grid((word_pair *)box_for(s, p, step), (const word_pair *)grid_box(s, p, step),
                          (int)((unsigned)bytes / PACK_BYTES), MIN(C * NEWS_WORDS / 2, MAIL_DEPTH), step);
}

INLINE void follow_row(const seat *s, const arguments *p, share *h, const two_sided *step, row_news news,
                       int j)
{
    const int place = h->row - (j + 1);
    const row_update update = update_for(step, news, h->row_x, place);
    if (R == LANES || s->t.lane < R)
        s->memory->rows[s->t.number * R + s->t.lane] = update;
    const scalar next = next_column_entry(step, news, update);
    h->row_x = choose(place >= 2, next, zero());
    if (j <= h->last_stored_step)
        h->row_of_vectors[(ptrdiff_t)(j * (int)p->job.r.q.vectors.column_stride)] =
            scale(stored_scaling(step->h).apply, update.u);
    h->entry.above = choose_real(place == 0, step->beta, h->entry.above);
    h->entry.diagonal = choose_real(place == 0, real_part(next), h->entry.diagonal);
    h->own.head = from_real(choose_real(place == 0, real_part(step->h.head), real_part(h->own.head)));
    h->own.gamma = choose(place == 0, step->h.gamma, h->own.gamma);
}

/* From the exchange of step j to the update that it leaves pending, and the next x. */
INLINE void form_update(const seat *s, const arguments *p, share *h, real square, int j)
{
    block_barrier();
    if (!IS_ALONE)
        send_news(s, p, j);
    two_sided step =
        start_two_sided(s->memory->alphas[j & 1], s->span > 1 ? span_total(s->memory->squares) : square);
    if (!IS_ALONE)
        collect_news(s, p, j);

    const row_news *box = box_for(s, p, j);
    row_news news[C];
    real x_y = 0;
    UNROLL
    for (int c = 0; c < C; c++) {
        news[c] = box[h->first_column + c * s->width];
        x_y += real_part(mul(conjugate(h->x[c]), news[c].y));
    }
    const row_news first = box[j + 1];
    const row_news own = box[h->row];
    x_y = team_sum(s->t, x_y);
    if (s->span > 1) {
        leave_for_span(s, s->memory->dots, x_y);
        block_barrier();
        x_y = span_total(s->memory->dots);
    }
    finish_two_sided(&step, x_y, first);

    follow_row(s, p, h, &step, own, j);
    UNROLL
    for (int c = 0; c < C; c++) {
        const int place = c < 2 ? h->first_column + c * s->width - (j + 1) : 2;
        h->columns[c] = update_for(&step, news[c], h->x[c], place);
        const scalar next = next_column_entry(&step, news[c], h->columns[c]);
        if (place == 1 && s->in_block == 0)
            s->memory->alphas[~j & 1] = next;
        h->x[c] = choose(place >= 2, next, zero());
    }
    warp_barrier();
}

INLINE void slide(const seat *s, share *h)
{
    const row_update none = {zero(), zero()};
    UNROLL
    for (int c = 0; c < C; c++) {
        const int from = MIN(c + 1, C - 1);
        h->columns[c] = c < C - 1 ? h->columns[from] : none;
        h->x[c] = c < C - 1 ? h->x[from] : zero();
        UNROLL
        for (int i = 0; i < R; i++)
            h->a[i][c] = c < C - 1 ? h->a[i][from] : zero();
    }
    h->first_column += s->width;
}

INLINE void reduce(const arguments *p)
{
    const seat s = take_seat(&p->job.shape);
    share h;
    load_share(&s, &p->job.r, &h);
    clear_memory(&s, p);

    /* Step j needs column j + 1 in the tile's first column. */
    int j = 0;
    UNROLL_BY(1)
    for (int end = s.width - 1;; end += s.width) {
        UNROLL_BY(1)
        for (; j < MIN(end, p->job.shape.steps); j++)
            form_update(&s, p, &h, multiply(&s, p, &h, j), j);
        if (j == p->job.shape.steps)
            break;
        slide(&s, &h);
    }
    update_and_multiply(&s, &h);
    store_share(&s, &p->job, &h);
}

KERNEL(resident_kernel, reduce, arguments, WARPS *WARP, 1);

/* A box has all rows, and all columns that the tiles slide over. */
static int box_length(const resident_shape *shape)
{
    const int width = shape->span * LANES;
    return MAX((C + shape->steps / width) * width, shape->blocks * (shape->warps * WARP / width) * R);
}

static size_t shared_bytes(const resident_shape *shape)
{
    return sizeof(block_memory) + 2 * (size_t)box_length(shape) * sizeof(row_news);
}

static orthon_status launch(const queue *q, const resident_job *job)
{
    const resident_shape *s = &job->shape;
    const arguments p = {*job, box_length(s)};
    return gpu_launch(q, &resident_kernel, resident_launch_shape(job, shared_bytes(s)), &p);
}

const resident_class CLASSED(resident) = {
    R, C, LANES, REGISTERS, IS_ALONE, HAS_CLUSTER_CODE, shared_bytes, launch};

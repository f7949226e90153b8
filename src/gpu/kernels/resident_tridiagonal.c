/* Steps of Householder tridiagonalization (two_sided.h) with the whole matrix in registers.
 *
 * A team of blocks shares out the rows, and a thread has a tile of R rows and C columns. The `span` warps that
 * have the same rows deal the columns round, so that each such group has all of x, u and w, and works them out
 * for itself. One pass over the tile applies the last update and multiplies by the next x. Then the groups
 * exchange y and c.
 *
 * Registers cannot be indexed at run time, so the tile slides left whenever its first column is finished in
 * all threads. Finished rows and columns take part to the end, with zeros in the vectors. The caller hands
 * the matrix on to a smaller team before that wastes much. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/two_sided.h"

/* The classes: rows, columns, and the warps for which a multiprocessor then has registers. */
#define TILE(rows, columns, warps) ((rows)*1000 + (columns)*100 + (warps))
#define CLASS_OF(a, b, c, d, e, f) \
    (SIZE_CLASS == 0 ? (a) : SIZE_CLASS == 1 ? (b) : SIZE_CLASS == 2 ? (c) : SIZE_CLASS == 3 ? (d) : SIZE_CLASS == 4 ? (e) : (f))
enum {
    SHAPE = sizeof(scalar) == 4
                ? CLASS_OF(TILE(8, 2, 24), TILE(32, 2, 12), TILE(16, 4, 16), TILE(4, 8, 16), TILE(8, 8, 12), TILE(16, 8, 8))
            : sizeof(scalar) == 8
                ? CLASS_OF(TILE(8, 2, 16), TILE(4, 4, 16), TILE(16, 4, 8), TILE(4, 8, 8), TILE(8, 8, 8), TILE(12, 6, 8))
                : CLASS_OF(TILE(4, 1, 16), TILE(4, 2, 16), TILE(8, 2, 12), TILE(2, 4, 12), TILE(4, 4, 8), TILE(8, 4, 8)),
    R = SHAPE / 1000,
    C = SHAPE / 100 % 10,
    WARPS = SHAPE % 100,
    SUMS = R == 12 ? 16 : R, /* a power of two */
    NEWS_WORDS = sizeof(row_news) / sizeof(uint64_t)
};

/* The two boxes of mail follow it. What is written in one step and read in the next is there twice. */
typedef struct {
    row_update rows[RESIDENT_WARPS][R];
    row_news parts[2][RESIDENT_WARPS * R]; /* y from each warp of a span, and c with the first */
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
    const resident_shape *shape;
    block_memory *memory;
    int64_t index;
    int rank;            /* of the block in its team */
    int block_rows;      /* in each block */
    int group, in_span;  /* of the warp */
    int width, column;   /* threads in a group, and this one's number */
    int first_row;       /* of the group */
    int mail_row, first_rank, rank_step; /* which of the block's rows it sends, and to whom */
} seat;

INLINE seat take_seat(const resident_shape *shape)
{
    seat s;
    s.shape = shape;
    s.memory = (block_memory *)shared_memory();
    s.index = (int)block_index() / shape->blocks;
    s.rank = (int)block_index() % shape->blocks;
    s.block_rows = shape->warps / shape->span * R;
    s.group = warp_index() / shape->span;
    s.in_span = warp_index() % shape->span;
    s.width = shape->span * WARP;
    s.column = s.in_span * WARP + lane_index();
    s.first_row = s.rank * s.block_rows + s.group * R;
    s.mail_row = thread_index() % s.block_rows;
    s.rank_step = block_threads() / s.block_rows;
    s.first_rank = thread_index() / s.block_rows;
    s.first_rank = s.first_rank < s.rank_step ? s.first_rank : shape->blocks;
    return s;
}

INLINE row_news *box_for(const arguments *p, int step)
{
    return (row_news *)(shared_memory() + sizeof(block_memory)) + (step & 1) * p->box_length;
}

/* The sum of what the warps of a span have left. The other slots hold zeros. */
INLINE real span_total(const real slots[RESIDENT_WARPS])
{
    return ((slots[0] + slots[1]) + (slots[2] + slots[3])) + ((slots[4] + slots[5]) + (slots[6] + slots[7]));
}

INLINE void leave_for_span(const seat *s, real slots[RESIDENT_WARPS], real x)
{
    if (s->group == 0 && lane_index() == 0)
        slots[s->in_span] = x;
}

INLINE void clear_memory(const seat *s, const arguments *p)
{
    const row_news no_news = {zero(), zero()};
    const row_update no_update = {zero(), zero()};
    for (int i = thread_index(); i < 2 * p->box_length; i += block_threads())
        box_for(p, 0)[i] = no_news;
    if (lane_index() < R)
        s->memory->rows[warp_index()][lane_index()] = no_update;
    if (thread_index() < RESIDENT_WARPS)
        s->memory->squares[thread_index()] = s->memory->dots[thread_index()] = 0;
    if (s->shape->kind == IN_CLUSTER)
        open_cluster_mail(s->memory->tallies);
    else
        block_barrier();
}

/* Applies the pending update. Returns the warp's part of y for row lane / (WARP / SUMS). */
INLINE scalar update_and_multiply(scalar a[R][C], const row_update *rows, const row_update columns[C],
                                  const scalar x[C])
{
    scalar sums[SUMS];
    UNROLL
    for (int r = R; r < SUMS; r++)
        sums[r] = zero();
    UNROLL
    for (int r = 0; r < R; r++) {
        const row_update row = rows[r];
        UNROLL
        for (int c = 0; c < C; c++) {
            a[r][c] = updated(a[r][c], row, columns[c]);
            sums[r] = c == 0 ? mul(a[r][c], x[c]) : add_product(sums[r], a[r][c], x[c]);
        }
    }
    return sum_lines(sums, SUMS);
}

/* Adds up the parts of the block's rows and sends them to the team. */
INLINE void send_news(const seat *s, const arguments *p, int step)
{
    const resident_shape *shape = s->shape;
    if (s->first_rank >= (shape->kind == IN_GRID ? 1 : shape->blocks))
        return;
    const row_news *parts = s->memory->parts[step & 1] + s->mail_row;
    row_news news = *parts;
    UNROLL
    for (int w = 1; w < RESIDENT_WARPS; w++)
        news.y = add(news.y, w < shape->span ? parts[(ptrdiff_t)(w * s->block_rows)].y : zero());
    uint64_t words[NEWS_WORDS];
    memcpy(words, &news, sizeof news);

    const int row = s->rank * s->block_rows + s->mail_row;
    if (shape->kind == IN_GRID) {
        const int64_t box = (2 * s->index + (step & 1)) * shape->blocks * s->block_rows;
        post_to_grid((uint64_t *)((row_news *)p->job.mail + box + row), words, NEWS_WORDS, step);
        return;
    }
    UNROLL_BY(1)
    for (int rank = s->first_rank; rank < shape->blocks; rank += s->rank_step)
        send_in_cluster((uint64_t *)(box_for(p, step) + row), words, NEWS_WORDS, rank, s->memory->tallies, step);
}

INLINE void collect_news(const seat *s, const arguments *p, int step)
{
    const int rows = s->shape->blocks * s->block_rows;
    const int bytes = rows * (int)sizeof(row_news);
    if (s->shape->kind == IN_CLUSTER) {
        collect_in_cluster(s->memory->tallies, bytes, step);
        return;
    }
    const row_news *box = (row_news *)p->job.mail + (2 * s->index + (step & 1)) * rows;
    collect_from_grid((word_pair *)box_for(p, step), (const word_pair *)box, bytes / PACK_BYTES,
                      MIN(C * NEWS_WORDS / 2, MAIL_DEPTH), step);
}

INLINE void slide(scalar a[R][C], row_update columns[C], scalar x[C])
{
    const row_update none = {zero(), zero()};
    UNROLL
    for (int c = 0; c < C; c++) {
        const int from = MIN(c + 1, C - 1);
        columns[c] = c < C - 1 ? columns[from] : none;
        x[c] = c < C - 1 ? x[from] : zero();
        UNROLL
        for (int r = 0; r < R; r++)
            a[r][c] = c < C - 1 ? a[r][from] : zero();
    }
}

/* A row of the tile is read and written as a column of the matrix, which is contiguous. */
INLINE scalar *entry_for(const seat *s, const orthon_view *matrix, int r, int column)
{
    return matrix_at(matrix, s->index) + (s->first_row + r) * matrix->column_stride + column;
}

INLINE scalar first_x(const seat *s, const orthon_view *matrix, int row)
{
    return row >= 2 && row < matrix->rows ? matrix_at(matrix, s->index)[row] : zero();
}

INLINE void load_resident(const seat *s, const reduction *job, scalar a[R][C], scalar x[C])
{
    const int m = (int)job->matrix.rows;
    UNROLL
    for (int c = 0; c < C; c++) {
        const int column = c * s->width + s->column;
        x[c] = first_x(s, &job->matrix, column);
        UNROLL
        for (int r = 0; r < R; r++)
            a[r][c] = s->first_row + r < m && column < m ? conjugate(*entry_for(s, &job->matrix, r, column)) : zero();
    }
    if (thread_index() == 0)
        s->memory->alphas[0] = matrix_at(&job->matrix, s->index)[1];
    if (thread_index() == 0 && s->rank == 0)
        band_of(&job->band, s->index)->diagonal = real_part(a[0][0]);
}

INLINE void store_remainder(const seat *s, const orthon_view *matrix, scalar a[R][C], int first_column)
{
    const int m = (int)matrix->rows;
    UNROLL
    for (int c = 0; c < C; c++) {
        const int column = first_column + c * s->width;
        UNROLL
        for (int r = 0; r < R; r++)
            if (MIN(s->first_row + r, column) >= s->shape->steps && MAX(s->first_row + r, column) < m)
                *entry_for(s, matrix, r, column) = conjugate(a[r][c]);
    }
}

INLINE void reduce(const arguments *p)
{
    const resident_shape *shape = &p->job.shape;
    const seat s = take_seat(shape);
    scalar a[R][C];
    scalar x[C];
    row_update columns[C];
    load_resident(&s, &p->job.r, a, x);
    UNROLL
    for (int c = 0; c < C; c++)
        columns[c].u = columns[c].w = zero();
    clear_memory(&s, p);

    /* The first lanes also follow a row each, for the update's other factor and to store the reflectors. */
    const int row = s.first_row + MIN(lane_index(), R - 1);
    scalar row_x = first_x(&s, &p->job.r.matrix, row);
    row_update *rows = s.memory->rows[warp_index()];
    int first_column = s.column;

    UNROLL_BY(1)
    for (int j = 0;; j++) {
        const scalar y = update_and_multiply(a, rows, columns, x);
        real square = 0;
        UNROLL
        for (int c = 0; c < C; c++)
            square += abs2(x[c]);
        square = team_sum(whole_warp(), square);
        if (j == shape->steps)
            break;

        row_news *box = box_for(p, j);
        row_news *parts = (shape->kind == ONE_BLOCK ? box : s.memory->parts[j & 1]) + s.group * R;
        if (lane_index() % (WARP / SUMS) == 0 && lane_index() / (WARP / SUMS) < R)
            parts[s.in_span * s.block_rows + lane_index() / (WARP / SUMS)].y = y;
        if (first_column == j + 1) {
            UNROLL
            for (int r = 0; r < R; r++)
                parts[r].c = a[r][0];
        }
        if (shape->span > 1)
            leave_for_span(&s, s.memory->squares, square);
        block_barrier();

        if (shape->kind != ONE_BLOCK)
            send_news(&s, p, j);
        two_sided step = start_two_sided(s.memory->alphas[j & 1], shape->span > 1 ? span_total(s.memory->squares) : square);
        if (shape->kind != ONE_BLOCK)
            collect_news(&s, p, j);

        row_news news[C];
        real x_y = 0;
        UNROLL
        for (int c = 0; c < C; c++) {
            news[c] = box[first_column + c * s.width];
            x_y += real_part(mul(conjugate(x[c]), news[c].y));
        }
        const row_news first = box[j + 1];
        const row_news own = box[row];
        x_y = team_sum(whole_warp(), x_y);
        if (shape->span > 1) {
            leave_for_span(&s, s.memory->dots, x_y);
            block_barrier();
            x_y = span_total(s.memory->dots);
        }
        finish_two_sided(&step, x_y, first);

        const row_update own_update = update_for(&step, own, row_x, row - (j + 1));
        if (lane_index() < R)
            rows[lane_index()] = own_update;
        UNROLL
        for (int c = 0; c < C; c++) {
            const int place = c < 2 ? first_column + c * s.width - (j + 1) : 2;
            columns[c] = update_for(&step, news[c], x[c], place);
            const scalar next = next_column_entry(&step, news[c], columns[c]);
            if (place == 1 && s.group == 0)
                s.memory->alphas[~j & 1] = next;
            x[c] = choose(place >= 2, next, zero());
        }
        const scalar own_next = next_column_entry(&step, own, own_update);
        row_x = choose(row >= j + 3, own_next, zero());
        if (lane_index() < R && s.in_span == 0 && row > j && row < p->job.r.matrix.rows)
            store_step(&p->job.r, s.index, j, row, &step, own_update.u, own_next);
        warp_barrier();

        if (first_column - s.column + s.width == j + 2 && j + 1 < shape->steps) {
            slide(a, columns, x);
            first_column += s.width;
        }
    }
    store_remainder(&s, &p->job.r.matrix, a, first_column);
}

KERNEL(resident_kernel, reduce, arguments, WARPS *WARP, 1);

/* A box has all rows, and all columns that the tiles slide over. */
static int box_length(const resident_shape *shape)
{
    const int width = shape->span * WARP;
    return MAX((C + shape->steps / width) * width, shape->blocks * (shape->warps / shape->span) * R);
}

static size_t shared_bytes(const resident_shape *shape)
{
    return sizeof(block_memory) + 2 * (size_t)box_length(shape) * sizeof(row_news);
}

static orthon_status launch(const queue *q, const resident_job *job)
{
    const resident_shape *s = &job->shape;
    const arguments p = {*job, box_length(s)};
    const launch_shape shape = {job->r.matrix.batch * s->blocks, s->warps * WARP, shared_bytes(s),
                                s->kind == IN_CLUSTER ? s->blocks : 1, s->kind == IN_GRID};
    return gpu_launch(q, &resident_kernel, shape, &p);
}

const resident_class CLASSED(resident) = {R, C, 2048 / WARPS / 8 * 8, HAS_CLUSTER_CODE, shared_bytes, launch};

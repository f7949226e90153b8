/* The first of two stages (two_stages.h). A step factors the next WIDTH columns, to get I - V T Vᴴ, and ends
 * with A -= L Rᴴ.
 *
 * Hermitian: X = A V T, W = X - ½ V Tᴴ Vᴴ X, L = [V W], R = [W V].
 * Otherwise: Y = Aᴴ V T. The first rows of A - V Yᴴ are factored, to get I - U S Uᴴ. X = (A - V Yᴴ) U S,
 * L = [V X], R = [Y U].
 *
 * The next columns are updated first, so that one thread factors them while the others update the rest. */
#include "cpu/cores/factor.h"
#include "cpu/cores/two_stages.h"

enum { TWICE = 2 * WIDTH, UPDATE_ROWS = 1024 };

two_stages take_two_stages(arena *scratch, int64_t m, int64_t n, bool is_hermitian, bool keeps_reflectors)
{
    two_stages s = {.m = m, .n = n, .is_hermitian = is_hermitian, .keeps_reflectors = keeps_reflectors};
    const int64_t pitch = (int64_t)PARTS * (2 * TWICE + GRAIN);
    real *band = TAKE(scratch, (n + TWICE) * (pitch + 1), real);
    s.band = (panel){band ? band + TWICE : nullptr, pitch};
    s.next = take_panel(scratch, m + TWICE, WIDTH);
    s.left = take_panel(scratch, m, is_hermitian ? TWICE + WIDTH : TWICE);
    s.right = take_panel(scratch, n + TWICE, is_hermitian ? 0 : TWICE);
    s.triangles = take_panel(scratch, WIDTH, TWICE);
    s.grams = take_panel(scratch, WIDTH, is_hermitian ? n + TWICE : WIDTH);
    s.taus = TAKE(scratch, WIDTH, scalar);
    s.chased = take_panel(scratch, WINDOW, n);
    s.chased_taus = TAKE(scratch, n, scalar);
    for (int side = 0; keeps_reflectors && side <= !is_hermitian; side++)
        s.kept[side] = take_chased(scratch, n);
    return s;
}

size_t two_stages_bytes(void)
{
    arena counter = {nullptr, 0, 0};
    take_panel(&counter, WIDTH, WIDTH);
    return 2 * counter.used;
}

typedef struct {
    two_stages s;
    panel a;
    const reflectors *kept;
    int64_t top; /* the first row and column of the trailing matrix */
} step;

static panel take_square(const crew *alone)
{
    arena scratch = scratch_of(alone);
    return take_panel(&scratch, WIDTH, WIDTH);
}

static int64_t strips_to(const step *t, int64_t end)
{
    return DIVIDE_UP(end - t->top, WIDTH);
}

static span strip_number(const step *t, int64_t i, int64_t end)
{
    return piece(t->top / WIDTH + i, WIDTH, end);
}

static void copy_columns(span rows, int64_t count, panel from, panel to)
{
    for (int64_t j = 0; j < count; j++)
        copy_rows(rows, column(from, j), column(to, j));
}

static void copy_adjoint(int64_t rows, int64_t count, panel from, panel to)
{
    transfer(rows, count, in_rows(from), in_panel(to));
    for (int64_t j = 0; j < count; j++)
        conjugate_rows(column(to, j), (span){0, rows});
}

/* The block acts on the last `rows` of all. */
static void keep_block(const reflectors *block, int64_t rows, const reflectors *all)
{
    const int64_t first = all->rows - rows;
    for (int64_t j = first; j < MIN(first + WIDTH, all->count); j++) {
        clear_rows(column(all->v, j), (span){j & -all->block, first});
        copy_rows((span){0, padded(rows)}, column(block->v, j - first), from_entry(all->v, first, j));
        all->taus[j] = block->taus[j - first];
    }
}

/* QR of those rows of the first `count` columns of x, which zeros make at least a square. */
static void factor_panel(const crew *alone, const step *t, int side, panel x, span rows, int64_t count,
                         panel triangle, panel r)
{
    const reflectors h = {.v = from_entry(x, rows.first, 0),
                          .t = triangle,
                          .has_triangles = true,
                          .taus = t->s.taus,
                          .rows = MAX(length_of(rows), WIDTH),
                          .count = WIDTH,
                          .block = WIDTH};
    for (int64_t j = 0; j < WIDTH; j++)
        clear_rows(column(h.v, j), (span){j < count ? length_of(rows) : 0, padded(h.rows)});
    factor_block(scratch_of(alone), &h, (span){0, WIDTH}, r, WIDTH, true);
    if (t->s.keeps_reflectors)
        keep_block(&h, length_of(rows), &t->kept[side]);
}

/* The next columns are in `next`. */
static void factor_next(const crew *alone, const step *t)
{
    const two_stages *s = &t->s;
    const int64_t count = MIN(s->n - t->top, WIDTH);
    const span rows = {t->top + (s->is_hermitian ? WIDTH : 0), s->m};
    if (s->is_hermitian)
        copy_columns((span){t->top, t->top + count}, count, s->next, column(s->band, t->top));
    if (rows.first < rows.end)
        factor_panel(alone, t, s->is_hermitian ? RIGHT : LEFT, s->next, rows, count, s->triangles,
                     from_entry(s->band, rows.first, t->top));
}

static void subtract_update(const step *t, span rows, span columns, panel to)
{
    const panel right = t->s.is_hermitian ? column(t->s.left, WIDTH) : t->s.right;
    multiply(length_of(rows), length_of(columns), TWICE, plain(from_entry(t->s.left, rows.first, 0)),
             adjoint_of(from_entry(right, columns.first, 0)), SUBTRACT, from_entry(to, rows.first, 0));
}

/* These rows of `next` are no longer needed as V. */
static void update_next(const step *t, span rows)
{
    const span columns = strip_number(t, 0, t->s.n);
    copy_columns(rows, length_of(columns), column(t->a, t->top), t->s.next);
    subtract_update(t, rows, columns, t->s.next);
}

/* X, in the place of W, and the strip's part of Vᴴ X. */
static void multiply_hermitian_strip(const crew *alone, const void *job, int64_t i)
{
    const step *t = job;
    const two_stages *s = &t->s;
    const span own = strip_number(t, i, s->n);
    const int64_t rows = length_of(own);
    const panel v = from_entry(s->next, own.first, 0);
    const panel x = from_entry(s->left, own.first, WIDTH);
    const panel a_v = take_square(alone);
    multiply(rows, WIDTH, s->n - own.first, adjoint_of(from_entry(t->a, own.first, own.first)), plain(v),
             ASSIGN, a_v);
    multiply(rows, WIDTH, own.first - t->top, plain(from_entry(t->a, own.first, t->top)),
             plain(from_entry(s->next, t->top, 0)), ADD, a_v);
    multiply(rows, WIDTH, WIDTH, plain(a_v), plain(s->triangles), ASSIGN, x);
    multiply(WIDTH, WIDTH, rows, adjoint_of(v), plain(x), ASSIGN, column(s->grams, i * WIDTH));
}

static void finish_hermitian_strip(const step *t, int64_t i)
{
    const two_stages *s = &t->s;
    const span own = strip_number(t, i, s->n);
    multiply(length_of(own), WIDTH, WIDTH, plain(from_entry(s->next, own.first, 0)),
             plain(column(s->triangles, WIDTH)), SUBTRACT, from_entry(s->left, own.first, WIDTH));
    copy_columns(own, WIDTH, s->next, s->left);
    copy_columns(own, WIDTH, s->next, column(s->left, TWICE));
    update_next(t, own);
}

static void finish_later_strip(const crew *, const void *job, int64_t i)
{
    finish_hermitian_strip(job, i + 1);
}

static void prepare_hermitian_update(const crew *c, const step *t)
{
    const two_stages *s = &t->s;
    const int64_t strips = strips_to(t, s->n);
    const span square = {0, WIDTH};
    crew_loop(c, multiply_hermitian_strip, t, strips);
    for (int64_t j = 0; j < WIDTH; j++) {
        for (int64_t i = 1; i < strips; i++)
            add_multiple(square, from_real(1), column(s->grams, i * WIDTH + j), column(s->grams, j));
        scale_rows(square, from_real(REAL(0.5)), column(s->grams, j));
    }
    multiply(WIDTH, WIDTH, WIDTH, adjoint_of(s->triangles), plain(s->grams), ASSIGN,
             column(s->triangles, WIDTH));

    /* The others need the first strip's W for the next columns. */
    finish_hermitian_strip(t, 0);
    crew_loop(c, finish_later_strip, t, strips - 1);
}

/* Y, and in the place of U the adjoint of the first rows. */
static void multiply_columns(const crew *alone, const void *job, int64_t i)
{
    const step *t = job;
    const two_stages *s = &t->s;
    const span own = strip_number(t, i, s->n);
    const int64_t first_row = t->top - WIDTH;
    const panel a = from_entry(t->a, first_row, own.first);
    const panel v = from_entry(s->next, first_row, 0);
    const panel y = from_entry(s->right, own.first, 0);
    const panel a_v = take_square(alone);
    multiply(length_of(own), WIDTH, s->m - first_row, adjoint_of(a), plain(v), ASSIGN, a_v);
    multiply(length_of(own), WIDTH, WIDTH, plain(a_v), plain(s->triangles), ASSIGN, y);
    copy_adjoint(length_of(own), WIDTH, a, column(y, WIDTH));
    multiply(length_of(own), WIDTH, WIDTH, plain(y), adjoint_of(v), SUBTRACT, column(y, WIDTH));
}

static void multiply_rows(const crew *alone, const void *job, int64_t i)
{
    const step *t = job;
    const two_stages *s = &t->s;
    const span own = strip_number(t, i, s->m);
    const panel a_u = take_square(alone);
    multiply(length_of(own), WIDTH, s->n - t->top, plain(from_entry(t->a, own.first, t->top)),
             plain(from_entry(s->right, t->top, WIDTH)), ASSIGN, a_u);
    multiply(length_of(own), WIDTH, WIDTH, plain(from_entry(s->next, own.first, 0)), plain(s->grams),
             SUBTRACT, a_u);
    multiply(length_of(own), WIDTH, WIDTH, plain(a_u), plain(column(s->triangles, WIDTH)), ASSIGN,
             from_entry(s->left, own.first, WIDTH));
    copy_columns(own, WIDTH, s->next, s->left);
    update_next(t, own);
}

static void prepare_general_update(const crew *c, const step *t)
{
    const two_stages *s = &t->s;
    const panel y = from_entry(s->right, t->top, 0);
    crew_loop(c, multiply_columns, t, strips_to(t, s->n));
    factor_panel(c, t, RIGHT, column(s->right, WIDTH), (span){t->top, s->n}, WIDTH,
                 column(s->triangles, WIDTH), s->grams);
    copy_adjoint(WIDTH, WIDTH, s->grams, from_entry(s->band, t->top - WIDTH, t->top));
    multiply(WIDTH, WIDTH, s->n - t->top, adjoint_of(y), plain(column(y, WIDTH)), ASSIGN, s->grams);
    crew_loop(c, multiply_rows, t, strips_to(t, s->m));
}

/* The first item factors the next columns. The others are pieces of UPDATE_ROWS × SLAB beyond those. */
static void update_piece(const crew *alone, const void *job, int64_t item)
{
    const step *t = job;
    if (item == 0) {
        factor_next(alone, t);
        return;
    }
    const int64_t down = DIVIDE_UP(t->s.m - t->top, UPDATE_ROWS);
    const int64_t top = t->top + (item - 1) % down * UPDATE_ROWS;
    const int64_t left = t->top + WIDTH + (item - 1) / down * SLAB;
    const int64_t end = MIN(top + UPDATE_ROWS, t->s.m);
    const span columns = {left, MIN(left + SLAB, t->s.n)};
    int64_t i = t->s.is_hermitian ? MAX(top, left) : top;
    for (; t->s.is_hermitian && i < MIN(end, columns.end); i += WIDTH)
        subtract_update(t, (span){i, MIN(i + WIDTH, end)}, (span){left, MIN(i + WIDTH, columns.end)},
                        column(t->a, left));
    subtract_update(t, (span){MIN(i, end), end}, columns, column(t->a, left));
}

void reduce_to_band(const crew *c, const two_stages *s, panel a, const reflectors h[2])
{
    memset(s->band.at - TWICE, 0, (size_t)((s->n + TWICE) * (s->band.pitch + 1)) * sizeof(real));
    for (int64_t j = 0; s->is_hermitian && j < s->n; j++)
        mirror_column(a, j - j % WIDTH, j);
    step t = {*s, a, h, 0};
    copy_columns((span){0, s->m}, MIN(s->n, WIDTH), a, s->next);
    factor_next(c, &t);
    for (t.top = WIDTH; t.top < s->n; t.top += WIDTH) {
        if (s->is_hermitian)
            prepare_hermitian_update(c, &t);
        else
            prepare_general_update(c, &t);
        const int64_t slabs = DIVIDE_UP(MAX(s->n - t.top - WIDTH, 0), SLAB);
        crew_loop(c, update_piece, &t, 1 + slabs * DIVIDE_UP(s->m - t.top, UPDATE_ROWS));
    }
}

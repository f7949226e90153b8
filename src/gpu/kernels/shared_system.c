/* Linear systems whose matrix fits in shared memory: load, factor, sweep and store, in one kernel. A squad
 * (stages/eliminate.h) has one matrix and a slab of its right-hand sides. If those are many, several squads
 * each factor the matrix.
 *
 * A squad's shared memory is its tile, its pivots and its board. */
#include "gpu/stages/eliminate.h"
#include "gpu/stages/square.h"
#include "gpu/system_launchers.h"

enum {
    MAX_THREADS = MAX_SQUAD_WARPS * WARP,
    BLOCKS = sizeof(scalar) == 4   ? 4
             : sizeof(scalar) == 8 ? 3
                                   : 2 /* on a multiprocessor */
};

typedef struct {
    task t;
    int threads, span, team_bits, squads; /* the last in a block */
    int n, slab, pitch, bytes;
    int64_t slabs;
} arguments;

typedef struct {
    const task *t;
    squad s;
    int n, columns; /* of A and of the slab, without padding */
    int64_t index, first_column;
    bool stores;
    real root_of_scale, poison;
} system_state;

INLINE uint32_t squad_max(const squad *s, uint32_t word)
{
    return s->threads > WARP ? block_max(word, (uint32_t *)s->board) : largest_word(s->t, word);
}

typedef enum { COPY_IN, COPY_IN_EXCHANGED, COPY_OUT } direction;

/* Between `columns` columns of a view and those of the tile from `left` on. Neighbouring lanes go along the
 * view's smaller stride, `unit` entries each. If lines are short, they take several at a time. */
INLINE void move_units(const system_state *y, const orthon_view *view, int64_t first_column, int columns,
                       int left, direction way, int unit)
{
    const squad *s = &y->s;
    const bool by_rows = way == COPY_IN_EXCHANGED || unit > 1 || rows_are_contiguous(view);
    const int length = by_rows ? columns : y->n;
    const int lines = by_rows ? y->n : columns;
    const int64_t stride = by_rows ? view->column_stride : view->row_stride;
    const int64_t line_stride = by_rows ? view->row_stride : view->column_stride;
    const int pitch = by_rows ? 1 : s->pitch;
    const int line_pitch = by_rows ? s->pitch : 1;
    int bits = 0;
    while (unit << bits < length && 1 << bits < s->t.lanes)
        bits++;
    const int at_once = s->threads >> bits;
    scalar *matrix = matrix_at(view, y->index) + first_column * view->column_stride;
    UNROLL_BY(1)
    for (int place = unit * (s->thread & ((1 << bits) - 1)); place < length; place += unit << bits) {
        int line = s->thread >> bits;
        scalar *global = matrix + (place * stride + (way == COPY_IN_EXCHANGED ? 0 : line * line_stride));
        scalar *shared = s->tile + (left + place * pitch + line * line_pitch);
        UNROLL_BY(1)
        for (; line < lines; line += at_once, shared += (ptrdiff_t)(at_once * line_pitch)) {
            if (way == COPY_IN_EXCHANGED)
                start_copy(shared, global + s->pivots[line] * line_stride, sizeof(scalar));
            else if (way == COPY_IN)
                start_copy(shared, global, unit * (int)sizeof(scalar));
            else if (unit > 1)
                *(pack *)global = *(pack *)shared;
            else
                *global = *shared;
            global += way == COPY_IN_EXCHANGED ? 0 : at_once * line_stride;
        }
    }
}

INLINE void move(const system_state *y, const orthon_view *view, int64_t first_column, int columns, int left,
                 direction way)
{
    if (PACK > 1 && has_aligned_rows(view))
        move_units(y, view, first_column, columns, left, way, PACK);
    else
        move_units(y, view, first_column, columns, left, way, 1);
}

/* Returns whether this thread's pivot is out of range. */
INLINE bool load(const system_state *y)
{
    const task *t = y->t;
    const squad *s = &y->s;
    bool is_bad = false;
    move(y, &t->p.a, 0, y->n, 0, COPY_IN);
    if (reads_pivots(t)) {
        const int32_t *pivots = t->pivots + y->index * y->n;
        if (s->thread < y->n) {
            is_bad = is_bad_row_number(pivots[s->thread], y->n);
            s->pivots[s->thread] = row_before_exchanges(pivots, y->n, s->thread);
        }
        squad_barrier(s);
        move_units(y, &t->b, y->first_column, y->columns, s->n, COPY_IN_EXCHANGED, 1);
    } else if (t->b.columns > 0) {
        move(y, &t->b, y->first_column, y->columns, s->n, COPY_IN);
    }
    finish_copies();
    squad_barrier(s);
    return is_bad;
}

/* Fills in the padding of A and all that is not read. Returns the magnitude of this thread's entries. */
INLINE uint32_t complete_a(const system_state *y)
{
    const squad *s = &y->s;
    const system_steps steps = y->t->steps;
    const bool is_as_loaded = steps.entries == ALL_ENTRIES && y->n == s->n;
    const int i = s->row;
    const int unit = has_unit_triangle(steps);
    const int first_read = steps.entries == UPPER_ENTRIES ? i + unit : 0;
    const int end_read = i >= y->n ? 0 : steps.entries == LOWER_ENTRIES ? i + 1 - unit : y->n;
    uint32_t magnitude = 0;
    UNROLL_BY(1)
    for (int c = QUAD * s->part; i < s->n && c < s->n; c += QUAD * s->parts) {
        quad x = *quad_at(s, i, c);
        if (is_as_loaded) {
            UNROLL
            for (int k = 0; k < QUAD; k++)
                magnitude = include_magnitude(magnitude, x.at[k]);
            continue;
        }
        UNROLL
        for (int k = 0; k < QUAD; k++) {
            const bool is_read = c + k >= first_read && c + k < end_read;
            const real im = y->t->p.conjugated ? -imaginary_part(x.at[k]) : imaginary_part(x.at[k]);
            const scalar read = choose(is_read, make_scalar(real_part(x.at[k]), im), zero());
            magnitude = include_magnitude(magnitude, read);
            x.at[k] = choose(!is_read && c + k == i, from_real(1), read);
        }
        *quad_at(s, i, c) = x;
    }
    return magnitude;
}

/* Fills in the padding of B, or the identity. */
INLINE void complete_b(const system_state *y)
{
    const squad *s = &y->s;
    const int i = s->row;
    const bool has_b = y->t->b.columns > 0;
    UNROLL_BY(1)
    for (int c = QUAD * s->part; i < s->n && s->n + c < s->columns; c += QUAD * s->parts) {
        quad x = *quad_at(s, i, s->n + c);
        UNROLL
        for (int k = 0; k < QUAD; k++) {
            const bool is_inside = i < y->n && c + k < y->columns;
            x.at[k] = choose(is_inside && has_b, x.at[k],
                             from_real(REAL(is_inside && y->first_column + c + k == i)));
        }
        *quad_at(s, i, s->n + c) = x;
    }
}

INLINE void rescale(const system_state *y)
{
    const squad *s = &y->s;
    UNROLL_BY(1)
    for (int c = s->part; s->row < y->n && c < s->columns; c += s->parts)
        *entry_at(s, s->row, c) = scale(y->root_of_scale * y->root_of_scale, *entry_at(s, s->row, c));
}

/* Makes a Cholesky factor L into Lᴴ. */
INLINE void mirror(const squad *s)
{
    UNROLL_BY(1)
    for (int c = s->part; s->row < s->n && c <= s->row; c += s->parts)
        *entry_at(s, c, s->row) = conjugate(*entry_at(s, s->row, c));
    squad_barrier(s);
}

INLINE int first_bad_pivot(const system_state *y)
{
    const int j = y->s.thread;
    const bool is_bad = j < y->n && is_bad_pivot(y->t, *entry_at(&y->s, j, j));
    const int from_end = (int)squad_max(&y->s, is_bad ? (uint32_t)(y->n - j) : 0);
    return from_end ? y->n - from_end + 1 : ORTHON_INFO_OK;
}

/* Undoes the scaling, and spoils the results of a matrix that failed. */
INLINE void finish_results(const system_state *y)
{
    const squad *s = &y->s;
    const real undo = y->t->p.right.rows > 0 ? over_binade(y->root_of_scale) : 1;
    const real of_upper = y->poison * undo * undo;
    UNROLL_BY(1)
    for (int c = s->part; of_upper != 1 && s->row < y->n && c < s->columns; c += s->parts)
        *entry_at(s, s->row, c) = scale(c < s->row ? y->poison : of_upper, *entry_at(s, s->row, c));
    squad_barrier(s);
}

INLINE void store(const system_state *y, int info)
{
    const task *t = y->t;
    const squad *s = &y->s;
    if (y->columns > 0)
        move(y, &t->p.left, y->first_column, y->columns, s->n, COPY_OUT);
    if (y->first_column > 0)
        return;
    if (t->p.right.rows > 0)
        move(y, &t->p.right, 0, y->n, 0, COPY_OUT);
    if (t->operation == ORTHON_LU_FACTOR && s->thread < y->n)
        t->pivots[y->index * y->n + s->thread] = MIN(s->pivots[s->thread], y->n); /* a NaN may pick padding */
    if (t->p.info && s->thread == 0)
        t->p.info[y->index] = info;
    if (t->steps.is_determinant && s->thread == 0)
        store_determinant_of(t, y->index, s->tile, s->pitch + 1, s->pivots, y->root_of_scale, info);
}

INLINE system_state join_squad(const arguments *p)
{
    const int64_t items = p->t.p.a.batch * p->slabs;
    const int number = p->threads > WARP ? 0 : thread_index() >> p->team_bits;
    const int64_t item = MIN(block_index() * p->squads + number, items - 1);
    system_state y;
    y.t = &p->t;
    y.n = (int)p->t.p.a.rows;
    y.index = p->slabs > 1 ? item / p->slabs : item;
    y.first_column = (item - y.index * p->slabs) * p->slab;
    y.columns = (int)MIN(p->slab, right_hand_sides(y.t) - y.first_column);
    y.stores = block_index() * p->squads + number < items;
    y.root_of_scale = y.poison = 1;

    squad *s = &y.s;
    s->t = join_team(p->team_bits, p->squads, items);
    s->threads = p->threads;
    s->thread = thread_index() - number * p->threads;
    s->span = p->span;
    s->parts = p->threads > p->span ? p->threads / p->span : 1;
    s->part = p->threads > p->span ? s->thread / p->span : 0;
    s->row = s->thread - s->part * p->span;
    s->n = p->n;
    s->columns = p->n + p->slab;
    s->pitch = p->pitch;
    s->tile = (scalar *)(shared_memory() + (ptrdiff_t)(number * p->bytes));
    s->pivots = (int32_t *)entry_at(s, s->n, 0);
    s->board = (pivot_board *)(s->pivots + s->n);
    return y;
}

INLINE void solve_in_shared(const arguments *p)
{
    system_state y = join_squad(p);
    const squad *s = &y.s;
    const system_steps steps = p->t.steps;
    const bool has_bad_pivot = load(&y);
    const uint32_t own_magnitude = complete_a(&y);
    complete_b(&y);
    squad_barrier(s);
    int info = ORTHON_INFO_OK;
    const uint32_t magnitude = squad_max(s, own_magnitude);
    if (reads_pivots(y.t) && squad_max(s, has_bad_pivot))
        info = ORTHON_INFO_BAD_PIVOTS;
    info = is_finite_magnitude(magnitude) ? info : ORTHON_INFO_NOT_FINITE;
    if (steps.factors != NOT_FACTORED)
        y.root_of_scale = root_of_system_scale(from_top_word(magnitude));
    if (y.root_of_scale != 1)
        rescale(&y);
    squad_barrier(s);

    if (steps.factors == BY_LU || steps.forward != NO_SWEEP)
        go_forward(s, steps.factors == BY_LU, steps.factors == BY_LU ? UNIT_SWEEP : steps.forward);
    if (steps.backward != NO_SWEEP && steps.entries == LOWER_ENTRIES)
        mirror(s);
    if (steps.backward != NO_SWEEP)
        go_backward(s, steps.backward);

    if (!steps.is_determinant) {
        const int at_pivot = first_bad_pivot(&y);
        info = info ? info : at_pivot;
        y.poison = spoils_results(y.t, info) ? NOT_A_NUMBER : 1;
    }
    finish_results(&y);
    if (y.stores)
        store(&y, info);
}

KERNEL(system_kernel, solve_in_shared, arguments, MAX_THREADS, BLOCKS);

static void lay_out(arguments *p, int64_t slab)
{
    const size_t board = sizeof(pivot_board) + 2 * sizeof(pivot_offer) * (size_t)((p->span - 1) / WARP);
    p->slab = (int)ROUND_UP(slab, QUAD);
    p->pitch = (int)(STAGGERED((size_t)(p->n + p->slab) * sizeof(scalar)) / sizeof(scalar));
    p->bytes = (int)STAGGERED((size_t)p->n * ((size_t)p->pitch * sizeof(scalar) + sizeof(int32_t)) + board);
}

/* With the narrowest slab that is worth a squad. */
static arguments smallest_layout(const task *t)
{
    arguments p;
    p.t = *t;
    p.n = (int)ROUND_UP(t->p.a.rows, QUAD);
    p.team_bits = bits_for(MIN(MAX(p.n, QUAD), WARP));
    p.span = p.n > WARP ? ROUND_UP(p.n, WARP) : 1 << p.team_bits;
    lay_out(&p, MIN(right_hand_sides(t), WARP));
    return p;
}

bool TYPED(shared_system_fits)(const queue *q, const task *t)
{
    return t->p.a.rows <= MAX_THREADS && (size_t)smallest_layout(t).bytes <= q->gpu.shared_bytes;
}

orthon_status TYPED(shared_system)(const queue *q, const task *t)
{
    const int64_t columns = right_hand_sides(t);
    const int64_t filling = (int64_t)2 * q->gpu.multiprocessors;
    arguments p = smallest_layout(t);
    if (columns > WARP && p.n > WARP && t->p.a.batch * DIVIDE_UP(columns, p.n) >= filling) {
        arguments wider = p;
        lay_out(&wider, DIVIDE_UP(columns, DIVIDE_UP(columns, p.n)));
        p = (size_t)wider.bytes <= q->gpu.shared_bytes ? wider : p;
    }
    p.slabs = columns > 0 ? DIVIDE_UP(columns, p.slab) : 1;

    /* Several threads a row finish a matrix sooner, and fill a multiprocessor that holds few tiles. */
    const int64_t items = t->p.a.batch * p.slabs;
    const bool is_sparse = items <= filling || (size_t)p.bytes * 6 > q->gpu.shared_bytes;
    if (p.span > WARP || (p.span == WARP && items <= filling)) {
        const int parts = MIN((is_sparse ? MAX_THREADS : MAX_THREADS / 2) / p.span, QUAD);
        p.threads = p.span * MAX(parts, 1);
        p.squads = 1;
        return gpu_launch(q, &system_kernel, independent_blocks(items, p.threads / WARP, (size_t)p.bytes),
                          &p);
    }
    const int in_warp = WARP / p.span;
    const launch_shape shape =
        shape_for_warps(q, DIVIDE_UP(items, in_warp), 4, (size_t)in_warp * (size_t)p.bytes);
    p.threads = p.span;
    p.squads = shape.threads / p.span;
    return gpu_launch(q, &system_kernel, shape, &p);
}

#include "gpu/drivers/gemm.h"

#include "core/parameters.h"
#include "core/view.h"
#include "gpu/qr_launchers.h"

/* The terms in a part, unless the product is split. The roundings of equal terms grow with their number, and
 * the accuracy bounds allow for the root of the whole length. */
enum { SHORT_SUM = 512, TERMS_PER_ROOT = 20 };

int64_t short_sum_terms(int64_t terms)
{
    int64_t length = SHORT_SUM;
    while (4 * length * length <= terms * TERMS_PER_ROOT * TERMS_PER_ROOT)
        length *= 2;
    return length;
}

factor plain(orthon_view view)
{
    return (factor){view, false};
}

factor adjoint_of(orthon_view view)
{
    return (factor){view_transposed(view), true};
}

bool suits_products(orthon_view view)
{
    if (view.row_stride != 1)
        view = view_transposed(view);
    return view.row_stride == 1 && view.column_stride >= view.rows && view.batch_stride >= 0 &&
           (view.rows | view.column_stride | view.batch_stride) % PITCH_ELEMENTS == 0 &&
           (uintptr_t)view.data % 16 == 0;
}

void *gemm_take(arena *scratch)
{
    return arena_take(scratch, (int64_t)gpu_product_bytes());
}

/* A single column may have any stride, but BLAS wants a pitch that holds it. */
static operand operand_for(orthon_view view, bool is_conjugated)
{
    if (view.row_stride == 1)
        return (operand){view.data, MAX(view.column_stride, view.rows), view.batch_stride, AS_STORED};
    return (operand){view.data, view.row_stride, view.batch_stride, is_conjugated ? ADJOINT : TRANSPOSED};
}

static blas_product product_for(orthon_view c, gemm_update update, factor a, factor b)
{
    if (c.row_stride != 1) { /* Cᵀ = Bᵀ Aᵀ */
        const factor first = {view_transposed(b.view), b.is_conjugated};
        b = (factor){view_transposed(a.view), a.is_conjugated};
        a = first;
        c = view_transposed(c);
    }
    return (blas_product){.type = c.type,
                          .batch = c.batch,
                          .m = c.rows,
                          .n = c.columns,
                          .k = a.view.columns,
                          .a = operand_for(a.view, a.is_conjugated),
                          .b = operand_for(b.view, b.is_conjugated),
                          .c = operand_for(c, false),
                          .alpha = update == SUBTRACT ? -1 : 1,
                          .beta = update == SUBTRACT};
}

static bool is_aligned(const blas_product *p, operand x)
{
    return ((uintptr_t)x.data | (uintptr_t)((x.pitch | x.batch_stride) * element_bytes(p->type))) % 16 == 0;
}

static bool can_split(const queue *q, const blas_product *p)
{
    return !(q->parameters & WITHOUT_HALVES) && real_type(p->type) == ORTHON_FLOAT32 && is_aligned(p, p->a) &&
           is_aligned(p, p->b) && is_aligned(p, p->c);
}

static int64_t reals_in(int64_t type)
{
    return type == real_type(type) ? 1 : 2;
}

static int64_t tiles_in(const blas_product *p)
{
    return p->batch * DIVIDE_UP(p->m * reals_in(p->type), SPLIT_LINES) * DIVIDE_UP(p->n, SPLIT_LINES);
}

/* The split product has large tiles, and must have enough of them. */
static bool is_split(const queue *q, const blas_product *p)
{
    enum { LEAST_SIDE = 96, LEAST_TERMS = 64 };
    const int64_t reals = reals_in(p->type);
    return can_split(q, p) && MIN(p->m * reals, p->n) >= LEAST_SIDE && p->k * reals >= LEAST_TERMS &&
           3 * tiles_in(p) >= q->gpu.multiprocessors;
}

/* The distance between terms, in elements. */
static int64_t term_stride(operand x, bool is_first)
{
    return (x.form == AS_STORED) == is_first ? x.pitch : 1;
}

static operand moved(operand x, int64_t type, int64_t elements)
{
    x.data = (char *)x.data + elements * element_bytes(type);
    return x;
}

static blas_product with_terms(blas_product p, int64_t first, int64_t count)
{
    p.a = moved(p.a, p.type, first * term_stride(p.a, true));
    p.b = moved(p.b, p.type, first * term_stride(p.b, false));
    p.k = MIN(count, p.k - first);
    return p;
}

/* With at most `longest` terms in each call, unless the product is split. */
static orthon_status multiply(const queue *q, blas_product p, int64_t longest, void *memory)
{
    const bool splits = is_split(q, &p);
    const int64_t calls = DIVIDE_UP(p.k, splits ? SPLIT_TERMS : longest);
    const int64_t length = ROUND_UP(DIVIDE_UP(p.k, calls), WARP);
    for (int64_t first = 0; first < p.k; first += length) {
        const blas_product part = with_terms(p, first, length);
        if (splits)
            TRY((p.type == ORTHON_FLOAT32 ? split_product_f32 : split_product_c64)(q, &part));
        else
            TRY(gpu_multiply(q, &part, memory));
        p.beta = 1;
    }
    return ORTHON_OK;
}

orthon_status gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, void *memory)
{
    return multiply(q, product_for(c, update, a, b), a.view.columns, memory);
}

static orthon_view as_reals(orthon_view view)
{
    const int64_t reals = reals_in(view.type);
    view.type = real_type(view.type);
    view.rows *= reals;
    view.column_stride *= reals;
    view.batch_stride *= reals;
    return view;
}

orthon_status add_up_parts(const queue *q, orthon_view target, orthon_view parts, bool adds_target)
{
    const sum_job job = {as_reals(target), as_reals(parts), adds_target};
    return (job.target.type == ORTHON_FLOAT32 ? sum_parts_f32 : sum_parts_f64)(q, &job);
}

static orthon_view view_of_c(const queue *q, const blas_product *p)
{
    return (orthon_view){p->c.data, p->type,           q->device, p->batch,  p->m,
                         p->n,      p->c.batch_stride, 1,         p->c.pitch};
}

/* A pass over the operands pays if their entries are used often enough. */
static bool is_worth_splitting_first(const blas_product *p)
{
    enum { LEAST_SIDE = 200 };
    const int64_t reals = reals_in(p->type);
    return real_type(p->type) == ORTHON_FLOAT32 && MIN(MIN(p->m, p->k) * reals, p->n) >= LEAST_SIDE;
}

static halves_job take_halves(arena *scratch, const blas_product *p)
{
    const int64_t reals = reals_in(p->type);
    halves_job job = {.p = *p,
                      .tiles_of = {(int)DIVIDE_UP(p->m * reals, SPLIT_LINES),
                                   (int)(ROUND_UP(p->n, SPLIT_COLUMNS) / SPLIT_LINES)},
                      .steps = (int)DIVIDE_UP(p->k * reals, SPLIT_STEP)};
    for (int i = 0; i < 2; i++)
        job.tiles[i] = arena_take(scratch, p->batch * job.tiles_of[i] * job.steps * SPLIT_TILE_BYTES);
    return job;
}

static int64_t split_parts(const blas_product *p)
{
    return DIVIDE_UP(p->k * reals_in(p->type), SPLIT_TERMS);
}

/* Of a column of C, in so many parts. */
static int64_t parts_bytes(const blas_product *p, int64_t parts)
{
    return p->batch * parts * ROUND_UP(p->m, PITCH_ELEMENTS) * element_bytes(p->type);
}

/* The columns of C that a product that is split first can take at a time in this room, or 0 if too few. */
static int64_t columns_at_a_time(const queue *q, const blas_product *p, arena room)
{
    if (!is_worth_splitting_first(p) || !can_split(q, p) || q->gpu.shared_bytes < SPLIT_RING_BYTES)
        return 0;
    const int64_t down = take_halves(&room, p).tiles_of[0];
    if (room.used > room.size)
        return 0;
    const int64_t parts = split_parts(p);
    const int64_t fitting = parts > 1 ? (int64_t)(room.size - room.used) / parts_bytes(p, parts) : p->n;
    const int64_t across = fitting < p->n ? fitting / SPLIT_COLUMNS : DIVIDE_UP(p->n, SPLIT_COLUMNS);
    if (2 * p->batch * parts * down * across < q->gpu.multiprocessors)
        return 0;
    return MIN(ROUND_UP(DIVIDE_UP(p->n, DIVIDE_UP(p->n, across * SPLIT_COLUMNS)), SPLIT_COLUMNS), p->n);
}

static orthon_status multiply_split_first(const queue *q, const blas_product *p, int64_t width, int diagonals,
                                          arena room)
{
    const bool is_real = p->type == ORTHON_FLOAT32;
    halves_launcher *const multiply_split = is_real ? multiply_split_f32 : multiply_split_c64;
    halves_job job = take_halves(&room, p);
    job.diagonals = diagonals;
    TRY((is_real ? split_operands_f32 : split_operands_c64)(q, &job));
    if (split_parts(p) == 1)
        return multiply_split(q, &job);

    const orthon_view parts =
        arena_take_matrices(&room, p->type, q->device, p->batch * split_parts(p), p->m, width);
    job.p.c = operand_for(parts, false);
    job.p.beta = 0;
    for (; job.first_column < p->n; job.first_column += (int)width) {
        job.p.n = MIN(width, p->n - job.first_column);
        TRY(multiply_split(q, &job));
        TRY(add_up_parts(q, view_block(view_of_c(q, p), 0, job.first_column, p->m, job.p.n), parts, p->beta));
    }
    return ORTHON_OK;
}

/* 0 if it would not save calls. */
static size_t side_by_side_bytes(const blas_product *p)
{
    const int64_t parts = DIVIDE_UP(p->k, short_sum_terms(p->k));
    return parts > 2 * p->batch ? gpu_product_bytes() + (size_t)(parts_bytes(p, parts) * p->n) : 0;
}

/* The parts of each matrix's sums are a batch. */
static orthon_status multiply_side_by_side(const queue *q, const blas_product *p, arena room)
{
    void *memory = gemm_take(&room);
    const int64_t length = short_sum_terms(p->k);
    const int64_t count = DIVIDE_UP(p->k, length);
    const int64_t whole = p->k / length;
    const orthon_view parts = arena_take_matrices(&room, p->type, q->device, p->batch * count, p->m, p->n);
    for (int64_t index = 0; index < p->batch; index++) {
        blas_product one = *p;
        one.a = moved(p->a, p->type, index * p->a.batch_stride);
        one.b = moved(p->b, p->type, index * p->b.batch_stride);
        one.a.batch_stride = length * term_stride(p->a, true);
        one.b.batch_stride = length * term_stride(p->b, false);
        for (int64_t first = 0; first < count; first += one.batch) {
            one.batch = first < whole ? whole : 1;
            one.c = operand_for(view_slice(parts, index * count + first, one.batch), false);
            TRY(multiply(q, with_terms(one, first * length, length), length, memory));
        }
    }
    return add_up_parts(q, view_of_c(q, p), parts, false);
}

static orthon_status multiply_large(const queue *q, blas_product p, bool in_parts, arena room)
{
    const int64_t width = columns_at_a_time(q, &p, room);
    if (width)
        return multiply_split_first(q, &p, width, 0, room);
    if (in_parts && side_by_side_bytes(&p) && side_by_side_bytes(&p) <= room.size)
        return multiply_side_by_side(q, &p, room);
    return multiply(q, p, in_parts ? short_sum_terms(p.k) : p.k, room.memory);
}

orthon_status large_gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, arena room)
{
    return multiply_large(q, product_for(c, update, a, b), false, room);
}

orthon_status gemm_in_parts(const queue *q, orthon_view c, factor a, factor b, arena room)
{
    return multiply_large(q, product_for(c, SET_TO, a, b), true, room);
}

int64_t range_terms(int64_t type)
{
    return SPLIT_TERMS / reals_in(type);
}

orthon_status gemm_in_ranges(const queue *q, orthon_view c, factor a, factor b, arena room)
{
    blas_product p = product_for(c, SET_TO, a, b);
    const int64_t length = ROUND_UP(DIVIDE_UP(p.k, DIVIDE_UP(p.k, range_terms(p.type))), WARP);
    for (int64_t first = 0; first < p.k; first += length) {
        TRY(multiply_large(q, with_terms(p, first, length), false, room));
        p.beta = 1;
    }
    return ORTHON_OK;
}

/* cuBLAS gets a few ranges of columns, each of which must be worth a call. */
orthon_status subtract_lower(const queue *q, orthon_view c, int diagonals, factor a, factor b, arena room)
{
    enum { RANGES = 8 };
    const blas_product p = product_for(c, SUBTRACT, a, b);
    if (split_parts(&p) == 1 && columns_at_a_time(q, &p, room))
        return multiply_split_first(q, &p, p.n, c.row_stride == 1 ? diagonals : -diagonals, room);
    const int64_t filling = (int64_t)2 * q->gpu.multiprocessors * SPLIT_LINES * SPLIT_LINES / (p.batch * p.m);
    const int64_t width = ROUND_UP(MAX(p.n / RANGES, filling) + 1, SPLIT_LINES);
    for (int64_t left = 0; left < p.n; left += width) {
        const int64_t top = MAX(left - diagonals, 0);
        const int64_t columns = MIN(width, p.n - left);
        const factor rows_of_a = {view_block(a.view, top, 0, p.m - top, p.k), a.is_conjugated};
        const factor columns_of_b = {view_block(b.view, 0, left, p.k, columns), b.is_conjugated};
        TRY(gemm(q, view_block(c, top, left, p.m - top, columns), SUBTRACT, rows_of_a, columns_of_b,
                 room.memory));
    }
    return ORTHON_OK;
}

/* cuBLAS's routine for a triangle falls behind its plain product in larger matrices. */
static orthon_status subtract_gram_of_doubles(const queue *q, orthon_view c, orthon_view l, void *memory)
{
    enum { LARGEST_TRIANGLE = 4096 };
    for (int64_t left = 0; left < c.rows; left += LARGEST_TRIANGLE) {
        const int64_t width = MIN(LARGEST_TRIANGLE, c.rows - left);
        const int64_t top = left + width;
        const orthon_view l1 = view_block(l, left, 0, width, l.columns);
        blas_product triangle =
            product_for(view_block(c, left, left, width, width), SUBTRACT, plain(l1), adjoint_of(l1));
        triangle.is_gram = true;
        TRY(gpu_multiply(q, &triangle, memory));
        if (top < c.rows)
            TRY(gemm(q, view_block(c, top, left, c.rows - top, width), SUBTRACT,
                     plain(view_block(l, top, 0, c.rows - top, l.columns)), adjoint_of(l1), memory));
    }
    return ORTHON_OK;
}

orthon_status subtract_gram(const queue *q, orthon_view c, orthon_view l, arena room)
{
    if (real_type(c.type) == ORTHON_FLOAT64)
        return subtract_gram_of_doubles(q, c, l, room.memory);
    for (int64_t first = 0; first < l.columns; first += range_terms(c.type)) {
        const orthon_view part = view_block(l, 0, first, l.rows, MIN(range_terms(c.type), l.columns - first));
        TRY(subtract_lower(q, c, 1, plain(part), adjoint_of(part), room));
    }
    return ORTHON_OK;
}

arena gemm_take_room(arena *scratch, size_t bytes)
{
    bytes = MAX(bytes, gpu_product_bytes());
    return (arena){arena_take(scratch, (int64_t)bytes), bytes, 0};
}

/* A large C takes some columns at a time, so that its parts do not outgrow B. */
size_t large_gemm_bytes(const orthon_view *c, int64_t terms)
{
    const bool is_turned = c->row_stride != 1;
    const blas_product p = {
        .type = c->type, c->batch, is_turned ? c->columns : c->rows, is_turned ? c->rows : c->columns, terms};
    arena counter = {nullptr, 0, 0};
    if (!is_worth_splitting_first(&p))
        return 0;
    take_halves(&counter, &p);
    const int64_t columns = MIN(p.n, MAX(p.n * SPLIT_TERMS / p.m, SPLIT_COLUMNS));
    return counter.used + (split_parts(&p) > 1 ? (size_t)(parts_bytes(&p, split_parts(&p)) * columns) : 0);
}

size_t gemm_parts_bytes(const orthon_view *c, int64_t terms)
{
    return side_by_side_bytes(&(blas_product){.type = c->type, c->batch, c->rows, c->columns, terms});
}

#include "cpu/cores/transfer.h"

#include <stdlib.h>

static void transfer_reals(int64_t rows, int64_t columns, grid from, grid to, outsider outside)
{
    if (columns <= 2 || (rows > 2 && llabs(to.row_stride) <= llabs(to.column_stride))) {
        on_matrices()->copy(rows, columns, &from, &to, outside);
        return;
    }
    from = transposed(from);
    to = transposed(to);
    on_matrices()->copy(columns, rows, &from, &to, outside);
}

/* Copies between a complex view and a panel whose columns run along the view's unit stride, if these are
 * such. */
static bool transfer_pairs(int64_t rows, int64_t columns, anywhere view, anywhere other, bool is_load)
{
    const bool is_turned = other.reals.row_stride != 1;
    const grid pairs = is_turned ? transposed(view.reals) : view.reals;
    const grid parts = is_turned ? transposed(other.reals) : other.reals;
    if (pairs.row_stride != 2 || parts.row_stride != 1 || parts.column_stride != 2 * other.part_stride)
        return false;
    on_matrices()->alternate(is_turned ? columns : rows, is_turned ? rows : columns,
                             (panel){parts.at, parts.column_stride}, pairs.at, pairs.column_stride, is_load);
    return true;
}

void transfer(int64_t rows, int64_t columns, anywhere from, anywhere to)
{
    const outsider outside = is_in_view(to) ? TARGET : is_in_view(from) ? SOURCE : NEITHER;

    if (IS_COMPLEX && outside != NEITHER &&
        transfer_pairs(rows, columns, outside == SOURCE ? from : to, outside == SOURCE ? to : from,
                       outside == SOURCE))
        return;

    /* Where parts alternate along the rows, a complex matrix is a real one with twice the columns, and
     * likewise down the columns. */
    if (IS_COMPLEX && from.reals.column_stride == 2 * from.part_stride &&
        to.reals.column_stride == 2 * to.part_stride) {
        from.reals.column_stride = from.part_stride;
        to.reals.column_stride = to.part_stride;
        transfer_reals(rows, 2 * columns, from.reals, to.reals, outside);
        return;
    }
    if (IS_COMPLEX && from.reals.row_stride == 2 * from.part_stride &&
        to.reals.row_stride == 2 * to.part_stride) {
        from.reals.row_stride = from.part_stride;
        to.reals.row_stride = to.part_stride;
        transfer_reals(2 * rows, columns, from.reals, to.reals, outside);
        return;
    }
    transfer_reals(rows, columns, from.reals, to.reals, outside);
    if (IS_COMPLEX) {
        from.reals.at += from.part_stride;
        to.reals.at += to.part_stride;
        transfer_reals(rows, columns, from.reals, to.reals, outside);
    }
}

/* The matrix is loaded in pieces of SQUARE columns and `height` rows. They go down the columns, so that
 * threads fault on different pages of a fresh panel. */
typedef struct {
    anywhere from;
    panel a;
    int64_t m, n, height, down;
    loading how;
    atomic_uint_least32_t *magnitudes;
} load_job;

static span columns_of(const load_job *job, int64_t item)
{
    return piece(item / job->down, SQUARE, job->n);
}

static span rows_of(const load_job *job, int64_t item)
{
    const span rows = piece(item % job->down, job->height, padded(job->m));
    return (span){job->how == HERMITIAN ? MAX(rows.first, columns_of(job, item).first) : rows.first,
                  rows.end};
}

static void complete_diagonal(panel a, span columns)
{
    for (int64_t j = columns.first; j < columns.end; j++) {
        clear_rows(column(a, j), (span){columns.first, grain_below(j)});
        mirror_column(a, grain_below(j), j);
        set_entry(a, j, j, from_real(real_part(entry(a, j, j))));
    }
}

static void raise_to(atomic_uint_least32_t *highest, uint32_t magnitude, bool is_shared)
{
    if (!is_shared) {
        atomic_store_explicit(highest, magnitude, memory_order_relaxed);
        return;
    }
    for (uint32_t seen = atomic_load(highest); seen < magnitude;)
        atomic_compare_exchange_weak(highest, &seen, magnitude);
}

static void load_piece(const crew *, const void *shared, int64_t item)
{
    const load_job *job = shared;
    const span rows = rows_of(job, item);
    const span columns = columns_of(job, item);
    if (length_of(rows) == 0)
        return;
    const panel a = from_entry(job->a, rows.first, columns.first);
    for (int64_t j = columns.first; rows.end > job->m && j < columns.end; j++)
        clear_rows(column(job->a, j), (span){rows.end - GRAIN, rows.end});
    transfer(MIN(rows.end, job->m) - rows.first, length_of(columns),
             starting_at(job->from, rows.first, columns.first), in_panel(a));
    if (job->how == HERMITIAN && rows.first == columns.first)
        complete_diagonal(job->a, columns);

    if (job->how != BY_COLUMNS)
        raise_to(job->magnitudes, on_columns()->magnitude(length_of(rows), length_of(columns), a), true);
    for (int64_t j = 0; job->how == BY_COLUMNS && j < length_of(columns); j++)
        raise_to(job->magnitudes + columns.first + j,
                 on_columns()->magnitude(length_of(rows), 1, column(a, j)), job->down > 1);
}

static void scale_piece(const crew *, const void *shared, int64_t item)
{
    const load_job *job = shared;
    const span rows = rows_of(job, item);
    const span columns = columns_of(job, item);
    for (int64_t j = columns.first; j < columns.end; j++)
        scale_rows(rows, from_real(scaling_for(job->magnitudes[job->how == BY_COLUMNS ? j : 0]).apply),
                   column(job->a, j));
}

bool load_scaled(const crew *c, const orthon_view *view, int64_t index, loading how, panel a,
                 atomic_uint_least32_t *magnitudes)
{
    enum { PIECE_ELEMENTS = 1 << 15 };
    const int64_t n = view->columns;
    const int64_t height = ROUND_UP(PIECE_ELEMENTS / MIN(n, SQUARE), SQUARE);
    const load_job job = {in_view(view, index),          a,   view->rows, n, height,
                          DIVIDE_UP(view->rows, height), how, magnitudes};
    const int64_t pieces = job.down * DIVIDE_UP(n, SQUARE);
    const int64_t scales = how == BY_COLUMNS ? n : 1;
    for (int64_t j = 0; j < scales; j++)
        atomic_init(magnitudes + j, 0);

    crew_deal(c, load_piece, &job, pieces, false);
    bool are_moderate = true;
    for (int64_t j = 0; j < scales; j++) {
        if (!is_finite_magnitude(magnitudes[j]))
            return false;
        are_moderate &= is_moderate(magnitudes[j]);
    }
    if (!are_moderate)
        crew_deal(c, scale_piece, &job, pieces, true);
    for (int64_t j = 0; are_moderate && j < scales; j++)
        atomic_init(magnitudes + j, real_magnitude(1));
    return true;
}

scalar normalize_sign(int64_t rows, panel x)
{
    const int64_t leader = on_columns()->leading_row(padded(rows), x);
    const scalar leading = entry(x, leader, 0);
    const scalar factor = conjugate(phase_of(leading));
    scale_rows((span){0, padded(rows)}, factor, x);
    set_entry(x, leader, 0, from_real(real_part(mul(factor, leading))));
    return factor;
}

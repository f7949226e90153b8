/* One linear system on one core. [A B] lies row by row in vectors, padded with zeros, and B starts a vector.
 * Elimination takes BLOCK rows at a time, and subtracts them from the others in tiles held in registers. */
#include "core/view.h"
#include "cpu/lanes/group.h"
#include "math/pivot.h"

enum { LEAST_BLOCK = 8, BLOCK = MAX(LANES, 8), BLOCK_VECTORS = BLOCK / LANES };
enum { TILE_ROWS = 4, TILE_VECTORS = REGISTERS / 8 / PARTS };

typedef struct {
    const task *t;
    int64_t index, m, n, k; /* A is m × n, and has k pivots. Only for LU factors may those differ */
    scalar *at;
    int64_t of_a, of_both, pitch; /* vectors in a row */
    int32_t *pivots;
    real root_of_scale;
} row_system;

typedef struct {
    int64_t first, end;
} range;

INLINE scalar *row_of(const row_system *s, int64_t i)
{
    return s->at + i * s->pitch;
}

/* The real part of entry j of a row. The imaginary one is LANES further on. */
INLINE element *place_of(scalar *row, int64_t j)
{
    return (element *)row + j + (PARTS - 1) * (j & -(int64_t)LANES);
}

/* In every lane. */
INLINE scalar entry_of(const row_system *s, int64_t i, int64_t j)
{
    const element *x = place_of(row_of(s, i), j);
    return make_scalar(REAL(x[0]), REAL(x[IS_COMPLEX ? LANES : 0]));
}

/* The multiple of row j that row i loses. */
INLINE scalar multiplier(const row_system *s, bool is_mirrored, int64_t i, int64_t j)
{
    return is_mirrored ? conjugate(entry_of(s, j, i)) : entry_of(s, i, j);
}

/* Between a view and the rows from vector `first` on. */
OUT_OF_LINE void move_rows(const row_system *s, orthon_view view, int64_t first, bool is_load)
{
    for (int64_t i = 0; i < view.rows && view.columns > 0; i++) {
        element *line = (element *)view.data + PARTS * (s->index * view.batch_stride + i * view.row_stride);
        scalar *row = row_of(s, i) + first;
        if (!IS_COMPLEX && (view.column_stride == 1 || view.columns == 1)) {
            for (int64_t j = 0; is_load && j < view.columns; j += LANES)
                row[j / LANES] = from_real(load_first(line + j, view.columns - j));
            for (int64_t j = 0; !is_load && j < view.columns; j += LANES)
                store_first(line + j, real_part(row[j / LANES]), view.columns - j);
            continue;
        }
        if (is_load)
            row[(view.columns - 1) / LANES] = zero();
        for (int64_t j = 0; j < view.columns; j++, line += PARTS * view.column_stride)
            for (int64_t part = 0; part < PARTS; part++)
                *(is_load ? place_of(row, j) + part * LANES : line + part) =
                    is_load ? line[part] : place_of(row, j)[part * LANES];
    }
}

/* Transposes A. Its rows are padded as its columns are. */
static void turn_over(const row_system *s)
{
    for (int64_t i = 0; i < s->of_a * PARTS; i++) {
        for (int64_t j = i % PARTS; j <= i; j += PARTS) {
            real *places[] = {(real *)row_of(s, i / PARTS * LANES) + j,
                              (real *)row_of(s, j / PARTS * LANES) + i};
            real squares[2][LANES];
            for (int side = 0; side < 2; side++) {
                UNROLL_LANES
                for (int l = 0; l < LANES; l++)
                    squares[side][l] = places[side][s->pitch * PARTS * l];
                transpose(squares[side]);
            }
            for (int side = 0; side < 2; side++) {
                UNROLL_LANES
                for (int l = 0; l < LANES; l++)
                    places[side][s->pitch * PARTS * l] = squares[1 - side][l];
            }
        }
    }
}

/* Cholesky works on the transposes. */
static void move_transposed(const row_system *s, orthon_view view, bool is_load)
{
    const bool turns = view.column_stride == 1;
    for (int64_t i = s->n; turns && is_load && i < s->of_a * LANES; i++)
        memset(row_of(s, i), 0, (size_t)s->of_a * sizeof(scalar));
    if (turns && !is_load)
        turn_over(s);
    move_rows(s, turns ? view : view_transposed(view), 0, is_load);
    if (turns && is_load)
        turn_over(s);
}

static void keep_triangle(const row_system *s, entry_set entries)
{
    for (int64_t i = 0; entries != ALL_ENTRIES && i < s->n; i++) {
        scalar *row = row_of(s, i);
        const int64_t v = i / LANES;
        const real beyond = lane_numbers() - REAL(i % LANES);
        row[v] = choose(entries == LOWER_ENTRIES ? beyond <= 0 : beyond >= 0, row[v], zero());
        for (int64_t w = entries == LOWER_ENTRIES ? v + 1 : 0; w < (entries == LOWER_ENTRIES ? s->of_a : v);
             w++)
            row[w] = zero();
    }
}

static void scale_rows(const row_system *s, real factor, range vectors)
{
    for (int64_t i = 0; factor[0] != 1 && i < s->m; i++)
        scale_column(factor, row_of(s, i) + vectors.first, vectors.end - vectors.first);
}

/* Returns whether A is finite. */
static bool load_a(row_system *s)
{
    const system_steps steps = s->t->steps;
    const bool is_cholesky = steps.factors == BY_CHOLESKY;
    if (is_cholesky)
        move_transposed(s, s->t->p.a, true);
    else
        move_rows(s, s->t->p.a, 0, true);
    keep_triangle(s, is_cholesky ? UPPER_ENTRIES : steps.entries);
    flag magnitudes = {};
    for (int64_t i = 0; i < s->m; i++) {
        scalar *row = row_of(s, i);
        if (has_unit_triangle(steps) || (IS_COMPLEX && is_cholesky))
            row[i / LANES] =
                choose(lane_numbers() == REAL(i % LANES),
                       from_real(is_cholesky ? real_part(row[i / LANES]) : REAL(1)), row[i / LANES]);
        for (int64_t v = 0; IS_COMPLEX && s->t->p.conjugated && !is_cholesky && v < s->of_a; v++)
            row[v] = conjugate(row[v]);
        magnitudes = (flag)higher((real)magnitudes, (real)include_magnitudes((flag){}, row, s->of_a));
    }
    signed_element_bits most = 0;
    for (int lane = 0; lane < LANES; lane++)
        most = MAX(most, magnitudes[lane]);
    magnitudes = (flag){} + most;
    s->root_of_scale = steps.factors == NOT_FACTORED ? REAL(1) : root_of_system_scale((real)magnitudes);
    return is_finite_magnitude(magnitudes)[0];
}

static void load_b(const row_system *s)
{
    if (s->t->operation != ORTHON_INV) {
        move_rows(s, s->t->b, s->of_a, true);
        return;
    }
    for (int64_t i = 0; i < s->n; i++)
        for (int64_t v = 0; v < s->of_a; v++)
            row_of(s, i)[s->of_a + v] =
                from_real(choose_real(lane_numbers() == REAL(i - v * LANES), REAL(1), REAL(0)));
}

INLINE void exchange_rows(const row_system *s, int64_t i, int64_t j, range vectors)
{
    for (int64_t v = vectors.first; v < vectors.end; v++) {
        const scalar displaced = row_of(s, i)[v];
        row_of(s, i)[v] = row_of(s, j)[v];
        row_of(s, j)[v] = displaced;
    }
}

/* Past the last row, a tile repeats it. */
INLINE void subtract_from_tile(const row_system *s, bool is_mirrored, range rows, range block, int64_t v,
                               int width)
{
    scalar sums[TILE_ROWS][TILE_VECTORS] = {};
    for (int64_t j = block.first; j < block.end; j++) {
        UNROLL_LANES
        for (int i = 0; i < TILE_ROWS; i++) {
            const scalar factor = multiplier(s, is_mirrored, MIN(rows.first + i, rows.end - 1), j);
            UNROLL_LANES
            for (int w = 0; w < width; w++)
                sums[i][w] = subtract_product(sums[i][w], factor, row_of(s, j)[v + w]);
        }
    }
    UNROLL_LANES
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL_LANES
        for (int w = 0; w < width; w++)
            if (rows.first + i < rows.end)
                row_of(s, rows.first + i)[v + w] = add(row_of(s, rows.first + i)[v + w], sums[i][w]);
    }
}

INLINE void subtract_from_rows(row_system s, bool is_mirrored, range rows, range block, range vectors)
{
    for (; rows.first < rows.end; rows.first += TILE_ROWS) {
        int64_t v = is_mirrored && vectors.first < s.of_a ? rows.first / LANES : vectors.first;
        for (; v + TILE_VECTORS <= vectors.end; v += TILE_VECTORS)
            subtract_from_tile(&s, is_mirrored, rows, block, v, TILE_VECTORS);
        for (; v < vectors.end; v++)
            subtract_from_tile(&s, is_mirrored, rows, block, v, 1);
    }
}

/* Subtracts the block's rows from those rows. With mirrored multipliers, A is kept only from its diagonal on.
 */
OUT_OF_LINE void subtract_block(const row_system *s, bool is_mirrored, range rows, range block, range vectors)
{
    if (is_mirrored)
        subtract_from_rows(*s, true, rows, block, vectors);
    else
        subtract_from_rows(*s, false, rows, block, vectors);
}

INLINE void subtract_row(const row_system *s, bool is_mirrored, range rows, int64_t j, range vectors)
{
    for (int64_t i = rows.first; i < rows.end; i++) {
        const scalar factor = multiplier(s, is_mirrored, i, j);
        for (int64_t v = vectors.first; v < vectors.end; v++)
            row_of(s, i)[v] = subtract_product(row_of(s, i)[v], factor, row_of(s, j)[v]);
    }
}

/* A block's part of a substitution. */
OUT_OF_LINE void sweep_block(row_system s, sweep_kind kind, bool is_forward, range block, range vectors)
{
    const bool is_mirrored = !is_forward && s.t->steps.entries == LOWER_ENTRIES;
    for (int64_t step = 0; step < block.end - block.first; step++) {
        const int64_t j = is_forward ? block.first + step : block.end - 1 - step;
        if (kind == FULL_SWEEP) {
            const divisor d = divisor_for(multiplier(&s, is_mirrored, j, j));
            for (int64_t v = vectors.first; v < vectors.end; v++)
                row_of(&s, j)[v] = quotient(row_of(&s, j)[v], d);
        }
        subtract_row(&s, is_mirrored, is_forward ? (range){j + 1, block.end} : (range){block.first, j}, j,
                     vectors);
    }
    subtract_block(&s, is_mirrored, is_forward ? (range){block.end, s.m} : (range){0, block.first}, block,
                   vectors);
}

static void sweep(const row_system *s, sweep_kind kind, bool is_forward)
{
    const int64_t blocks = kind == NO_SWEEP ? 0 : DIVIDE_UP(s->n, BLOCK);
    for (int64_t step = 0; step < blocks; step++) {
        const int64_t first = (is_forward ? step : blocks - 1 - step) * BLOCK;
        sweep_block(*s, kind, is_forward, (range){first, MIN(first + BLOCK, s->n)},
                    (range){s->of_a, s->of_both});
    }
}

INLINE int64_t pivot_row(const row_system *s, int64_t j)
{
    int64_t pivot = j;
    element largest = 0;
    for (int64_t i = j; i < s->m; i++) {
        const element size = pivot_size(entry_of(s, i, j))[0];
        if (__builtin_expect(size > largest, 0)) {
            largest = size;
            pivot = i;
        }
    }
    return pivot;
}

/* Step j in the vectors before `end`. */
INLINE void eliminate_column(const row_system *s, int64_t j, int64_t end)
{
    const int64_t v = j / LANES;
    const real beyond = lane_numbers() - REAL(j % LANES);
    const divisor d = divisor_for(entry_of(s, j, j));
    const scalar u = row_of(s, j)[v];
    for (int64_t i = j + 1; i < s->m; i++) {
        scalar *row = row_of(s, i);
        const scalar l = quotient(entry_of(s, i, j), d);
        row[v] = choose(beyond > 0, subtract_product(row[v], l, u), choose(beyond == 0, l, row[v]));
        for (int64_t w = v + 1; BLOCK_VECTORS > 1 && w < end; w++)
            row[w] = subtract_product(row[w], l, row_of(s, j)[w]);
    }
}

/* B is swept forward on the way. */
static void factor_lu(row_system s)
{
    for (int64_t first = 0; first < s.k; first += BLOCK) {
        const range block = {first, MIN(first + BLOCK, s.k)};
        const int64_t after = MIN((first + BLOCK) / LANES, s.of_a);
        const range exchanged = {s.t->p.right.rows > 0 ? 0 : first / LANES, s.of_both};
        for (int64_t j = block.first; j < block.end; j++) {
            s.pivots[j] = (int32_t)pivot_row(&s, j) + 1;
            exchange_rows(&s, j, s.pivots[j] - 1, exchanged);
            eliminate_column(&s, j, after);
        }
        sweep_block(s, UNIT_SWEEP, true, block, (range){after, s.of_both});
    }
}

/* In a longer block, the roundings of the diagonal add up to more than LAPACK's. */
static void factor_cholesky(row_system s)
{
    for (int64_t first = 0; first < s.n; first += LEAST_BLOCK) {
        const range block = {first, MIN(first + LEAST_BLOCK, s.n)};
        for (int64_t j = block.first; j < block.end; j++) {
            const int64_t v = j / LANES;
            scalar *row = row_of(&s, j);
            const element diagonal = WITH_PRECISION(sqrt)(*place_of(row, j));
            const real beyond = lane_numbers() - REAL(j % LANES);
            scale_column(REAL(1 / diagonal), row + v, s.of_a - v);
            row[v] = choose(beyond > 0, row[v], choose(beyond == 0, from_real(REAL(diagonal)), zero()));
            subtract_row(&s, true, (range){j + 1, block.end}, j, (range){v, s.of_a});
        }
        subtract_block(&s, true, (range){block.end, s.n}, block, (range){0, s.of_a});
    }
    keep_triangle(&s, BLOCK_VECTORS > 1 ? UPPER_ENTRIES : ALL_ENTRIES);
}

/* Returns the info. */
static int load_and_factor(row_system *s)
{
    const task *t = s->t;
    if (!load_a(s))
        return ORTHON_INFO_NOT_FINITE;
    load_b(s);
    scale_rows(s, s->root_of_scale * s->root_of_scale, (range){0, s->of_both});
    for (int64_t j = 0; reads_pivots(t) && j < s->n; j++) {
        const int32_t pivot = t->pivots[s->index * s->n + j];
        if (is_bad_row_number(pivot, s->n))
            return ORTHON_INFO_BAD_PIVOTS;
        exchange_rows(s, j, pivot - 1, (range){s->of_a, s->of_both});
    }
    if (t->steps.factors == BY_LU)
        factor_lu(*s);
    if (t->steps.factors == BY_CHOLESKY)
        factor_cholesky(*s);
    for (int64_t j = 0; !t->steps.is_determinant && j < s->k; j++)
        if (is_bad_pivot(t, entry_of(s, j, j))[0])
            return (int)j + 1;
    return ORTHON_INFO_OK;
}

static void store_factors(const row_system *s)
{
    const real undo = over_binade(s->root_of_scale);
    if (s->t->steps.factors == BY_CHOLESKY) {
        scale_rows(s, undo, (range){0, s->of_a});
        move_transposed(s, s->t->p.right, false);
        return;
    }
    for (int64_t i = 0; undo[0] != 1 && i < s->k; i++)
        for (int64_t v = i / LANES; v < s->of_a; v++)
            row_of(s, i)[v] = scale(choose_real(lane_numbers() >= REAL(i - v * LANES), undo * undo, REAL(1)),
                                    row_of(s, i)[v]);
    move_rows(s, s->t->p.right, 0, false);
}

static void store_determinant_of(const row_system *s, bool is_finite)
{
    long_product p = {from_real(is_finite ? REAL(1) : NOT_A_NUMBER), REAL(0)};
    for (int64_t j = 0; is_finite && j < s->n; j++)
        p = times_pivot(p, entry_of(s, j, j), (flag){} - (s->pivots[j] != j + 1),
                        2 * exponent_of(s->root_of_scale));
    store_determinant(s->t, s->index, real_part(p.fraction)[0], imaginary_part(p.fraction)[0], p.exponent[0]);
}

void CLASSED(rows_system)(const problem *p, int64_t index, arena *scratch)
{
    const task *t = task_of(p);
    row_system s = {t,
                    index,
                    p->a.rows,
                    p->a.columns,
                    MIN(p->a.rows, p->a.columns),
                    .of_a = DIVIDE_UP(p->a.columns, LANES)};
    s.of_both = s.of_a + DIVIDE_UP(right_hand_sides(t), LANES);
    s.pitch = s.of_both | 1;
    s.at = arena_take(scratch, ROUND_UP(s.m, LANES) * s.pitch * (int64_t)sizeof(scalar));
    s.pivots = arena_take(scratch, s.k * (int64_t)sizeof *s.pivots);
    if (!scratch->memory)
        return;

    const int info = load_and_factor(&s);
    if (p->info)
        p->info[index] = info;
    for (int64_t j = 0; t->operation == ORTHON_LU_FACTOR && j < s.k; j++)
        t->pivots[index * s.k + j] = info < 0 ? (int32_t)j + 1 : s.pivots[j];
    for (int64_t i = 0; spoils_results(t, info) && i < s.m * s.pitch; i++)
        s.at[i] = make_scalar(NOT_A_NUMBER, NOT_A_NUMBER);
    if (t->steps.is_determinant) {
        store_determinant_of(&s, info == ORTHON_INFO_OK);
    } else if (p->right.rows > 0) {
        store_factors(&s);
    } else {
        sweep(&s, t->steps.factors == BY_LU ? NO_SWEEP : t->steps.forward, true);
        sweep(&s, t->steps.backward, false);
        move_rows(&s, p->left, s.of_a, false);
    }
}

#include "cpu/cores/reflectors.h"

/* Few reflectors, or small ones, are applied one by one. */
static bool is_worth_blocks(int64_t rows, int64_t count)
{
    enum { FEW = 12, SMALL_REALS = 2400 };
    return count > FEW && padded(rows) * count * PARTS > SMALL_REALS;
}

/* Larger blocks make better products, but more work goes into their T. */
static int64_t block_for(int64_t count)
{
    return count <= (TYPE == ORTHON_FLOAT32 ? 128 : 224) ? 16
           : count <= 1024                               ? 32
           : count <= (int64_t)160 * GRAIN * PARTS       ? 64
                                                         : BLOCK;
}

reflectors take_reflectors(arena *scratch, panel v, int64_t rows, int64_t count, int64_t max_block)
{
    reflectors h = {.v = v, .rows = rows, .count = count, .has_triangles = is_worth_blocks(rows, count)};
    h.block = h.has_triangles ? MIN(block_for(count), max_block) : BLOCK;
    h.t = take_panel(scratch, h.block, h.has_triangles ? count : 0);
    h.taus = TAKE(scratch, count, scalar);
    return h;
}

size_t reflecting_bytes(int64_t count, int64_t columns)
{
    arena counter = {nullptr, 0, 0};
    take_panel(&counter, block_for(count), MAX(MIN(columns, SLAB), block_for(count)));
    return 2 * counter.used;
}

/* Column j of T is τ_j on the diagonal, and above that -τ_j T Vᴴ v_j. */
void form_triangle(arena scratch, const reflectors *h, span which)
{
    if (!h->has_triangles)
        return;
    const int64_t width = length_of(which);
    const panel v = from_entry(h->v, which.first, which.first);
    const panel t = column(h->t, which.first);
    const panel gram = take_panel(&scratch, width, width);
    multiply(width, width, reach_of(h, which.end) - which.first, adjoint_of(v), plain(v), ASSIGN, gram);
    clear_columns(h->t, which);
    for (int64_t j = 0; j < width; j++) {
        const scalar tau = h->taus[which.first + j];
        scalar factors[BLOCK];
        for (int64_t i = 0; i < j; i++)
            factors[i] = mul(negate(tau), entry(gram, i, j));
        add_columns((span){0, padded(j)}, j, t, factors, column(t, j));
        set_entry(t, j, j, tau);
    }
}

static void form_one_triangle(const crew *alone, const void *job, int64_t number)
{
    const reflectors *h = job;
    form_triangle(scratch_of(alone), h, piece(number, h->block, h->count));
}

void form_triangles(const crew *c, const reflectors *h)
{
    crew_loop(c, form_one_triangle, h, DIVIDE_UP(h->count, h->block));
}

static void apply_singly(const reflectors *h, span which, bool is_adjoint, panel c, int64_t columns)
{
    for (int64_t i = 0; i < length_of(which); i++) {
        const int64_t j = is_adjoint ? which.first + i : which.end - 1 - i;
        const int64_t top = grain_below(j);
        const scalar tau = is_adjoint ? conjugate(h->taus[j]) : h->taus[j];
        on_columns()->reflect(padded(reach_of(h, j + 1)) - top, columns, from_entry(c, top, 0),
                              from_entry(h->v, top, j), (const real *)&tau);
    }
}

void apply_block(arena scratch, const reflectors *h, span which, bool is_adjoint, panel c, int64_t columns)
{
    if (!h->has_triangles) {
        apply_singly(h, which, is_adjoint, c, columns);
        return;
    }
    const int64_t width = length_of(which);
    const int64_t rows = padded(reach_of(h, which.end)) - which.first;
    const panel v = from_entry(h->v, which.first, which.first);
    const operand t = {column(h->t, which.first), is_adjoint};
    const panel products = take_panel(&scratch, width, MIN(columns, SLAB));
    const panel weights = take_panel(&scratch, width, MIN(columns, SLAB));
    for (int64_t j = 0; j < columns; j += SLAB) {
        const int64_t count = MIN(columns - j, SLAB);
        const panel slab = from_entry(c, which.first, j);
        multiply(width, count, reach_of(h, which.end) - which.first, adjoint_of(v), plain(slab), ASSIGN,
                 products);
        multiply(width, count, width, t, plain(products), ASSIGN, weights);
        multiply(rows, count, width, plain(v), plain(weights), SUBTRACT, slab);
    }
}

void apply_reflectors(arena scratch, const reflectors *h, panel c, int64_t columns, int64_t last_row)
{
    const int64_t block = h->has_triangles ? h->block : 4;
    for (int64_t number = DIVIDE_UP(h->count, block) - 1; number >= 0; number--) {
        const span which = piece(number, block, h->count);
        const int64_t skipped = MAX(which.first - last_row, 0);
        if (skipped < columns)
            apply_block(scratch, h, which, false, column(c, skipped), columns - skipped);
    }
}

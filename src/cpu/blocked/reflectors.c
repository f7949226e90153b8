#include "cpu/blocked/reflectors.h"

#include "math/reflector.h"

/* So few are applied one by one. */
enum { FEW_REFLECTORS = 12 };

/* Larger blocks make better products, but more work goes into their T. */
static int64_t block_for(int64_t count)
{
    return count <= 3 * GRAIN ? 16 : count <= 48 * GRAIN ? 32 : count <= 160 * GRAIN ? 64 : BLOCK;
}

reflectors take_reflectors(arena *scratch, panel v, int64_t rows, int64_t count, int64_t max_block)
{
    reflectors h = {.v = v, .rows = rows, .count = count, .block = MIN(block_for(count), max_block)};
    h.t = take_panel(scratch, h.block, count > FEW_REFLECTORS ? count : 0);
    h.taus = TAKE(scratch, count, scalar);
    return h;
}

size_t reflecting_bytes(int64_t count, int64_t columns)
{
    arena counter = {NULL, 0, 0};
    take_panel(&counter, block_for(count), MAX(MIN(columns, SLAB), block_for(count)));
    return 2 * counter.used;
}

reflection turn_into_reflector(panel x, int64_t clear_from, int64_t top, int64_t rows)
{
    const span live = {grain_below(top), padded(rows)};
    const scalar alpha = entry(x, top, 0);
    clear_rows(x, (span){clear_from, top + 1});
    reflection r = {0, zero(), zero()};
    const scalar head = make_reflector(alpha, real_part(inner_product(live, x, x)), &r.beta).head;
    if (abs2(head) > 0) {
        r.tau = make_scalar(-real_part(head) / r.beta, -imaginary_part(head) / r.beta);
        r.inverse_head = inverse(head);
    }
    scale_rows(live, r.inverse_head, x);
    set_entry(x, top, 0, from_real(1));
    return r;
}

/* Column j of T is τ_j on the diagonal, and above that -τ_j T Vᴴ v_j. */
void form_triangle(arena scratch, const reflectors *h, span which)
{
    if (h->count <= FEW_REFLECTORS)
        return;
    const int64_t width = length_of(which);
    const panel v = from_entry(h->v, which.first, which.first);
    const panel t = column(h->t, which.first);
    const panel gram = take_panel(&scratch, width, width);
    multiply(width, width, h->rows - which.first, adjoint_of(v), plain(v), ASSIGN, gram);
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
        on_columns()->reflect(padded(h->rows) - top, columns, from_entry(c, top, 0), from_entry(h->v, top, j),
                              (const real *)&tau);
    }
}

void apply_block(arena scratch, const reflectors *h, span which, bool is_adjoint, panel c, int64_t columns)
{
    if (h->count <= FEW_REFLECTORS) {
        apply_singly(h, which, is_adjoint, c, columns);
        return;
    }
    const int64_t width = length_of(which);
    const int64_t rows = padded(h->rows) - which.first;
    const panel v = from_entry(h->v, which.first, which.first);
    const operand t = {column(h->t, which.first), is_adjoint};
    const panel products = take_panel(&scratch, width, MIN(columns, SLAB));
    const panel weights = take_panel(&scratch, width, MIN(columns, SLAB));
    for (int64_t j = 0; j < columns; j += SLAB) {
        const int64_t count = MIN(columns - j, SLAB);
        const panel slab = from_entry(c, which.first, j);
        multiply(width, count, h->rows - which.first, adjoint_of(v), plain(slab), ASSIGN, products);
        multiply(width, count, width, t, plain(products), ASSIGN, weights);
        multiply(rows, count, width, plain(v), plain(weights), SUBTRACT, slab);
    }
}

void apply_reflectors(arena scratch, const reflectors *h, panel c, int64_t columns, int64_t last_row)
{
    for (int64_t number = DIVIDE_UP(h->count, h->block) - 1; number >= 0; number--) {
        const span which = piece(number, h->block, h->count);
        const int64_t skipped = MAX(which.first - last_row, 0);
        if (skipped < columns)
            apply_block(scratch, h, which, false, column(c, skipped), columns - skipped);
    }
}

#include "cpu/cores/divide.h"

#include <stdatomic.h>

void take_band(arena *scratch, int64_t n, bool is_bidiagonal, bool wants_vectors, band *b)
{
    *b = (band){.n = n, .is_bidiagonal = is_bidiagonal, .sides = wants_vectors ? 1 + is_bidiagonal : 0};
    secular_equation *s = &b->equation;
    real **const reals[] = {&b->d,       &b->e, &b->values,  &b->edges[0], &b->edges[1], &s->poles,
                            &s->weights, &s->z, &s->origins, &s->shifts,   &s->edges[0], &s->edges[1]};
    int32_t **const numbers[] = {&b->order, &b->slots, &b->deflated, &b->targets, &s->places};
    for (int i = 0; i < COUNT(reals); i++)
        *reals[i] = TAKE(scratch, n, real);
    for (int i = 0; i < COUNT(numbers); i++)
        *numbers[i] = TAKE(scratch, n, int32_t);
    b->halves = TAKE(scratch, n, uint8_t);
    for (int side = 0; side < b->sides; side++) {
        b->vectors[side] = take_panel(scratch, n, n);
        b->gathered[side] = take_panel(scratch, n, n);
    }
}

static void read_leaf(const band *b, span rows, leaf *l)
{
    const int64_t last = length_of(rows) - 1;
    for (int64_t i = 0; i < LEAF; i++) {
        l->d[i] = i <= last ? b->d[rows.first + i] : 0;
        l->e[i] = i < last ? b->e[rows.first + i] : 0;
    }
    l->has_null = b->is_bidiagonal && rows.end < b->n;
    if (l->has_null)
        l->d[last] = 0;
    if (!b->is_bidiagonal) {
        l->d[0] -= rows.first > 0 ? absolute(b->e[rows.first - 1]) : 0;
        l->d[last] -= absolute(b->e[rows.end - 1]);
    }
}

static void write_leaf(const band *b, span rows, const leaf *l)
{
    const int64_t size = length_of(rows);
    for (int64_t i = 0; i < size; i++) {
        b->values[rows.first + i] = l->d[i];
        b->edges[0][rows.first + i] = l->vectors[RIGHT][i][0];
        b->edges[1][rows.first + i] = l->vectors[RIGHT][i][size - 1];
    }
    for (int64_t i = 0; i < size - l->has_null; i++) {
        int64_t rank = 0;
        for (int64_t j = 0; j < size - l->has_null; j++)
            rank += (l->d[j] < l->d[i]) | ((l->d[j] == l->d[i]) & (j < i));
        b->order[rows.first + rank] = (int32_t)(rows.first + i);
    }

    /* A last leaf's padding falls in that of the columns. */
    for (int side = 0; side < b->sides; side++) {
        clear_columns(b->vectors[side], rows);
        for (int64_t i = 0; i < size; i++)
            memcpy(from_entry(b->vectors[side], rows.first, rows.first + i).at, l->vectors[side][i],
                   sizeof l->vectors[side][i]);
    }
}

typedef struct {
    const band *b;
    atomic_bool *has_failed;
    int depth; /* of the parts that threads solve alone */
} divide_job;

static void solve_leaves(const crew *, const void *shared, int64_t item)
{
    const divide_job *job = shared;
    const band *b = job->b;
    const span own = piece(item, LEAVES_TOGETHER, DIVIDE_UP(b->n, LEAF));
    leaf leaves[LEAVES_TOGETHER];
    for (int64_t i = own.first; i < own.end; i++)
        read_leaf(b, piece(i, LEAF, b->n), &leaves[i - own.first]);
    if (!on_leaves()->solve(leaves, (int)length_of(own), b->is_bidiagonal, b->sides > LEFT))
        *job->has_failed = true;
    for (int64_t i = own.first; i < own.end; i++)
        write_leaf(b, piece(i, LEAF, b->n), &leaves[i - own.first]);
}

static void merge_part(const crew *c, const band *b, int depth, int64_t i)
{
    const span whole = {part_start(b, depth, i), part_start(b, depth, i + 1)};
    const int64_t cut = part_start(b, depth + 1, 2 * i + 1);
    if (whole.first < cut && cut < whole.end)
        merge_parts(c, b, whole, cut);
}

static int full_depth(const band *b)
{
    int depth = 0;
    while ((int64_t)LEAF << depth < b->n)
        depth++;
    return depth;
}

static void solve_part(const crew *alone, const void *shared, int64_t part)
{
    const divide_job *job = shared;
    for (int below = full_depth(job->b) - job->depth - 1; below >= 0; below--)
        for (int64_t i = part << below; i < (part + 1) << below; i++)
            merge_part(alone, job->b, job->depth + below, i);
}

bool solve_halves(const crew *c, const band *b)
{
    atomic_bool has_failed = false;
    divide_job job = {b, &has_failed, 1};
    crew_loop(c, solve_leaves, &job, DIVIDE_UP(b->n, (int64_t)LEAF * LEAVES_TOGETHER));
    if (has_failed)
        return false;

    /* Threads merge small parts alone, at least until each has had one. */
    enum { WORTH_A_CREW = 128 };
    while (1 << job.depth < c->size && b->n >> job.depth > WORTH_A_CREW)
        job.depth++;
    crew_loop(c, solve_part, &job, (int64_t)1 << job.depth);
    for (int depth = job.depth - 1; depth > 0; depth--)
        for (int64_t i = 0; i < (int64_t)1 << depth; i++)
            merge_part(c, b, depth, i);
    return true;
}

void merge_halves(const crew *c, const band *b)
{
    merge_part(c, b, 0, 0);
}

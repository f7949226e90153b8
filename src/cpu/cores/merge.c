/* One merge of divide and conquer (divide.h).
 *
 * In the basis of the halves' vectors, a tridiagonal part is D + ρ z zᵀ. A bidiagonal one is D with z in the
 * row of the pivot, the first half's null vector, whose pole is zero. A slot is deflated, and keeps its value
 * and vectors, if its z is negligible, or once its z has been rotated into that of a pole within the
 * tolerance. The live slots give a secular equation. Its roots go in the first slots, and their vectors are
 * products of the live ones. */
#include "math/merge.h"
#include "cpu/cores/divide.h"
#include "math/rotation.h"

/* In the scale of a merge. */
#define TOLERANCE (MERGE_UNIT * EPSILON / 2)

/* The rows in which a slot's vectors are not zero. */
enum { TOP = 1, BOTTOM = 2, BOTH = TOP | BOTTOM };

/* Slots and rows count from the part's first. */
typedef struct {
    int64_t size, cut, first;
    bool is_bidiagonal, has_null;
    int sides;
    real factor, undo;
    real *values, *edges[2];
    panel vectors[2], gathered[2];
    secular_equation s;
    int32_t *order, *slots;      /* of each pole */
    int32_t *deflated, *targets; /* slots by ascending value, and where they move to */
    int64_t deflated_count;
    uint8_t *halves;
    int64_t with_top, top_only; /* poles, which are gathered in the order TOP, BOTH, BOTTOM */
    int64_t width;
} merge;

static merge start_merge(const band *b, span whole, int64_t cut)
{
    const int64_t at = whole.first;
    const secular_equation *s = &b->equation;
    merge g = {
        .size = length_of(whole),
        .cut = cut - at,
        .first = at,
        .is_bidiagonal = b->is_bidiagonal,
        .has_null = b->is_bidiagonal && whole.end < b->n,
        .sides = b->sides,
        .values = b->values + at,
        .edges = {b->edges[0] + at, b->edges[1] + at},
        .s = {0,
              b->is_bidiagonal,
              0,
              s->poles + at,
              s->weights + at,
              s->z + at,
              s->origins + at,
              s->shifts + at,
              {s->edges[0] + at, s->edges[1] + at},
              s->places + at},
        .order = b->order + at,
        .slots = b->slots + at,
        .deflated = b->deflated + at,
        .targets = b->targets + at,
        .halves = b->halves + at,
    };
    for (int side = 0; side < b->sides; side++) {
        g.vectors[side] = from_entry(b->vectors[side], at, at);
        g.gathered[side] = from_entry(b->gathered[side], at & -(int64_t)GRAIN, at);
    }
    return g;
}

/* Scales the part, and sets z from the edges at the cut, where the band has d and e. */
static void couple(merge *g, real d, real e, real *z)
{
    uint32_t magnitude = include_magnitude(real_magnitude(d), e);
    for (int64_t i = 0; i < g->size; i++)
        magnitude = include_magnitude(magnitude, g->values[i]);
    const scaling by = merge_scaling(magnitude);
    g->factor = by.apply;
    g->undo = by.undo;
    for (int64_t i = 0; i < g->cut; i++) {
        z[i] = d * g->factor * g->edges[1][i];
        g->edges[1][i] = 0;
    }
    for (int64_t i = g->cut; i < g->size; i++) {
        z[i] = e * g->factor * g->edges[0][i];
        g->edges[0][i] = 0;
    }
    memset(g->halves, TOP, (size_t)g->cut);
    memset(g->halves + g->cut, BOTTOM, (size_t)(g->size - g->cut));
}

/* Rotates the z of slot `from` into that of `into`, with the right vectors or with all. The rotation is made
 * in double precision, as a long chain of them may go into one slot. */
static void absorb(merge *g, real *z, int64_t into, int64_t from, bool turns_left)
{
    const double length = sqrt((double)z[into] * (double)z[into] + (double)z[from] * (double)z[from]);
    const real c = (real)((double)z[into] / length);
    const real s = (real)((double)z[from] / length);
    z[into] = (real)length;
    for (int i = 0; i < 2; i++)
        rotate((rotation){c, s}, &g->edges[i][into], &g->edges[i][from]);
    g->halves[into] |= g->halves[from];
    const span rows = {g->halves[into] & TOP ? 0 : g->cut, g->halves[into] & BOTTOM ? g->size : g->cut};
    for (int side = 0; side < MIN(g->sides, 1 + turns_left); side++)
        on_matrices()->rotate(length_of(rows), c, s, from_entry(g->vectors[side], rows.first, into).at,
                              from_entry(g->vectors[side], rows.first, from).at);
}

static void add_live(merge *g, int64_t slot)
{
    g->slots[g->s.count] = (int32_t)slot;
    g->s.poles[g->s.count++] = g->values[slot] * g->factor;
}

/* Goes through the slots by ascending value, and makes each live or deflated. */
static void deflate(merge *g, real *z)
{
    if (g->is_bidiagonal) {
        add_live(g, g->cut - 1);
        if (g->has_null && absolute(z[g->size - 1]) > TOLERANCE)
            absorb(g, z, g->cut - 1, g->size - 1, false);
    }
    const int64_t ends[] = {g->cut - g->is_bidiagonal, g->size - g->has_null};
    const real *values = g->values - g->first;
    for (int64_t i = 0, j = g->cut; i < ends[0] || j < ends[1];) {
        const bool takes_top = j == ends[1] || (i < ends[0] && values[g->order[i]] <= values[g->order[j]]);
        const int64_t slot = g->order[takes_top ? i : j] - g->first;
        i += takes_top;
        j += !takes_top;
        const int64_t last = g->s.count - 1;
        if (absolute(z[slot]) > TOLERANCE) {
            if (last < 0 || g->values[slot] * g->factor - g->s.poles[last] > TOLERANCE) {
                add_live(g, slot);
                continue;
            }
            absorb(g, z, g->slots[last], slot, !g->is_bidiagonal || last > 0);
        }
        g->deflated[g->deflated_count++] = (int32_t)slot;
    }
}

/* For a tridiagonal part z carries a factor ρ, so the weights are z² / ρ. */
static void set_equation(merge *g, const real *z, real rho)
{
    secular_equation *s = &g->s;
    int64_t counts[BOTH + 1] = {};
    for (int64_t j = 0; j < s->count; j++) {
        const int64_t slot = g->slots[j];
        s->z[j] = absolute(z[slot]) < TOLERANCE ? TOLERANCE : z[slot]; /* only a pivot's is so small */
        s->weights[j] = s->z[j] * s->z[j] / rho;
        s->total_weight += s->weights[j];
        s->edges[0][j] = g->edges[0][slot];
        s->edges[1][j] = g->edges[1][slot];
        counts[g->halves[slot]]++;
    }
    g->top_only = counts[TOP];
    g->with_top = counts[TOP] + counts[BOTH];
    int64_t next[] = {[TOP] = 0, [BOTH] = g->top_only, [BOTTOM] = g->with_top};
    for (int64_t j = 0; j < s->count; j++)
        s->places[j] = (int32_t)next[g->halves[g->slots[j]]]++;
}

/* Moves the deflated values out of the slots of the roots, into those that live poles leave. */
static void make_room(merge *g)
{
    for (int64_t i = 0, j = 0; i < g->deflated_count; i++) {
        const int32_t slot = g->targets[i] = g->deflated[i];
        if (slot >= g->s.count)
            continue;
        while (g->slots[j] < g->s.count)
            j++;
        const int32_t target = g->targets[i] = g->slots[j++];
        g->values[target] = g->values[slot];
        g->edges[0][target] = g->edges[0][slot];
        g->edges[1][target] = g->edges[1][slot];
    }
}

static void copy_vectors(const merge *g, span rows, int64_t slot, const panel to[2], int64_t j)
{
    for (int side = 0; side < g->sides; side++)
        copy_rows(rows, column(g->vectors[side], slot), column(to[side], j));
}

static void solve_and_gather(const crew *, const void *job, int64_t item)
{
    const merge *g = job;
    const span own = piece(item, g->width, g->s.count);
    on_roots()->find(&g->s, own.first, (int)length_of(own));
    for (int64_t j = own.first; g->sides > 0 && j < own.end; j++) {
        const int halves = g->halves[g->slots[j]];
        const span rows = {halves & TOP ? 0 : g->cut, halves & BOTTOM ? g->size : g->cut};
        copy_vectors(g, rows, g->slots[j], g->gathered, g->s.places[j]);
    }
}

static void correct_and_move(const crew *, const void *job, int64_t item)
{
    const merge *g = job;
    const span own = piece(item, g->width, g->s.count);
    on_poles()->exact_z(&g->s, own.first, length_of(own));
    const int64_t items = DIVIDE_UP(g->s.count, g->width);
    for (int64_t i = item; g->sides > 0 && i < g->deflated_count; i += items)
        if (g->targets[i] != g->deflated[i])
            copy_vectors(g, (span){0, g->size}, g->deflated[i], g->vectors, g->targets[i]);
}

/* Merges the roots, in the slots `roots`, with the deflated values. */
static void set_order(const merge *g, span roots, const int32_t *others)
{
    for (int64_t i = roots.first, j = 0, at = 0; i < roots.end || j < g->deflated_count; at++) {
        const bool takes_root =
            j == g->deflated_count || (i < roots.end && g->values[i] <= g->values[others[j]]);
        g->order[at] = (int32_t)(g->first + (takes_root ? i++ : others[j++]));
    }
}

/* With no other pole, the pivot's value is |z|, however small. */
static void keep_pivot(const merge *g, real z)
{
    const int64_t pivot = g->cut - 1;
    g->values[pivot] = absolute(z) * g->undo;
    if (g->sides > LEFT)
        *from_entry(g->vectors[LEFT], pivot, pivot).at = with_sign_of(1, z);
    set_order(g, (span){pivot, pivot + 1}, g->deflated);
}

/* Rounding must not put a root below the one before. */
static void set_values(const merge *g)
{
    for (int64_t i = 0; i < g->s.count; i++) {
        const real origin = g->s.origins[i];
        const real shift = g->s.shifts[i];
        const real value =
            g->undo * (g->is_bidiagonal ? exact_root(origin * origin + shift) : origin + shift);
        g->values[i] = i > 0 ? MAX(value, g->values[i - 1]) : value;
    }
}

void merge_parts(const crew *c, const band *b, span whole, int64_t cut)
{
    merge g = start_merge(b, whole, cut);
    const real e = b->e[cut - 1];
    real *z = g.s.origins; /* by slot, until the roots need the room */
    couple(&g, g.is_bidiagonal ? b->d[cut - 1] : absolute(e), e, z);
    deflate(&g, z);
    if (g.is_bidiagonal && g.s.count == 1) {
        keep_pivot(&g, z[g.cut - 1]);
        return;
    }
    set_equation(&g, z, g.is_bidiagonal ? 1 : absolute(e) * g.factor);
    make_room(&g);

    g.width = MIN(slab_width(c->size, g.s.count, GRAIN), ROOTS_TOGETHER);
    crew_loop(c, solve_and_gather, &g, DIVIDE_UP(g.s.count, g.width));
    crew_loop(c, correct_and_move, &g, DIVIDE_UP(g.s.count, g.width));
    combine_vectors(c, &(combination){&g.s, g.sides, g.size, g.cut, g.with_top, g.top_only, g.gathered,
                                      g.vectors, g.edges});
    set_values(&g);
    set_order(&g, (span){0, g.s.count}, g.targets);
}

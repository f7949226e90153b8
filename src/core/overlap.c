/* The elements of a view start at lowest + Σ index · stride, with positive strides. So two views overlap
 * if a sum of bounded multiples of their strides falls in a window, which a depth-first search decides. */
#include "core/overlap.h"

#include <stdlib.h>

#include "core/view.h"

enum { MAX_TERMS = 6, SEARCH_STEPS = 1 << 16 };

typedef struct {
    int64_t stride; /* in bytes, not negative */
    int64_t last;   /* the largest index */
} term;

/* Terms in order of falling stride. */
typedef struct {
    term terms[MAX_TERMS];
    int count;
} term_list;

static void insert(term_list *list, term new_term)
{
    int place = list->count++;
    for (; place > 0 && list->terms[place - 1].stride < new_term.stride; place--)
        list->terms[place] = list->terms[place - 1];
    list->terms[place] = new_term;
}

static void add_terms(term_list *list, const orthon_view *view)
{
    const int64_t sizes[] = {view->batch, view->rows, view->columns};
    const int64_t strides[] = {view->batch_stride, view->row_stride, view->column_stride};
    for (int axis = 0; axis < COUNT(sizes); axis++)
        if (sizes[axis] > 1)
            insert(list, (term){llabs(strides[axis]) * element_bytes(view->type), sizes[axis] - 1});
}

/* The addresses at which the lowest and the highest element start. */
typedef struct {
    int64_t lowest, highest;
} extent;

static extent extent_of(const orthon_view *view)
{
    const int64_t reaches[] = {(view->batch - 1) * view->batch_stride, (view->rows - 1) * view->row_stride,
                               (view->columns - 1) * view->column_stride};
    extent e = {(int64_t)(intptr_t)view->data, (int64_t)(intptr_t)view->data};
    for (int axis = 0; axis < COUNT(reaches); axis++) {
        e.lowest += MIN(reaches[axis], 0) * element_bytes(view->type);
        e.highest += MAX(reaches[axis], 0) * element_bytes(view->type);
    }
    return e;
}

/* Joins terms of equal stride and drops those of stride zero, which keeps the search narrow. */
static void simplify(term_list *list)
{
    int kept = 0;
    for (int i = 0; i < list->count && list->terms[i].stride > 0; i++) {
        if (kept > 0 && list->terms[kept - 1].stride == list->terms[i].stride)
            list->terms[kept - 1].last += list->terms[i].last;
        else
            list->terms[kept++] = list->terms[i];
    }
    list->count = kept;
}

/* Whether `count` terms, whose largest sum is `reach`, have a sum from `low` to `high`. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep
static bool reaches(const term *terms, int count, int64_t reach, int64_t low, int64_t high, int *steps)
{
    if (high < 0 || low > reach)
        return false;
    if (count == 0)
        return true;
    const int64_t stride = terms->stride;
    const int64_t rest = reach - stride * terms->last;
    const int64_t last = MIN(terms->last, high / stride);
    for (int64_t i = low > rest ? DIVIDE_UP(low - rest, stride) : 0; i <= last; i++) {
        if (++*steps > SEARCH_STEPS)
            return true;
        if (reaches(terms + 1, count - 1, rest, low - i * stride, high - i * stride, steps))
            return true;
    }
    return false;
}

static bool views_overlap(const orthon_view *a, extent of_a, const orthon_view *b, extent of_b)
{
    if (of_a.highest + element_bytes(a->type) <= of_b.lowest ||
        of_b.highest + element_bytes(b->type) <= of_a.lowest)
        return false;
    term_list list = {.count = 0};
    add_terms(&list, a);
    add_terms(&list, b);
    simplify(&list);

    /* Count up from the bottom of a and down from the top of b: the two sums must close the gap. */
    const int64_t gap = of_b.highest - of_a.lowest;
    const int64_t reach = (of_a.highest - of_a.lowest) + (of_b.highest - of_b.lowest);
    int steps = 0;
    return reaches(list.terms, list.count, reach, gap - element_bytes(a->type) + 1,
                   gap + element_bytes(b->type) - 1, &steps);
}

bool find_overlap(const orthon_view *views, int count, int *later, int *earlier)
{
    extent extents[MAX_VIEWS];
    for (*later = 0; *later < count; ++*later) {
        if (view_is_empty(&views[*later]))
            continue;
        extents[*later] = extent_of(&views[*later]);
        for (*earlier = 0; *earlier < *later; ++*earlier)
            if (!view_is_empty(&views[*earlier]) &&
                views_overlap(&views[*later], extents[*later], &views[*earlier], extents[*earlier]))
                return true;
    }
    return false;
}

bool view_overlaps_itself(const orthon_view *view)
{
    if (view_is_empty(view))
        return false;
    term_list list = {.count = 0};
    add_terms(&list, view);

    /* Each stride must clear all that the smaller ones cover. */
    int64_t covered = element_bytes(view->type);
    for (int i = list.count - 1; i >= 0; i--) {
        if (list.terms[i].stride < covered)
            return true;
        covered += list.terms[i].stride * list.terms[i].last;
    }
    return false;
}

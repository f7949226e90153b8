#include "core/validate.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/status.h"
#include "core/view.h"
#include "gpu/runtime.h"

enum { A, LEFT, VALUES, RIGHT, INFO, WORKSPACE, ARRAY_COUNT };

static const char *const names[][ARRAY_COUNT] = {
    [EIGH] = {"a", "vectors", "values", "", "info", "workspace"},
    [SVD] = {"a", "u", "values", "vh", "info", "workspace"},
    [QR] = {"a", "q", "", "r", "info", "workspace"},
};

typedef struct {
    char text[32];
} device_name;

static device_name name_device(int64_t device)
{
    device_name name = {"the host"};
    if (device != ORTHON_HOST)
        snprintf(name.text, sizeof name.text, "GPU %" PRId64, device - ORTHON_CUDA(0));
    return name;
}

orthon_status validate_context(const orthon_context *context)
{
    if (context->threads < 0)
        return FAIL(ORTHON_BAD_ARGUMENT, "threads is negative: %d", context->threads);
    if (!context->allocator.allocate != !context->allocator.release)
        return FAIL(ORTHON_BAD_ARGUMENT, "allocator needs both allocate and release");
    if (!context->workspace && context->workspace_bytes)
        return FAIL(ORTHON_BAD_ARGUMENT, "workspace is NULL, but workspace_bytes is not zero");
    if ((unsigned)context->last_stage > ORTHON_STAGE_BACK_TRANSFORM)
        return FAIL(ORTHON_BAD_ARGUMENT, "last_stage is unknown: %d", (int)context->last_stage);
    if ((unsigned)context->accuracy > ORTHON_ACCURACY_RELATIVE)
        return FAIL(ORTHON_BAD_ARGUMENT, "accuracy is unknown: %d", (int)context->accuracy);
    return ORTHON_OK;
}

orthon_status validate_triangle(orthon_triangle triangle)
{
    if (triangle != ORTHON_LOWER && triangle != ORTHON_UPPER)
        return FAIL(ORTHON_BAD_ARGUMENT, "triangle is neither ORTHON_LOWER nor ORTHON_UPPER: %d",
                    (int)triangle);
    return ORTHON_OK;
}

orthon_status validate_input(orthon_operation operation, const orthon_view *a, problem *p)
{
    if ((unsigned)operation > ORTHON_QR_R)
        return FAIL(ORTHON_BAD_ARGUMENT, "operation is unknown: %d", (int)operation);
    TRY(view_check_shape(a, "a"));
    *p = problem_for(operation, a);
    if (p->kind == EIGH && a->rows != a->columns)
        return FAIL(ORTHON_BAD_ARGUMENT, "a must be square for eigh, but is %" PRId64 " x %" PRId64, a->rows,
                    a->columns);
    TRY(view_check_shape(&p->left, names[p->kind][LEFT]));
    return view_check_shape(&p->right, names[p->kind][RIGHT]);
}

orthon_status accept_input(orthon_view *needed, const orthon_view *given, const char *name)
{
    TRY(view_check_shape(given, name));
    if (given->device != needed->device)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s is on %s, but a is on %s", name, name_device(given->device).text,
                    name_device(needed->device).text);
    if (given->type != needed->type)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s must be %s, but is %s", name, type_name(needed->type),
                    type_name(given->type));
    if (given->batch != needed->batch || given->rows != needed->rows || given->columns != needed->columns)
        return FAIL(ORTHON_BAD_ARGUMENT,
                    "%s must have the shape %" PRId64 " x %" PRId64 " x %" PRId64 ", but has %" PRId64
                    " x %" PRId64 " x %" PRId64,
                    name, needed->batch, needed->rows, needed->columns, given->batch, given->rows,
                    given->columns);
    TRY(view_check_memory(given, name));
    *needed = *given;
    return ORTHON_OK;
}

orthon_status accept_output(orthon_view *needed, const orthon_view *given, const char *name)
{
    TRY(accept_input(needed, given, name));
    if (view_overlaps_itself(given))
        return FAIL(ORTHON_BAD_ARGUMENT, "the strides of %s make its elements overlap", name);
    return ORTHON_OK;
}

orthon_view workspace_view(const orthon_context *context, int64_t device)
{
    const size_t words = MIN(context->workspace_bytes, (size_t)1 << 56) / sizeof(float);
    return orthon_row_major(context->workspace, ORTHON_FLOAT32, device, 1, 1, (int64_t)words);
}

/* Each input in turn takes the last input's place, in front of the outputs. */
orthon_status check_apart(memory_list *all)
{
    const int last = all->inputs - 1;
    for (int input = last; input >= 0; input--) {
        if (input < last && view_is_empty(&all->views[input]))
            continue;
        all->views[last] = all->views[input];
        all->names[last] = all->names[input];
        int later = 0;
        int earlier = 0;
        if (find_overlap(all->views + last, all->count - last, &later, &earlier))
            return FAIL(ORTHON_BAD_ARGUMENT, "%s overlaps %s", all->names[last + later],
                        all->names[last + earlier]);
    }
    return ORTHON_OK;
}

orthon_status check_residence(const memory_list *all)
{
    for (int i = 0; i < all->count; i++) {
        const orthon_view *view = &all->views[i];
        if (!view_is_empty(view) && !gpu_can_reach(view->data, view->device))
            return FAIL(ORTHON_BAD_ARGUMENT, "%s does not point to memory of %s", all->names[i],
                        name_device(view->device).text);
    }
    return ORTHON_OK;
}

static memory_list list_arrays(const problem *p, const orthon_context *context)
{
    const char *const *name = names[p->kind];
    return (memory_list){
        .views = {p->a, p->left, p->values, p->right, problem_info_view(p),
                  workspace_view(context, p->a.device)},
        .names = {name[A], name[LEFT], name[VALUES], name[RIGHT], name[INFO], name[WORKSPACE]},
        .count = ARRAY_COUNT,
        .inputs = 1};
}

orthon_status validate_arrays(const arrays *given, const orthon_context *context, problem *p)
{
    const char *const *name = names[p->kind];
    TRY(view_check_memory(&p->a, name[A]));
    if (p->wants_vectors)
        TRY(accept_output(&p->left, given->left, name[LEFT]));
    if (p->kind != QR)
        TRY(accept_output(&p->values, given->values, name[VALUES]));
    if (p->kind == QR || (p->kind == SVD && p->wants_vectors))
        TRY(accept_output(&p->right, given->right, name[RIGHT]));
    p->info = given->info;

    memory_list all = list_arrays(p, context);
    TRY(view_check_memory(&all.views[INFO], name[INFO]));
    return check_apart(&all);
}

orthon_status validate_residence(const problem *p, const orthon_context *context)
{
    const memory_list all = list_arrays(p, context);
    return check_residence(&all);
}

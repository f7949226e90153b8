#include "core/workspace.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "core/status.h"
#include "core/view.h"
#include "gpu/runtime.h"

enum { ALIGNMENT = 256 };

void *arena_take(arena *scratch, int64_t bytes)
{
    void *piece = scratch->memory ? scratch->memory + scratch->used : nullptr;
    scratch->used += ROUND_UP((size_t)bytes, ALIGNMENT);
    return piece;
}

orthon_view arena_take_matrices(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows,
                                int64_t columns)
{
    orthon_view view =
        orthon_column_major(nullptr, type, device, batch, ROUND_UP(rows, PITCH_ELEMENTS), columns);
    view.data = arena_take(scratch, batch * view.batch_stride * element_bytes(type));
    view.rows = rows;
    return view;
}

size_t workspace_bytes(size_t used)
{
    return used ? used + ALIGNMENT : 0;
}

/* A large block comes fresh from the system, and faults on small pages would cost as much as a QR. */
static void *allocate_on_host(size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    char *memory = malloc(bytes);
    const size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (memory && bytes >= (size_t)2 * HUGE_PAGE)
        madvise(memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static void *allocate(const orthon_allocator *allocator, const queue *q, size_t bytes)
{
    if (allocator->allocate)
        return allocator->allocate(allocator->user, bytes, q->device, q->stream);
    return q->device == ORTHON_HOST ? allocate_on_host(bytes) : gpu_allocate(q, bytes);
}

orthon_status workspace_acquire(const orthon_context *context, const queue *q, size_t used, workspace *w)
{
    *w = (workspace){{nullptr, used, 0}, nullptr};
    if (used == 0)
        return ORTHON_OK;
    const size_t bytes = workspace_bytes(used);
    char *memory = context->workspace;
    if (memory && context->workspace_bytes < bytes)
        return FAIL(ORTHON_BAD_WORKSPACE, "workspace is too small: it has %zu bytes, and the call needs %zu",
                    context->workspace_bytes, bytes);
    if (!memory)
        memory = w->allocation = allocate(&context->allocator, q, bytes);
    if (!memory)
        return FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate %zu bytes of workspace on the %s", bytes,
                    q->device == ORTHON_HOST ? "host" : "GPU");
    w->scratch.memory = memory + (-(uintptr_t)memory % ALIGNMENT);
    return ORTHON_OK;
}

void workspace_release(const orthon_context *context, const queue *q, workspace *w)
{
    if (!w->allocation)
        return;
    if (context->allocator.release)
        context->allocator.release(context->allocator.user, w->allocation, q->device, q->stream);
    else if (q->device == ORTHON_HOST)
        free(w->allocation);
    else
        gpu_release(q, w->allocation);
}

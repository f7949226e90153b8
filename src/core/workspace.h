/* A call's scratch memory: one block, which routes carve up. */
#pragma once

#include "core/queue.h"

/* An arena without memory only counts, so the code that carves a workspace also gives its size. */
typedef struct {
    char *memory;
    size_t size, used;
} arena;

/* Every piece is aligned alike, as the bits of a BLAS result may depend on the alignment. */
void *arena_take(arena *scratch, int64_t bytes);

/* Column-major matrices whose columns are padded to a multiple of PITCH_ELEMENTS. */
enum { PITCH_ELEMENTS = 8 };
orthon_view arena_take_matrices(arena *scratch, int64_t type, int64_t device, int64_t batch, int64_t rows,
                                int64_t columns);

/* The bytes that a caller must provide, at any alignment, for an arena of `used` bytes. */
size_t workspace_bytes(size_t used);

typedef struct {
    arena scratch;
    void *allocation; /* null if there is nothing to release */
} workspace;

/* Gets an arena of `used` bytes from the context's workspace, its allocator, or the library's own. */
orthon_status workspace_acquire(const orthon_context *context, const queue *q, size_t used, workspace *w);
void workspace_release(const orthon_context *context, const queue *q, workspace *w);

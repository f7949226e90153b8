/* The loop of a route that takes a batch a chunk at a time, so that its workspace stays bounded. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"

typedef struct {
    /* A matrix's share of what CHUNK_BYTES bounds. */
    int64_t (*matrix_bytes)(const problem *p);
    /* What `solve` takes from its arena. The views have no memory yet. */
    size_t (*workspace)(const queue *q, const problem *chunk);
    orthon_status (*solve)(const queue *q, const problem *chunk, arena scratch);
    /* Up to here two chunks run at once, each on a queue and in a workspace of its own, so that one fills
     * what the other leaves of the GPU. */
    int64_t max_overlapped_rows;
} chunk_solver;

/* The matrices in a chunk. The last may have fewer. */
int64_t chunk_matrices(const chunk_solver *solver, const problem *p);

size_t chunks_workspace(const chunk_solver *solver, const queue *q, const problem *p);
orthon_status solve_chunks(const chunk_solver *solver, const queue *q, const problem *p, arena scratch);

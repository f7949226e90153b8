/* The second stage of a two-stage reduction: a Hermitian band becomes Q T Qᴴ, or an upper band Q B Pᴴ, with T
 * tridiagonal, B upper bidiagonal, and both real. Batches and sizes are free, from 2 rows. */
#pragma once

#include "core/workspace.h"
#include "gpu/chase_sizes.h"

/* The chase's reflectors, about n²/2 elements for each side of each matrix. As everywhere, the SVD's batch
 * has the right sides, conjugated, and then the left. */
typedef struct {
    void *data; /* null if they are not kept */
    int64_t type, batch, n;
    int sides; /* 1 for a Hermitian band, and 2 for an upper one */
    int width; /* the diagonals beside the main one */
} chased;

/* For the n × n `matrices`. It needs no clearing. */
chased take_chased(const queue *q, arena *scratch, const orthon_view *matrices, int sides, bool is_kept);

size_t chase_bytes(const queue *q, const chased *h);

/* `matrices` may have any strides, and must be scaled as by the load stage. Only the diagonal and
 * `width` more are read: those below it of a Hermitian matrix, and those above it otherwise. The first
 * entry must be real. `band` is as in a `reduction`. */
orthon_status chase_band(const queue *q, const orthon_view *matrices, const chased *h, orthon_view band,
                         arena scratch);

/* At most 1.5n² elements for each large matrix. */
size_t apply_chased_bytes(const chased *h);

/* X = Q X, or conj(P) X and then Q X over a batch of twice the size. X is row-major, with n rows and
 * up to n columns, whose norms are at most 1. Its rows start at even elements, and are padded to an even
 * length. */
orthon_status apply_chased(const queue *q, const chased *h, orthon_view x, arena scratch);

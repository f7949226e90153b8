/* Householder QR of a panel. A tall one is cut into chunks of rows that fit the cache. Each is factored by
 * itself, and their stacked R factors are the matrix of the next level (TSQR). The last level has
 * their rows interleaved, which makes a staircase and saves two thirds of its work. */
#pragma once

#include "cpu/cores/reflectors.h"
#include "cpu/cores/transfer.h"

/* A level has at most an eighth of the rows of the one before. */
enum { MAX_LEVELS = 20 };

/* One thread factors a block while the others update the rest, and wider ones would keep them waiting. */
enum { QR_BLOCK = 64 };

typedef struct {
    int64_t rows, chunks;
    panel a, q;  /* only levels after the first keep their Q */
    arena chunk; /* the scratch of the first chunk's reflectors, and the others' follow it */
} qr_level;

typedef struct {
    int64_t n, k, q_columns;
    int depth;
    qr_level levels[MAX_LEVELS];
    panel r; /* k × n, with padded rows */
} qr_factors;

#define take_qr TYPED(cpu_take_qr)
#define factoring_bytes TYPED(cpu_factoring_bytes)
#define factor_block TYPED(cpu_factor_block)
#define factor_qr TYPED(cpu_factor_qr)
#define store_q TYPED(cpu_store_q)

/* The m × n matrix goes in levels[0].a. `r_columns` is n or more. */
void take_qr(arena *scratch, int64_t m, int64_t n, int64_t r_columns, int64_t q_columns, qr_factors *f);

/* Of a thread's scratch. */
size_t factoring_bytes(const qr_factors *f);

/* Turns those columns of h->v, which have met the earlier reflectors, into the next ones. What they leave of
 * R goes to the first `r_rows` rows of r. */
void factor_block(arena scratch, const reflectors *h, span block, panel r, int64_t r_rows,
                  bool wants_triangle);

void factor_qr(const crew *c, const qr_factors *f);

/* Stores the first q_columns of Q [X 0; 0 I]. X is k × k. It is `x`, or without that diag(signs). */
void store_q(const crew *c, const qr_factors *f, panel x, const real *signs, anywhere to);

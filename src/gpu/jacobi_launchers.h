/* What the kernels of the route `jacobi` offer to it. For the SVD, both leave A V in the first n columns of
 * `left`, in the order of the values. U is the Q of that. */
#pragma once

#include "gpu/launchers.h"

BEGIN_C

/* The largest matrix that a sweep takes, and so the columns of two blocks. Products take TILE_ROWS at once.
 */
enum { SWEPT_SIZE = 32, BLOCK_COLUMNS = SWEPT_SIZE / 2, TILE_ROWS = 16 };

/* The entries of the three quadrants that make up the lower triangle of such a matrix. */
enum { QUADRANTS = 3, GRAM_ENTRIES = QUADRANTS * BLOCK_COLUMNS * BLOCK_COLUMNS };

/* m ≤ SWEPT_SIZE, or n = 0, for which it sets all of U. */
launcher EACH_TYPE(jacobi_whole);

/* The magnitude of a matrix's largest entry, and INT32_MAX less that of the least one that is not zero. */
typedef struct {
    uint32_t largest, least;
} entry_range;

typedef struct {
    entry_range range;
    uint32_t arrivals;
    uint32_t busy_sweeps; /* how many have rotated anything */
} jacobi_state;

enum { JACOBI_WARPS = 4 * QUADRANTS };

/* Arrays have a part for each matrix. */
typedef struct {
    problem p;
    orthon_view w;        /* column-major: A, padded to `a_rows`, and below it V, both in whole tiles */
    void *keys;           /* a real for each column */
    jacobi_state *states; /* zeros */
    void *grams;          /* SVD with several slices: GRAM_ENTRIES elements for each slice of each pair */
    void *rotations;      /* eigh: for each pair, two matrices of SWEPT_SIZE in double precision */
    uint32_t *is_rotated; /* eigh: two for each pair */
    const uint32_t *is_settled; /* null, or whether the matrix is to be left alone */
    int a_rows;
    int pairs;  /* of blocks of columns */
    int slices; /* blocks of threads that share a pair */
    int blocks; /* of threads for a matrix: pairs · slices, or with one slice fewer */
    int warps;  /* a multiple of QUADRANTS, from JACOBI_WARPS / 2 to JACOBI_WARPS */
} jacobi_job;

/* With several blocks for a matrix, there must be a multiprocessor for every block of the batch. */
typedef orthon_status jacobi_launcher(const queue *q, const jacobi_job *job);
jacobi_launcher EACH_TYPE(jacobi_blocked);

/* For the SVD of a tall matrix's R: whether the errors of the QR leave every value its relative accuracy. */
typedef struct {
    problem square;       /* solved, with vectors */
    double *squares;      /* scratch: one for each column of each matrix */
    uint32_t *is_settled; /* gets the answer for each matrix */
} verdict_job;
typedef orthon_status verdict_launcher(const queue *q, const verdict_job *job);
verdict_launcher EACH_TYPE(judge_qr_first);

END_C

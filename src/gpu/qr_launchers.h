/* The kernels of QR past 32 columns, of panels of reflectors, and of products. Views are as in
 * stage_launchers.h. */
#pragma once

#include "gpu/stage_launchers.h"

BEGIN_C

/* For a problem that fits. */
launcher EACH_TYPE(cyclic_qr);
typedef bool fit_test(const queue *q, const problem *p);
fit_test EACH_TYPE(cyclic_qr_fits);

/* a = Qᴴ a, for the Q that makes the first `count` columns triangular, with a real diagonal. */
typedef struct {
    orthon_view a;    /* of any strides */
    reflectors q;     /* zeros before */
    uint32_t *counts; /* zeros: one for each matrix, and one more */
    int count;
    bool keeps; /* whether Q is needed afterwards */
} factor_job;
typedef orthon_status factor_launcher(const queue *q, const factor_job *job);
factor_launcher EACH_TYPE(factor_slabs);

/* The load and store stages of QR, for views of any strides. */
typedef enum {
    MEASURE_COLUMNS, /* raises the magnitudes, which start as zeros */
    SCALE_COLUMNS,   /* sets `info`, and writes zeros as padding or for a matrix that failed */
    FINISH_R,        /* from the factored matrix, whose diagonal's signs it keeps */
    START_Q          /* those signs times I, with the source, which may be empty, in its corner; or NaNs */
} pass_kind;

typedef struct {
    pass_kind kind;
    orthon_view target, source;
    uint32_t *words; /* zeros at first: pass_words for each matrix */
    int64_t columns; /* of the input */
    int32_t *info;
    int first_column; /* of Q, at which the target starts: a multiple of WARP */
} pass_job;

/* A magnitude that is set if the matrix is not finite, one for each column, and a bit for each sign. */
#define pass_words(columns) (1 + (columns) + DIVIDE_UP(columns, WARP))
typedef orthon_status pass_launcher(const queue *q, const pass_job *job);
pass_launcher EACH_TYPE(qr_pass);

/* As factor_slabs, but what is left below the diagonal has no meaning. */
typedef struct {
    orthon_view a;      /* with zeros as padding */
    reflectors q;       /* gets all but the zeros above each square of WARP; may be empty for one strip */
    void *squares;      /* scratch: team_squares of WARP × WARP elements for each matrix */
    uint32_t *arrivals; /* a zero for each matrix */
    bool keeps;         /* whether Q is needed afterwards */
    int count;
    int blocks; /* for a matrix. If that is more than one, the batch's blocks must fit on the GPU at once. */
} team_job;
typedef orthon_status team_launcher(const queue *q, const team_job *job);
team_launcher EACH_TYPE(factor_in_teams);

enum { LEAST_GROUP_ROWS = 128 }; /* of a block */
#define team_squares(columns, blocks) (DIVIDE_UP(columns, WARP) + MAX(DIVIDE_UP(columns, WARP), blocks))

/* The product of a panel's reflectors is I - V T Vᴴ. The batches of `gram` and `t` count panels, whose width
 * is a multiple of 8, and for panel_factors at most WIDEST_PANEL. */
enum { WIDEST_PANEL = 4 * WARP };

typedef struct {
    reflectors q;
    int panels;       /* of a matrix. Number p has zeros above row p · width. */
    orthon_view gram; /* the lower triangle of Vᴴ V, from panel_gram */
    orthon_view t;    /* of any strides, from panel_factors */
} factors_job;
typedef orthon_status factors_launcher(const queue *q, const factors_job *job);
factors_launcher EACH_TYPE(panel_gram), EACH_TYPE(panel_factors);

/* A product on the matrix units. Operands are aligned to 16 bytes in every column, and are finite. With more
 * terms, the roundings of equal ones could pass 1e-6. */
enum { SPLIT_TERMS = 1024 };
typedef orthon_status product_launcher(const queue *q, const blas_product *p);
product_launcher split_product_f32, split_product_c64;

/* A split product whose operands are split first, each into tiles of SPLIT_LINES lines by SPLIT_STEP terms.
 * Complex operands count as real ones with twice the terms, and A with twice the rows. The steps are summed
 * in parts of PART_STEPS, each into a C of its own: those of a product are neighbours in the batch. */
enum {
    SPLIT_LINES = 128,
    SPLIT_STEP = 32,
    SPLIT_TILE_BYTES = 4 * SPLIT_LINES * SPLIT_STEP + 32,
    PART_STEPS = SPLIT_TERMS / SPLIT_STEP,
    SPLIT_COLUMNS = 2 * SPLIT_LINES,         /* of C, in a block */
    SPLIT_RING_BYTES = 12 * SPLIT_TILE_BYTES /* of shared memory */
};

typedef struct {
    blas_product p;
    void *tiles[2];  /* of A and of B */
    int tiles_of[2]; /* of a step, in a matrix. For B that covers a multiple of SPLIT_COLUMNS. */
    int steps;
    int first_column; /* of B, where C starts, at a multiple of SPLIT_COLUMNS */
    int diagonals;    /* unless it is 0, entries of C that are so far above the diagonal, or if it is negative
                         below, need not be made */
} halves_job;
typedef orthon_status halves_launcher(const queue *q, const halves_job *job);
halves_launcher split_operands_f32, split_operands_c64, multiply_split_f32, multiply_split_c64;

/* Each matrix of the target becomes, or is increased by, the sum of its neighbouring matrices in `parts`.
 * Both are real and column-major. */
typedef struct {
    orthon_view target, parts;
    bool adds;
} sum_job;
typedef orthon_status sum_launcher(const queue *q, const sum_job *job);
sum_launcher EACH_REAL_TYPE(sum_parts);

END_C

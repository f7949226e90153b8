/* What the kernels for matrices that outgrow a warp offer to the drivers. Each kernel is a stage or a part of
 * one, and they hand their results on in the workspace. Views there are column-major unless it says
 * otherwise, and are padded as by arena_take_matrices. Batches are chunks, so their values can be counted in
 * an int. */
#pragma once

#include "gpu/launchers.h"
#include "gpu/products.h"

BEGIN_C

#define EACH_REAL_TYPE(name) name##_f32, name##_f64

/* The load stage. Blocks of it find a part each of a matrix's magnitude (math/scaling.h). */
typedef struct {
    problem p;
    orthon_view matrix;   /* gets both triangles, scaled, and zeros as padding or for a matrix that failed */
    uint32_t *magnitudes; /* gets one for each matrix */
    uint32_t *parts;      /* scratch: one for each row of each matrix */
} load_job;
typedef orthon_status load_launcher(const queue *q, const load_job *job);
load_launcher EACH_TYPE(load_triangle);

/* Q = H_0 H_1 ..., with H_j = I - γ_j v_j v_jᴴ. Vectors are as in stored_reflector.h, and zero where nothing
 * has written. Both views are empty if Q is not needed. */
typedef struct {
    orthon_view vectors, gammas;
} reflectors;

/* A trailing matrix, and the parts of Q T Qᴴ or Q B Pᴴ that come from it. `band` is real and has a column for
 * each band_entry, without padding. Nothing reads the first entry's `above`. */
typedef struct {
    orthon_view matrix, band;
    reflectors q, p; /* `p` is conjugated, and only for a bidiagonal band */
} reduction;

/* How the blocks that share a matrix reach each other. */
typedef enum { ONE_BLOCK, IN_CLUSTER, IN_GRID } team_kind;

enum { RESIDENT_WARPS = 8 };

/* Steps of a reduction with the matrix in registers. */
typedef struct {
    team_kind kind;
    int blocks; /* for a matrix */
    int span;   /* warps side by side, which cover all columns; 1 in ONE_BLOCK */
    int warps;  /* in a block: a multiple of the span */
    int steps;
} resident_shape;

typedef struct {
    reduction r;
    resident_shape shape;
    void *mail; /* IN_GRID: zeros, four elements for each of the rows that the blocks have room for */
} resident_job;

typedef struct {
    int rows, columns; /* of a thread's tile */
    int lanes;         /* of a warp that share rows */
    int registers;     /* of a thread, at most */
    bool is_alone;     /* whether it is for ONE_BLOCK, or for the other kinds */
    bool has_clusters;
    size_t (*shared_bytes)(const resident_shape *shape);
    orthon_status (*launch)(const queue *q, const resident_job *job);
} resident_class;

#define EACH_RESIDENT_CLASS(name)                                                                            \
    EACH_TYPE(name##_0), EACH_TYPE(name##_1), EACH_TYPE(name##_2), EACH_TYPE(name##_3), EACH_TYPE(name##_4), \
        EACH_TYPE(name##_5), EACH_TYPE(name##_6)
extern const resident_class EACH_RESIDENT_CLASS(resident);

/* PANEL_STEPS steps of the tridiagonalization of one matrix that stays in memory, on the whole GPU. The
 * update A -= [U W] [W U]ᴴ is left to the caller. The matrix is read in strips of STRIP_BYTES a column. */
enum { PANEL_STEPS = 32, STRIP_BYTES = 16 * WARP, PANEL_WARPS = 16, PANEL_REGISTERS = 128 };

typedef struct {
    reduction r;
    orthon_view panel;       /* gets [U W U] */
    orthon_view column_sums; /* scratch: a column for each strip */
    void *row_sums;          /* scratch: STRIP_BYTES for each strip and for each warp of the grid */
    void *x;                 /* scratch: STRIP_BYTES for each strip */
    void *numbers;           /* scratch: 2 PANEL_STEPS elements, and one for each multiprocessor */
    uint32_t *arrivals;      /* zero before the first panel */
    int earlier_panels;
} panel_job;
typedef orthon_status panel_launcher(const queue *q, const panel_job *job);
panel_launcher EACH_TYPE(tridiagonal_panel);

/* Where a solver puts the values, in order and with the scaling undone. */
typedef struct {
    orthon_view values;
    const uint32_t *magnitudes;
} spectrum;

typedef struct {
    orthon_view band;
    void *terms; /* scratch: for each matrix two reals times two more than its size rounded up to WARP */
    spectrum out;
} multisection_job;
typedef orthon_status multisection_launcher(const queue *q, const multisection_job *job);
multisection_launcher EACH_REAL_TYPE(multisect);

/* A level of divide and conquer. Each band is padded to `padded` rows, and is torn into blocks of `size`.
 * Arrays have an entry for each row of the batch's padded bands. */
enum { MERGE_ARRAYS = 8 };

typedef struct {
    orthon_view band;
    int padded, size;
    void *arrays;  /* MERGE_ARRAYS of reals. The first has the blocks' values, in no order. */
    void *vectors; /* row-major: those of the blocks for the leaves, and of their halves for a merge */
    void *factors; /* for each half, the size / 2 × size matrix that takes its vectors to the block's */
    spectrum out;  /* for the last merge, whose factors put the vectors in order too */
} level_job;
typedef orthon_status level_launcher(const queue *q, const level_job *job);
level_launcher EACH_REAL_TYPE(solve_leaves), EACH_REAL_TYPE(merge_halves);

/* Of two singular vectors, the one that is stored first obeys the sign rule, and leaves its factor in
 * `phases`. The other follows, with the conjugate. Other vectors have no `phases`. */
typedef struct {
    void *phases; /* an element for each column of each matrix */
    bool follows;
} pairing;

/* The store stage for vectors: the sign rule, and NaNs for a matrix that failed. */
typedef struct {
    orthon_view target, source; /* the source is row-major */
    const uint32_t *magnitudes;
    pairing pair;
} store_job;
typedef orthon_status store_launcher(const queue *q, const store_job *job);
store_launcher EACH_TYPE(store_vectors);

/* The kernels that hold columns in registers take them up to this length. */
enum { LONGEST_COLUMN_BYTES = 8192 };

/* target = Q source, a reflector at a time. The views may be the same, and may have any strides. */
typedef struct {
    reflectors q;
    orthon_view target, source;
    const uint32_t *magnitudes; /* unless it is null, this is the store stage too */
    int count;                  /* of reflectors */
    bool is_triangle;           /* whether the source has zeros below its diagonal */
    pairing pair;
} reflect_job;
typedef orthon_status reflect_launcher(const queue *q, const reflect_job *job);
reflect_launcher EACH_TYPE(reflect_columns);

/* Between the single precision of the launcher and double precision, for views of any strides. */
typedef enum {
    WIDEN,
    NARROW_CONJUGATE,
    NARROW_SCALED, /* by one over the root of the matrix's first square */
    TAKE_ROOTS     /* of real squares, which rounding may have made negative */
} conversion_kind;

typedef struct {
    conversion_kind kind;
    orthon_view target, source, squares;
} conversion_job;
typedef orthon_status conversion_launcher(const queue *q, const conversion_job *job);
conversion_launcher convert_precision_f32, convert_precision_c64;

/* For teams of 2^bits lanes that each go through `terms`: as many lanes as it takes to give every
 * multiprocessor `warps`, but no more than have anything to do. */
static inline int bits_to_fill(const queue *q, int64_t teams, int warps, int64_t terms)
{
    const int64_t lanes = DIVIDE_UP((int64_t)q->gpu.multiprocessors * warps * WARP, teams);
    return bits_for(MIN(MIN(lanes, terms), WARP));
}

END_C

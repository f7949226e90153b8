/* What the kernels for linear systems offer to the routes. */
#pragma once

#include "core/task.h"
#include "core/view.h"
#include "gpu/launchers.h"

BEGIN_C

/* A whole task, with each matrix in the registers of a thread or of up to a warp, or in a block's shared
 * memory. */
typedef orthon_status system_launcher(const queue *q, const task *t);
system_launcher EACH_TYPE(thread_system), EACH_TYPE(team_system), EACH_TYPE(shared_system);

typedef bool system_test(const queue *q, const task *t);
system_test EACH_TYPE(shared_system_fits), EACH_TYPE(thread_system_fits);

/* A chunk of systems that outgrow shared memory. The working copies are row-major. */
typedef struct {
    task t;
    orthon_view both;     /* [A B], with padding in between */
    orthon_view a, b;     /* its two parts, or the task's own A if that is only swept with */
    int32_t *pivots;      /* those of the task, if it has any */
    int32_t *info;        /* likewise */
    uint32_t *magnitudes; /* one for each matrix (math/scaling.h), from zero */
} system_memory;

typedef enum { LOAD_A, RESCALE_A, LOAD_B, JUDGE, STORE_FACTORS, STORE_X } system_pass;
typedef orthon_status system_pass_launcher(const queue *q, const system_memory *m, system_pass pass);
system_pass_launcher EACH_TYPE(pass_over_systems);

/* X = T⁻¹ X, for a row-major X of up to MAX_SUBSTITUTED rows. T must fit in shared memory with a pack of
 * padding in each column. */
enum { MAX_SUBSTITUTED = 128 };
typedef struct {
    orthon_view triangle, x;
    sweep_kind kind;
    bool is_upper, is_conjugated;
} substitution_job;
typedef orthon_status substitution_launcher(const queue *q, const substitution_job *job);
substitution_launcher EACH_TYPE(substitute);

/* The same job with both axes reversed if the triangle is the upper one. */
static inline substitution_job as_lower(substitution_job job)
{
    if (!job.is_upper)
        return job;
    const int64_t last = job.x.rows - 1;
    job.x = view_block(job.x, last, 0, job.x.rows, job.x.columns);
    job.x.row_stride = -job.x.row_stride;
    job.triangle = view_block(job.triangle, last, last, job.x.rows, job.x.rows);
    job.triangle.row_stride = -job.triangle.row_stride;
    job.triangle.column_stride = -job.triangle.column_stride;
    job.is_upper = false;
    return job;
}

/* Likewise for any number of rows and a few columns. It raises the magnitudes, if given, of triangles that
 * are not finite. `zeros` has NOTE_BYTES for each real number of X and for two more. */
enum { NOTE_BYTES = 16 };
typedef orthon_status sweep_launcher(const queue *q, const substitution_job *job, uint32_t *magnitudes,
                                     void *zeros);
sweep_launcher EACH_TYPE(relay_sweep);

/* Cholesky's factor in `count` columns from `first` on, in whole warps unless they are the last. With the
 * last it judges the matrix. Rows go in bands of CHOLESKY_BAND after the first WARP. */
enum { CHOLESKY_BAND = 3 * WARP };
typedef struct {
    system_memory m;
    int first, count;
    bool is_loaded;  /* m.a has the matrix, with the updates of the columns before. Otherwise it is scratch */
    uint32_t *fates; /* for each matrix, from zero */
    uint32_t *counts; /* zeros: one, and for each matrix one more than it has bands. null for one band */
} cholesky_job;
typedef orthon_status cholesky_launcher(const queue *q, const cholesky_job *job);
cholesky_launcher EACH_TYPE(relay_cholesky);

/* How a team of blocks holds a slab of an LU panel. It has no workers if the rows are too many. */
typedef struct {
    int depth, workers, blocks; /* rows of a thread, such threads in a block, and blocks in the team */
    int slots, width;           /* the rows and columns that the team has room for */
    bool in_cluster;
} lu_layout;
typedef lu_layout lu_planner(const queue *q, int64_t batch, int64_t rows);
lu_planner EACH_TYPE(lay_out_lu);

/* LU of `count` columns of a working copy from the diagonal entry `first` on, and the same exchanges in all
 * its other columns. Teams that are not clusters must all fit on the GPU, with one block more. */
enum { MAX_LU_COLUMNS = 2048 };
typedef struct {
    orthon_view a;
    int first, count;
    int32_t *pivots;
    int64_t pivot_count; /* of a matrix */
    lu_layout layout;

    /* Scratch, of which the relay leaves the first three for settle_rows. Rows count from the panel's top. */
    void *l;          /* the layout's slots times the columns, in whole quads */
    int32_t *sources; /* the row that ends in each place */
    int32_t *targets; /* where each of the first `count` rows ends */
    int32_t *chosen;  /* the columns in whole quads, for each block of a team */
    uint32_t *
        counts; /* lu_counts in all: tickets, arrivals for each slab, and progress for each block of a team */
    void *mail; /* in all, two messages for each slab and block of a team */
} lu_panel;
#define lu_counts(p) (1 + DIVIDE_UP((p)->count, (p)->layout.width) + (p)->a.batch * (p)->layout.blocks)

/* A message has four pivot rows, each as four entries of L and then those in the slab. */
#define lu_message_scalars(width) (4 * (4 + (width)))

typedef orthon_status lu_launcher(const queue *q, const lu_panel *job);
lu_launcher EACH_TYPE(relay_lu), EACH_TYPE(settle_rows);

END_C

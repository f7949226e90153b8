/* What the kernels for linear systems offer to the routes. */
#pragma once

#include "core/task.h"
#include "gpu/launchers.h"

BEGIN_C

/* A whole task, with each matrix in one block's shared memory. As a step of a larger one (`is_part`), it
 * neither scales nor checks, and may factor in place. */
typedef orthon_status shared_system_launcher(const queue *q, const task *t, bool is_part);
shared_system_launcher EACH_TYPE(shared_system);

/* A whole task, with each matrix in one thread's registers. */
typedef orthon_status thread_system_launcher(const queue *q, const task *t);
thread_system_launcher EACH_TYPE(thread_system);

typedef bool system_test(const queue *q, const task *t);
system_test EACH_TYPE(shared_system_fits), EACH_TYPE(thread_system_fits);

/* A chunk of systems that outgrow shared memory. The views are row-major. */
typedef struct {
    task t;
    orthon_view both;     /* [A B], with padding in between */
    orthon_view a, b;     /* its two parts. For Cholesky, A is transposed */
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

enum { PIVOT_COLUMNS = WARP, MAX_PIVOT_BLOCKS = 64 };

/* How the rows of a panel have moved, counted from its top. */
typedef struct {
    int32_t sources[PIVOT_COLUMNS]; /* of the rows that end on top */
    int32_t targets[PIVOT_COLUMNS]; /* of those that began there */
} row_moves;

/* LU of the up to PIVOT_COLUMNS columns of A from the diagonal entry `first` on, and the same exchanges in
 * all other columns. */
typedef struct {
    orthon_view both;
    int n, first;
    int32_t *pivots;
    row_moves *moves;   /* scratch: one for each matrix */
    uint32_t *arrivals; /* a zero for each matrix */
    void *mail;         /* scratch of pivot_mail_bytes */
} pivot_job;
typedef orthon_status pivot_launcher(const queue *q, const pivot_job *job);
pivot_launcher EACH_TYPE(pivot_panel);

/* The most rows that such a panel may have. */
typedef int64_t pivot_limit(const queue *q);
pivot_limit EACH_TYPE(max_pivot_rows), EACH_TYPE(pivot_mail_bytes);

END_C

/* What the kernels of the bulge chase offer to its driver, and how their data lies.
 *
 * With b the band's width, sweep s clears column s. Its step k works on window k, which is rows and columns
 * from s + 1 + kb, and makes a reflector of b entries for them. Sweeps and windows go on while that row
 * exists. */
#pragma once

#include "gpu/chase_sizes.h"
#include "gpu/launchers.h"

BEGIN_C

/* The sum of the first `count` of first, first - fall, ... */
#define FALLING_SUM(first, fall, count) \
    ((int64_t)(count) * (2 * (int64_t)(first) - (int64_t)(fall) * ((count) - 1)) / 2)

/* Reflectors lie by window and then by sweep. Each is the u of math/reflector.h, whose head is zero for the
 * identity and otherwise gives γ: 1 / γ = ‖u‖² conj(head) / (2 Re head). */
#define REFLECTORS_BEFORE(n, width, window) FALLING_SUM((n) - 1, width, window)

/* A block has four warps for its window and one that leads them. Its mail has room for four letters. */
enum { CHASE_WARPS = 5, WINDOW_MAIL_BYTES = 4 * 2 * WARP * 16 };

typedef struct {
    orthon_view lower;       /* the band, below the diagonal */
    orthon_view band;        /* as in a `reduction` */
    orthon_view left, right; /* a column of reflectors for each matrix, or no data; `right` is conjugated */
    bool is_hermitian;       /* then there is only `left` */
    int windows, teams;      /* of a matrix. If there are fewer teams, then an even number */
    void *mail;              /* zeros, for each window of each matrix, and one more */
    void *parked;            /* scratch: 2b² elements for each window of each matrix */
} chase_job;

typedef struct {
    int blocks; /* that run at once on a multiprocessor with 64 Ki registers */
    size_t shared_bytes;
    orthon_status (*launch)(const queue *q, const chase_job *job);
} chase_kernel;
extern const chase_kernel EACH_BAND_WIDTH(chase_bulges);

/* For the back-transformation, the rows after the first and the sweeps go in tiles of 16. A bundle is the
 * reflectors of one window and one tile of sweeps. Pass p applies those of CHASE_PASS_WINDOWS windows, in a
 * step for each tile of sweeps that the first of them has, from the last. */
enum { BUNDLE = 16 };

#define BUNDLE_ELEMENTS(width) ((int64_t)2 * BUNDLE * ((width) + BUNDLE))
#define PASS_TILES(type, width) (CHASE_PASS_WINDOWS(type, width) * (width) / BUNDLE)

typedef struct {
    orthon_view reflectors; /* a column for each matrix */
    orthon_view x;
    int first_pass, passes;
    orthon_view bundles; /* scratch: a column for each matrix, with those passes' bundles */
    uint32_t *counts;    /* zeros: one, and one for each pass of each slab of each matrix */
} chased_job;
typedef orthon_status chased_launcher(const queue *q, const chased_job *job);
chased_launcher EACH_BAND_WIDTH(reflect_chased);

END_C

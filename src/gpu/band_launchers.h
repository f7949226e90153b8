/* The kernels that reduce a dense matrix to a wide band. Views are as in stage_launchers.h.
 *
 * A step takes the reflectors Q = I - V T Vᴴ of a panel, and changes what lies beside that panel, M, to
 * Qᴴ M = M - V Wᴴ, or if it is Hermitian to Qᴴ M Q = M - V Wᴴ - W Vᴴ. M's rows are called terms, and its
 * columns lines. The changes are deferred: M is what is stored, less ownᴴ other. A step adds Vᴴ to the rows
 * of `own` and Wᴴ to those of `other`, and if M is Hermitian then also the other way round. */
#pragma once

#include "gpu/chase_sizes.h"
#include "gpu/stage_launchers.h"

BEGIN_C

/* Of a Hermitian matrix, only the entries below the diagonal or less than STRIP_LINES above it count. */
typedef enum { STORED, STORED_ADJOINT, STORED_LOWER } storage;

enum { STRIP_LINES = 128 }; /* of M, in a block of band_product */

/* Results go from kernel to kernel in squares of WARP × WARP, as in tile_products.h. */
typedef struct {
    orthon_view stored;
    storage how;
    int terms, lines;
    reflectors panel;       /* as many as the band's width, b */
    orthon_view own, other; /* with room for this step's rows */
    int earlier;            /* rows of those */
    void *parts;            /* Vᴴ [stored M, ownᴴ, V]: for each matrix, `groups` parts of so many columns */
    int groups;
} band_step;

/* The product's columns of squares, and its strips. */
#define product_columns(lines, earlier, width) (DIVIDE_UP(lines, WARP) + ((earlier) + (width)) / WARP)
#define product_strips(lines, earlier) (DIVIDE_UP(lines, STRIP_LINES) + DIVIDE_UP(earlier, STRIP_LINES) + 1)

/* Fills `parts`. */
typedef orthon_status band_product_launcher(const queue *q, const band_step *step);
band_product_launcher EACH_BAND_WIDTH(band_product);

/* The rest of a step. With no `groups` it only makes the next panel. */
typedef struct {
    band_step step;
    reflectors kept;       /* gets the panel's, conjugated for STORED_ADJOINT; may be empty */
    orthon_view r, r_home; /* the second gets the adjoint of the first; may be empty */
    orthon_view next;      /* gets the adjoint of the first rows of the new M, with zeros as padding */
    orthon_view sums;      /* scratch: `earlier` + 3b rows by b */
    void *cores;           /* scratch, for a Hermitian M: b² elements for each square of lines */
    uint32_t *arrivals;    /* a zero for each matrix */
    int blocks; /* for a matrix. If that is more than one, the batch's blocks must fit on the GPU at once. */
} band_update_job;
typedef orthon_status band_update_launcher(const queue *q, const band_update_job *job);
band_update_launcher EACH_BAND_WIDTH(band_update);

/* For squares from arena_take_matrices, or their transposes. */
typedef orthon_status identity_launcher(const queue *q, const orthon_view *squares);
identity_launcher EACH_TYPE(set_identity);

END_C

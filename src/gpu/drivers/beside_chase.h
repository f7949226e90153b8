/* The chase of a single matrix leaves part of the GPU idle, where the first stage's Q and P can be formed.
 * Their back-transformation is then a plain product, which is quicker than applying their reflectors. */
#pragma once

#include "gpu/drivers/chase.h"
#include "gpu/stage_launchers.h"

/* Whether that pays, for a problem that wants vectors. */
bool forms_beside_chase(const problem *p, const chased *chase);

size_t chase_and_form_bytes(const queue *q, const chased *chase, const reflectors *h);

/* Chases the band that dense_to_band.h leaves in r's matrix, and forms the products of `h`. Those are
 * row-major, and may take the matrix's place. */
orthon_status chase_and_form(const queue *q, const reduction *r, const chased *chase, const reflectors *h,
                             orthon_view formed, arena scratch);

/* Makes a view of a side's vectors in the scratch memory: formed times x. */
size_t times_formed_bytes(const orthon_view *x);
orthon_status times_formed(const queue *q, orthon_view formed, orthon_view *x, arena scratch);

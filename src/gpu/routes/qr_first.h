/* What the SVD routes for small matrices share: a tall matrix is made square by QR. A = Q R, R = W Σ Vh,
 * U = Q W. Q is formed in U's place, and R and W are workspace. Square matrices go straight to the solver. */
#pragma once

#include "core/route.h"
#include "gpu/launchers.h"

/* The QR, with no memory for R yet. R is n × n, even where Q is square. */
problem qr_of(const problem *p);

const char *qr_first_refusal(const queue *q, const problem *p);
size_t qr_first_workspace(const queue *q, const problem *p);
orthon_status qr_first_run(const queue *q, const problem *p, arena *scratch, launcher *solve_square);

/* What the reductions to tridiagonal and to bidiagonal form share. */
#pragma once

#include "gpu/drivers/resident_plan.h"

/* What is left after so many steps. */
reduction reduction_after(const reduction *r, int64_t steps);

/* Matrices first, ..., first + count - 1 of the batch. */
reflectors reflectors_slice(const reflectors *h, int64_t first, int64_t count);
reduction reduction_slice(const reduction *r, int64_t first, int64_t count);

/* Reduces matrices that fit in the GPU's registers, by ever smaller teams. */
orthon_status reduce_resident(const queue *q, const resident_method *method, reduction r, void *mail);

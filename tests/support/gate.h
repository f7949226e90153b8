/* The accuracy gate, and the form that results must have. Errors are in units of the type's ε. A NaN anywhere
 * gives a NaN error, so compare with <=. */
#pragma once

#include "support/call.h"

/* One matrix of a call, with its results. */
typedef struct {
    orthon_operation operation;
    int64_t type;
    matrix a, left, values, right;
} factors;

factors factors_of(const call *c, int64_t index);
void factors_free(factors f);

/* 50 + 8 √max(m, n). */
double gate_bound(int64_t m, int64_t n);

/* ‖A - rebuilt‖_F / ‖A‖_F. */
double residual(factors f);

/* The largest ‖QᴴQ - I‖_F / √(its vectors) among the factors. */
double orthogonality(factors f);

/* The distance of the values, or of R, from those of a result with vectors, over ‖A‖_F. */
double values_gap(factors alone, factors full);

/* What is wrong with the order of the values, the shape of R or the signs of the vectors, or null. */
const char *form_fault(factors f);

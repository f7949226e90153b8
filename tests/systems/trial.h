/* One call of an operation on linear systems, with all its arrays, and the errors of its results. */
#pragma once

#include "support/array.h"

/* The first words of a test program's command line. Exits if they are wrong, or if the GPU is missing. */
enum { FIRST_SIZE = 4 };
typedef struct {
    int64_t device, first_type, last_type;
    int sample;
} command;
command read_command(int count, char **words);

typedef struct {
    orthon_operation operation;
    int64_t type, device, batch, n, columns;
    layout input_layout, output_layout;
    orthon_triangle triangle;
    bool unit_diagonal;
    const char *route;
    int64_t extra_rows; /* for lu_factor, A has n + so many rows, which may be negative */
} system_shape;

/* `pivots` and `info` hold int32_t. Arrays that the operation lacks are empty. */
typedef struct {
    system_shape shape;
    array a, b, x, logarithm, pivots, info;
} system_call;

const char *system_name(orthon_operation operation);

/* With inputs of the operation's kind, made from these matrices and the seed. Entries that are not to be read
 * are NaN. */
system_call system_call_new(system_shape shape, const matrix *sources, uint64_t seed);
void system_call_free(system_call *c);

/* Runs it in a poisoned workspace of the size that was planned, and downloads the results. */
orthon_status system_call_run(const system_call *c);

int32_t integer_at(const array *a, int64_t index, int64_t i);
bool is_all_nan(const array *a, int64_t index);

/* M Mᴴ at M's magnitude, with just enough added to its diagonal to be safely definite. */
matrix definite_from(matrix source, double epsilon);

/* The matrix of the system as the library sees it: for a solve with factors, their product. It has been
 * multiplied by 2^-*exponent, which brings it near 1. */
matrix system_matrix(const system_call *c, int64_t index, int *exponent);

/* In units of ε: ‖A - rebuilt‖ / ‖A‖ for a factorization, and ‖B - A X‖ / (‖A‖ ‖X‖ + ‖B‖) for a solve, where
 * the ‖A‖ of factors is the product of their norms. NaN if a result is not finite, or has the wrong form. */
double backward_error(const system_call *c, int64_t index);

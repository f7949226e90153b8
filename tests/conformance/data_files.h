/* Outside test matrices: STCollection's band files (.dat), and Matrix Market coordinate files (.mtx). */
#pragma once

#include "support/matrix.h"

typedef struct {
    matrix a;
    bool is_hermitian, is_complex;
} data_matrix;

/* Gives up, naming the file, if it is malformed. */
data_matrix read_data_file(const char *path);

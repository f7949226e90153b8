/* The matrix families of the accuracy gate. */
#pragma once

#include "support/matrix.h"

typedef struct {
    int64_t type, m, n;
    bool is_hermitian;
} family_shape;

enum { GAUSSIAN = 0 };

int family_count(void);
const char *family_name(int family);

/* Gives up if there is none. */
int family_called(const char *name);
matrix family_member(int family, family_shape shape, generator *g);

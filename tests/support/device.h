/* Memory of the first GPU, as a user of the library would get it: from CUDA (device_cuda.c), from the
 * emulator (emulator/device.c), or in a build without CUDA not at all (device_absent.c). */
#pragma once

#include "support/matrix.h"

void *device_allocate(size_t bytes);
void device_free(void *memory);

/* The bytes in use on the GPU, by all processes, once its work is done. */
size_t device_bytes_in_use(void);

/* In any direction. Waits for all earlier work, and for the copy. */
void device_copy(void *to, const void *from, size_t bytes);

/* matrix_add_product on a real GPU, which makes checks of large matrices quick. False if there is none. */
bool device_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b);

#include "support/check.h"
#include "support/device.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void *device_allocate(size_t bytes)
{
    give_up("this program was built without CUDA");
}

void device_free(void *memory)
{
}

size_t device_bytes_in_use(void)
{
    return 0;
}

void device_copy(void *to, const void *from, size_t bytes)
{
}

bool device_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b)
{
    (void)c, (void)alpha, (void)op_a, (void)a, (void)op_b, (void)b;
    return false;
}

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

bool device_add_product(matrix, double, char, matrix, char, matrix)
{
    return false;
}

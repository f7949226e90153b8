/* A kernel that does nothing: its launch is the least that a call can take. */
#include "platform.h"

typedef struct {
    void *unused;
} no_arguments;

INLINE void nothing(const no_arguments *)
{
}

KERNEL(empty_kernel, nothing, no_arguments, WARP, 1);

BEGIN_C
const void *empty_kernel_entry(void)
{
    return empty_kernel.entry;
}
END_C

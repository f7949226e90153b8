/* Makes the program that it is linked to see 16 cores, so that any machine tests large crews, with members
 * that are often not running. */
#include <sched.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
[[gnu::visibility("default")]] int sched_getaffinity(pid_t, size_t bytes, cpu_set_t *mask)
{
    CPU_ZERO_S(bytes, mask);
    for (int core = 0; core < 16; core++)
        CPU_SET_S(core, bytes, mask);
    return 0;
}

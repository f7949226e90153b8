/* Reads CPU quotas from folders that pose as those of control groups. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/common.h"
#include "core/quota.h"
#include "support/check.h"

static const struct {
    int cores;
    const char *groups;
    const char *files[3][2]; /* under sys/fs/cgroup */
} machines[] = {
    {0, "0::/\n", {{nullptr, nullptr}}},
    {0, "0::/\n", {{"cpu.max", "max 100000\n"}}},
    {2, "0::/\n", {{"cpu.max", "200000 100000\n"}}},
    {1, "0::/\n", {{"cpu.max", "5000 100000\n"}}},
    {3, "0::/a/b\n", {{"a/b/cpu.max", "125000 50000\n"}, {"a/cpu.max", "800000 100000\n"}}},
    {4, "0::/a/b\n", {{"a/b/cpu.max", "max 100000\n"}, {"a/cpu.max", "400000 100000\n"}}},
    {0, "0::/a\n", {{"b/cpu.max", "100000 100000\n"}}},
    {0, "1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}},
    {6,
     "3:cpuset:/x\n2:cpuacct,cpu:/docker/unseen\n0::/\n",
     {{"cpu/cpu.cfs_quota_us", "600000\n"},
      {"cpu/cpu.cfs_period_us", "100000\n"},
      {"cpu/x/cpu.cfs_quota_us", "100000\n"}}},
    {0, "nonsense\n0::/\n", {{"cpu.max", "100000 0\n"}}},
    {0, "0::/\n", {{"cpu.max", ""}}},
};

static void write_file(const char *root, const char *folder, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    if (!file)
        give_up("cannot write %s", path);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

int main(void)
{
    for (int i = 0; i < COUNT(machines); i++) {
        char root[] = "quota-XXXXXX";
        if (!mkdtemp(root))
            give_up("cannot make a folder");
        CHECK(quota_in_cores(root) == 0);
        write_file(root, "proc/self", "cgroup", machines[i].groups);
        for (int f = 0; f < COUNT(machines[i].files) && machines[i].files[f][0]; f++)
            write_file(root, "sys/fs/cgroup", machines[i].files[f][0], machines[i].files[f][1]);
        const int cores = quota_in_cores(root);
        check(cores == machines[i].cores, "machine %d has a quota of %d cores, not %d", i, machines[i].cores,
              cores);
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    return check_summary();
}

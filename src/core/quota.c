#include "core/quota.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/common.h"

enum { MAX_LINE = 1024 };

/* The number that is word `position` of a file, or 0. */
static int64_t number_in(const char *folder, const char *name, int position)
{
    char text[2 * MAX_LINE];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    char *rest = fgets(text, sizeof text, file);
    fclose(file);
    int64_t number = 0;
    for (int i = 0; rest && i <= position; i++)
        number = strtoll(rest, &rest, 10);
    return number;
}

/* Where there is no limit, version 1 of control groups says "-1" and version 2 "max". */
static int quota_of_group(const char *folder, bool is_version_2)
{
    const int64_t time = number_in(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (time <= 0)
        return 0;
    const int64_t period = number_in(folder, is_version_2 ? "cpu.max" : "cpu.cfs_period_us", is_version_2);
    return period > 0 ? (int)MIN((time - 1) / period + 1, INT_MAX) : 0;
}

static int tighter(int limit, int other)
{
    return limit == 0 || (other > 0 && other < limit) ? other : limit;
}

/* The limits of a group's ancestors hold too. A container may see its own group as the top one. */
static int quota_along(const char *root, const char *group, bool is_version_2)
{
    char folder[MAX_LINE];
    const int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, is_version_2 ? "" : "/cpu");
    if (top >= MAX_LINE)
        return 0;
    snprintf(folder + top, sizeof folder - (size_t)top, "%s", group);
    int limit = 0;
    for (char *end = strchr(folder, 0); end; end = strrchr(folder + top, '/')) {
        *end = 0;
        limit = tighter(limit, quota_of_group(folder, is_version_2));
    }
    return limit;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name = nullptr; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is NUMBER:CONTROLLERS:GROUP, with no controllers for version 2. */
int quota_in_cores(const char *root)
{
    char line[MAX_LINE];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups)
        return 0;
    int limit = 0;
    for (char *rest = nullptr; (rest = fgets(line, sizeof line, groups));) {
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        const bool is_version_2 = !*controllers;
        if (is_version_2 || lists_cpu(controllers))
            limit = tighter(limit, quota_along(root, strsep(&rest, "\n"), is_version_2));
    }
    fclose(groups);
    return limit;
}

#include "unit/tables.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"
#include "tuning/text.h"

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

void in_fresh_process(void (*test)(void))
{
    char folder[] = "/tmp/orthon-tables-XXXXXX";
    if (!mkdtemp(folder))
        give_up("cannot make a folder");
    fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        setenv("ORTHON_TUNING_DIR", folder, 1);
        test();
        exit(check_summary());
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

tuning_table *made_up_table(int64_t device, const char *name, double nanoseconds)
{
    enum { BATCH = 16 }; /* which fills any vector */
    tuning_table *t = table_new();
    CHECK(stamp_table(t, device) == ORTHON_OK);
    for (int a = 0; a < AXIS_COUNT; a++)
        t->axes[a] = (axis){.count = 1,
                            .points = {a == STRETCHES ? 0
                                       : a == SIZES   ? 4096
                                       : a == BATCHES ? BATCH
                                                      : 1}};
    for (int i = 0; i < LINK_COUNT; i++)
        t->link[i] = 1;
    for (series s = {0, 0, 0}; s.workload < WORKLOAD_COUNT; s.workload++)
        for (s.type = 0; s.type < TYPE_COUNT; s.type++)
            for (s.route = 0; s.route < t->route_count; s.route++)
                table_set(t, s, (grid_point){},
                          BATCH * nanoseconds * (strcmp(t->routes[s.route], name) == 0 ? 1 : 2));
    return t;
}

const char *install_table(tuning_table *t, int64_t device)
{
    static char path[PATH_BYTES];
    tuning_table here = {};
    FILE *file = stamp_table(&here, device) == ORTHON_OK && user_table_path(&here.device, path) == ORTHON_OK
                     ? fopen(path, "w")
                     : nullptr;
    if (!file)
        give_up("cannot write a table");
    table_write(t, file);
    fclose(file);
    table_free(t);
    return path;
}

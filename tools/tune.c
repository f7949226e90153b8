/* orthon-tune: measures the tuning tables of this machine. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "orthon.h"

static const char usage[] =
    "usage: orthon-tune [--cpu | --gpu] [--thorough]\n"
    "Checks and times every route on the CPU and on the GPUs, and writes the tables by which later programs\n"
    "choose among them. Run it on an idle machine.\n"
    "  --cpu, --gpu   only those\n"
    "  --thorough     larger problems and more runs, in about ten times as long\n";

/* On a terminal it rewrites one line, and elsewhere it adds one for each tenth. */
static int show_progress(void *user, int64_t done, int64_t total)
{
    int *shown = user;
    const bool is_terminal = isatty(STDERR_FILENO);
    const int percent = (int)(100 * done / total);
    if (percent >= *shown + (is_terminal ? 1 : 10)) {
        fprintf(stderr, is_terminal ? "%3d%%\r" : "%3d%%\n", percent);
        *shown = percent;
    }
    return 0;
}

static bool tune(int64_t device, bool is_thorough)
{
    int shown = 0;
    const orthon_context context = {.progress = {show_progress, &shown}};
    orthon_tuning_report report;
    if (device == ORTHON_HOST)
        fputs("Tuning the CPU\n", stderr);
    else
        fprintf(stderr, "Tuning GPU %d\n", (int)(device - ORTHON_CUDA(0)));
    if (orthon_tune(&context, device, is_thorough, &report) != ORTHON_OK) {
        fprintf(stderr, "orthon-tune: %s\n", orthon_message());
        return false;
    }
    puts(report.summary);
    return true;
}

int main(int count, char **words)
{
    bool takes_cpu = true;
    bool takes_gpus = true;
    bool is_thorough = false;
    for (int i = 1; i < count; i++) {
        if (strcmp(words[i], "--cpu") == 0 && takes_cpu) {
            takes_gpus = false;
        } else if (strcmp(words[i], "--gpu") == 0 && takes_gpus) {
            takes_cpu = false;
        } else if (strcmp(words[i], "--thorough") == 0) {
            is_thorough = true;
        } else {
            const bool is_asked = strcmp(words[i], "--help") == 0;
            fputs(usage, is_asked ? stdout : stderr);
            return is_asked ? 0 : 2;
        }
    }
    bool is_sound = !takes_cpu || tune(ORTHON_HOST, is_thorough);

    /* With --gpu and none, the library says why. */
    for (int i = 0; is_sound && takes_gpus && (i < orthon_gpu_count() || (i == 0 && !takes_cpu)); i++)
        is_sound = tune(ORTHON_CUDA(i), is_thorough);
    return !is_sound;
}

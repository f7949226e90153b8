/* The conformance program: route × type × matrix family × layout, against the accuracy gate. It is linked to
 * the library, and again to the library's source over the emulator. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "suites.h"
#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"

static const char usage[] =
    "usage: conformance [options] families|random|data\n"
    "  families       generated matrices\n"
    "  random         the same at random shapes, batches and scales\n"
    "  data           the matrices in the folder that ORTHON_TEST_DATA names\n"
    "  --gpu          arrays on the GPU, not the host\n"
    "  --route NAMES  these routes only, with commas between\n"
    "  --type TYPE    f32, f64, c64 or c128 only\n"
    "  --max-size N   no whole matrix of over N x N elements (default 150)\n"
    "  --size N       generated matrices of N x N alone, a family at a time\n"
    "  --columns N    with --size, so many columns\n"
    "  --family NAME  with --size, this family only\n"
    "  --rounds N     members of each family in a batch, or a factor for random batches (default 1)\n"
    "  --sample N     one in N of the generated shapes, the families of --size, or the files\n"
    "  --from N       start the sample with number N (default 1)\n"
    "  --all-layouts  every layout at every shape, not one after another\n"
    "  --matrices N   how many random ones (default 1000)\n"
    "  --seed N\n"
    "  --spoil WHAT   damage each result, so that checks fail: value, vector, nan, sign or guard";

static settings parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"gpu", no_argument, nullptr, 'g'},
        {"route", required_argument, nullptr, 'r'},
        {"type", required_argument, nullptr, 't'},
        {"max-size", required_argument, nullptr, 'm'},
        {"rounds", required_argument, nullptr, 'n'},
        {"all-layouts", no_argument, nullptr, 'l'},
        {"seed", required_argument, nullptr, 's'},
        {"spoil", required_argument, nullptr, 'x'},
        {"sample", required_argument, nullptr, 'p'},
        {"from", required_argument, nullptr, 'k'},
        {"columns", required_argument, nullptr, 'c'},
        {"size", required_argument, nullptr, 'z'},
        {"family", required_argument, nullptr, 'f'},
        {"matrices", required_argument, nullptr, 'a'},
        {nullptr, 0, nullptr, 0},
    };
    settings s = {.device = ORTHON_HOST,
                  .type = -1,
                  .family = -1,
                  .max_size = 150,
                  .rounds = 1,
                  .sample = 1,
                  .matrices = 1000};
    for (int option = 0; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (option == 'g')
            s.device = ORTHON_CUDA(0);
        else if (option == 'r')
            s.route = optarg;
        else if (option == 't')
            s.type = parse_name("type", optarg, type_names, TYPE_COUNT);
        else if (option == 'm')
            s.max_size = parse_count("--max-size", optarg);
        else if (option == 'n')
            s.rounds = (int)parse_count("--rounds", optarg);
        else if (option == 'p')
            s.sample = (int)parse_count("--sample", optarg);
        else if (option == 'k')
            s.skip = (int)parse_count("--from", optarg) - 1;
        else if (option == 'c')
            s.columns = parse_count("--columns", optarg);
        else if (option == 'z')
            s.size = parse_count("--size", optarg);
        else if (option == 'f')
            s.family = family_called(optarg);
        else if (option == 'a')
            s.matrices = parse_count("--matrices", optarg);
        else if (option == 'l')
            s.all_layouts = true;
        else if (option == 's')
            s.random.state = (uint64_t)parse_count("--seed", optarg);
        else if (option == 'x')
            spoiled = parse_name("thing to spoil", optarg, spoil_names, SPOIL_COUNT);
        else
            give_up("%s", usage);
    }
    if (optind != argc - 1)
        give_up("%s", usage);
    return s;
}

int main(int argc, char **argv)
{
    enum { FAMILIES, RANDOM, DATA };
    static const char *const suites[] = {"families", "random", "data"};
    settings s = parse_options(argc, argv);
    const int suite = parse_name("suite", argv[optind], suites, COUNT(suites));
    const char *folder = getenv("ORTHON_TEST_DATA");
    if (s.device != ORTHON_HOST && orthon_gpu_count() == 0) {
        printf("skipped: there is no GPU\n");
        return EXIT_SKIPPED;
    }
    if (suite == DATA && (!folder || !*folder)) {
        printf("skipped: ORTHON_TEST_DATA is not set\n");
        return EXIT_SKIPPED;
    }
    keep_freed_memory();
    if (suite == DATA)
        run_data(&s, folder);
    else if (suite == RANDOM)
        run_random(&s);
    else
        run_families(&s);
    printf("worst share of the gate: residual %.2f, orthogonality %.2f, values alone %.2f (%s)\n",
           worst.residual, worst.orthogonality, worst.gap, worst_case);
    return check_summary();
}

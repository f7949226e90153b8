/* The SVD's workspace on a GPU is within the bound of docs/c.md, on every route that stays there. Nothing is
 * run. The argument is the widest panel of the build's QR. */
#include <stdio.h>
#include <string.h>

#include "core/view.h"
#include "support/arguments.h"
#include "support/call.h"
#include "support/check.h"

enum { PRODUCT_BYTES = 16 << 20, PARTIAL_SUMS = 2 << 20, FOR_EACH_COLUMN = 800, ROW_PADDING = 48 };

static int64_t panel;

static int64_t bound_in_bytes(const orthon_view *a, orthon_operation operation, const char *route)
{
    const int64_t k = MIN(a->rows, a->columns);
    const int64_t longer = MAX(a->rows, a->columns);
    const bool has_panels = k >= panel || operation == ORTHON_SVD_FULL;
    const int64_t lower_order = FOR_EACH_COLUMN * k + (has_panels ? panel + 300 : ROW_PADDING) * longer;
    const int64_t elements = a->batch * (6 * k * k + 2 * longer * k + lower_order) + PARTIAL_SUMS;
    return elements * element_bytes(a->type) * (strcmp(route, "gram") == 0 ? 2 : 1) + PRODUCT_BYTES;
}

static void check_shape(int64_t type, int64_t batch, int64_t m, int64_t n)
{
    const orthon_view a = orthon_row_major(nullptr, type, ORTHON_CUDA(0), batch, m, n);
    for (orthon_operation operation = ORTHON_SVD_THIN; operation <= ORTHON_SVDVALS; operation++) {
        int routes = 0;
        const char *route = nullptr;
        for (int number = 0; (route = orthon_route_name(operation, number)); number++) {
            orthon_plan plan;
            if (orthon_explain(&(orthon_context){.route = route}, operation, &a, &plan) != ORTHON_OK ||
                plan.waits)
                continue;
            const int64_t bound = bound_in_bytes(&a, operation, route);
            check((int64_t)plan.workspace_bytes <= bound, "%s %s %s %dx%dx%d: %zu bytes are over %lld", route,
                  operation_names[operation], type_names[type], (int)batch, (int)m, (int)n,
                  plan.workspace_bytes, (long long)bound);
            routes++;
        }
        CHECK(routes > 0);
    }
}

/* For few columns the padding counts, and the workspace must still be a small multiple of the input. */
static void check_long(int64_t type, int64_t m, int64_t n)
{
    const orthon_view a = orthon_row_major(nullptr, type, ORTHON_CUDA(0), 1, m, n);
    orthon_plan plan;
    CHECK(orthon_explain(&(orthon_context){.route = "bidiag"}, ORTHON_SVD_THIN, &a, &plan) == ORTHON_OK &&
          (int64_t)plan.workspace_bytes <= 5 * m * n * element_bytes(type));
}

int main(int argc, char **argv)
{
    static const int64_t sides[] = {1, 3, 32, 33, 100, 257, 511, 512, 1025, 2049, 3001, 4096};
    static const int64_t percents[] = {100, 104, 150, 200, 300, 320, 1000, 20000};
    if (argc != 2)
        give_up("usage: test-svd-workspace PANEL");
    panel = parse_count("PANEL", argv[1]);
    if (orthon_gpu_count() == 0)
        return EXIT_SKIPPED;
    for (int64_t type = 0; type < TYPE_COUNT; type++) {
        for (int i = 0; i < COUNT(sides); i++) {
            for (int j = 0; j < COUNT(percents); j++)
                check_shape(type, 1 + (i + j) % 2 * 4, sides[i] * percents[j] / 100, sides[i]);
            check_shape(type, 1, sides[i], 1000000);
        }
        check_long(type, 1000000, 3);
        check_long(type, 3, 1000000);
    }
    return check_summary();
}

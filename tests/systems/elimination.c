/* Two things that the order of LU's roundings decides, on every route.
 *
 *     test-elimination host|gpu TYPE|all 1 SIZE... */
#include <math.h>

#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"
#include "trial.h"

/* What 32 terms in a row can lose, as a mean over the diagonal. */
constexpr double MOST_ERROR = 10;

/* Only the GPU takes the terms of equal rows in one order, and only within a panel. */
enum { ONE_PANEL = 64 };

/* Each term of a diagonal entry is just under half its last place, so it is lost if it goes in alone. */
static matrix near_identity(int64_t type, int64_t n)
{
    const matrix a = matrix_new(n, n);
    for (int64_t at = 0; at < n * n; at++)
        a.at[at] = at % (n + 1) ? sqrt(0.49 * type_epsilon(type)) : 1.001;
    return a;
}

static matrix with_equal_rows(int64_t type, int64_t n)
{
    const matrix a = family_member(GAUSSIAN, (family_shape){type, n, n, false}, &(generator){1});
    for (int64_t j = 0; j < n; j++)
        AT(a, n - 1, j) = AT(a, n / 3, j);
    return a;
}

static void try_route(system_shape s)
{
    const matrix sources[] = {near_identity(s.type, s.n), with_equal_rows(s.type, s.n)};
    for (int i = 0; i < COUNT(sources); i++) {
        system_call c = system_call_new(s, &sources[i], 1);
        CHECK(system_call_run(&c) == ORTHON_OK);
        const double error = backward_error(&c, 0);
        const bool is_singular = integer_at(&c.info, 0, 0) > 0;
        check(i == 0 ? error <= MOST_ERROR : is_singular || s.device == ORTHON_HOST || s.n > ONE_PANEL,
              "%s on %s, %d rows, matrix %d: the error is %.1f eps, and it is found %s", type_names[s.type],
              s.route, (int)s.n, i, error, is_singular ? "singular" : "regular");
        system_call_free(&c);
        matrix_free(sources[i]);
    }
}

int main(int count, char **words)
{
    const command c = read_command(count, words);
    for (int64_t type = c.first_type; type <= c.last_type; type++) {
        for (int word = FIRST_SIZE; word < count; word++) {
            system_shape s = {ORTHON_LU_FACTOR, type, c.device, 1, .n = parse_count("the size", words[word])};
            const orthon_view like = orthon_row_major(nullptr, type, c.device, 1, s.n, s.n);
            for (int i = 0; (s.route = orthon_route_name(s.operation, i)); i++)
                if (orthon_explain(&(orthon_context){.route = s.route}, s.operation, &like,
                                   &(orthon_plan){}) == ORTHON_OK)
                    try_route(s);
        }
    }
    return check_summary();
}

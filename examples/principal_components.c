/* Principal components of a table of samples: the right singular vectors of the centred table. */
#include <math.h>
#include <orthon.h>
#include <stdio.h>

enum { SAMPLES = 500, FEATURES = 3 };

static double table[SAMPLES][FEATURES], scores[SAMPLES][FEATURES];

/* A tilted ellipse with half-axes 3 and 1, away from the origin. */
static void measure(void)
{
    for (int i = 0; i < SAMPLES; i++) {
        const double angle = 2 * acos(-1) * i / SAMPLES;
        table[i][0] = 10 + 0.6 * 3 * cos(angle);
        table[i][1] = 20 + 0.8 * 3 * cos(angle);
        table[i][2] = 30 + sin(angle);
    }
}

static void subtract_means(void)
{
    for (int j = 0; j < FEATURES; j++) {
        double sum = 0;
        for (int i = 0; i < SAMPLES; i++)
            sum += table[i][j];
        for (int i = 0; i < SAMPLES; i++)
            table[i][j] -= sum / SAMPLES;
    }
}

int main(void)
{
    measure();
    subtract_means();

    double spread[FEATURES];
    double components[FEATURES][FEATURES];
    const orthon_view a = orthon_row_major(table, ORTHON_FLOAT64, ORTHON_HOST, 1, SAMPLES, FEATURES);
    const orthon_view u = orthon_row_major(scores, ORTHON_FLOAT64, ORTHON_HOST, 1, SAMPLES, FEATURES);
    const orthon_view s = orthon_row_major(spread, ORTHON_FLOAT64, ORTHON_HOST, 1, FEATURES, 1);
    const orthon_view vh = orthon_row_major(components, ORTHON_FLOAT64, ORTHON_HOST, 1, FEATURES, FEATURES);
    if (orthon_svd(nullptr, &a, &u, &s, &vh, nullptr) != ORTHON_OK) {
        fprintf(stderr, "%s\n", orthon_message());
        return 1;
    }

    double total = 0;
    for (int j = 0; j < FEATURES; j++)
        total += spread[j] * spread[j];
    for (int j = 0; j < FEATURES; j++)
        printf("variance %5.1f%% along (%.2f, %.2f, %.2f)\n", 100 * spread[j] * spread[j] / total,
               components[j][0], components[j][1], components[j][2]);
    return 0;
}

/* Normals of a point cloud. At each point, the normal is the direction in which its neighbours spread least:
 * the first eigenvector of their covariance. One call decomposes all the 3 x 3 matrices. */
#include <math.h>
#include <orthon.h>
#include <stdio.h>

enum { POINTS = 2000 };
constexpr float RADIUS = 0.25F;

static float points[POINTS][3], covariances[POINTS][3][3], spreads[POINTS][3], axes[POINTS][3][3];

/* A spiral over the unit sphere, where the true normal at a point is the point itself. */
static void scan(void)
{
    const double golden_angle = acos(-1) * (3 - sqrt(5));
    for (int p = 0; p < POINTS; p++) {
        const double z = 1 - (2.0 * p + 1) / POINTS;
        points[p][0] = (float)(sqrt(1 - z * z) * cos(golden_angle * p));
        points[p][1] = (float)(sqrt(1 - z * z) * sin(golden_angle * p));
        points[p][2] = (float)z;
    }
}

/* The lower triangle is all that eigh reads. */
static void find_covariance(const float centre[3], float covariance[3][3])
{
    float count = 0;
    float sum[3] = {};
    for (int p = 0; p < POINTS; p++) {
        const float d[3] = {points[p][0] - centre[0], points[p][1] - centre[1], points[p][2] - centre[2]};
        if (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] > RADIUS * RADIUS)
            continue;
        count++;
        for (int i = 0; i < 3; i++) {
            sum[i] += d[i];
            for (int j = 0; j <= i; j++)
                covariance[i][j] += d[i] * d[j];
        }
    }
    for (int i = 0; i < 3; i++)
        for (int j = 0; j <= i; j++)
            covariance[i][j] = (covariance[i][j] - sum[i] * sum[j] / count) / count;
}

int main(void)
{
    scan();
    for (int p = 0; p < POINTS; p++)
        find_covariance(points[p], covariances[p]);

    /* Stored by columns, axes[p][0] is the first eigenvector. */
    const orthon_view a = orthon_row_major(covariances, ORTHON_FLOAT32, ORTHON_HOST, POINTS, 3, 3);
    const orthon_view values = orthon_row_major(spreads, ORTHON_FLOAT32, ORTHON_HOST, POINTS, 3, 1);
    const orthon_view vectors = orthon_column_major(axes, ORTHON_FLOAT32, ORTHON_HOST, POINTS, 3, 3);
    if (orthon_eigh(nullptr, &a, ORTHON_LOWER, &values, &vectors, nullptr) != ORTHON_OK) {
        fprintf(stderr, "%s\n", orthon_message());
        return 1;
    }

    float worst = 1;
    for (int p = 0; p < POINTS; p++) {
        const float *normal = axes[p][0];
        const float cosine =
            fabsf(normal[0] * points[p][0] + normal[1] * points[p][1] + normal[2] * points[p][2]);
        if (cosine < worst || isnan(cosine))
            worst = cosine;
    }
    printf("%d normals, all within %.2f degrees\n", POINTS, acos((double)worst) * 180 / acos(-1));
    return 0;
}

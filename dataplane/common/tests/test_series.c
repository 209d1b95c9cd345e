#include <math.h>

#include "common/clock.h"
#include "common/series.h"
#include "common/tests/unit.h"

static const char *const columns[] = {"index", NULL};

static double cell(const json_t *json, const char *column, size_t row)
{
    return json_real_value(json_array_get(json_object_get(json, column), row));
}

UNIT_TEST(a_long_series_is_averaged_evenly_over_its_whole_span)
{
    struct pb_series *series = pb_series_create(columns);
    uint64_t start_ns = pb_now_ns();
    for (unsigned i = 0; i < 5 * PB_SERIES_MAX_ROWS; i++)
        pb_series_add_at(series, start_ns + i * PB_NS_PER_S, (double[]){i});

    json_t *json = pb_series_to_json(series);
    size_t rows = json_array_size(json_object_get(json, "t_s"));
    assert_int_equal(rows, 5 * PB_SERIES_MAX_ROWS / 8);
    for (size_t row = 0; row < rows; row++) {
        assert_true(cell(json, "index", row) == 8.0 * (double)row + 3.5);
        double since_first_s = cell(json, "t_s", row) - cell(json, "t_s", 0);
        assert_true(fabs(since_first_s - 8.0 * (double)row) < 1e-6);
    }
    json_decref(json);
    pb_series_free(series);
}

UNIT_TEST(a_restart_forgets_samples_and_regains_resolution)
{
    struct pb_series *series = pb_series_create(columns);
    uint64_t before_ns = pb_now_ns() - 1;
    for (unsigned i = 0; i < 3 * PB_SERIES_MAX_ROWS; i++)
        pb_series_add(series, (double[]){-1});
    pb_series_restart(series);
    pb_series_add_at(series, before_ns, (double[]){-1});
    pb_series_add(series, (double[]){1});
    pb_series_add(series, (double[]){NAN});

    json_t *json = pb_series_to_json(series);
    double value = 0;
    assert_int_equal(json_unpack(json, "{s[fn!]}", "index", &value), 0);
    assert_true(value == 1);
    json_decref(json);
    pb_series_free(series);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_series_is_averaged_evenly_over_its_whole_span),
        cmocka_unit_test(a_restart_forgets_samples_and_regains_resolution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

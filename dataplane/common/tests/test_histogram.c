#include <string.h>

#include "common/histogram.h"
#include "common/tests/unit.h"

static struct pb_histogram first, second;

static int clear(void **state __attribute__((unused)))
{
    memset(&first, 0, sizeof(first));
    memset(&second, 0, sizeof(second));
    return 0;
}

static void assert_lands_in_a_narrow_bucket(uint64_t value)
{
    clear(NULL);
    pb_histogram_record(&first, value);
    json_t *json = pb_histogram_to_json(&first, "ns");
    json_int_t low = 0, width = 0, count = 0;
    assert_int_equal(json_unpack(json, "{s[[III]!]}", "buckets", &low, &width, &count), 0);
    assert_in_range(value, low, low + width - 1);
    assert_true(width == 1 || width * 100 < low);
    assert_int_equal(count, 1);
    json_decref(json);
}

UNIT_TEST(every_value_lands_within_one_percent)
{
    for (uint64_t value = 0; value < 600; value++)
        assert_lands_in_a_narrow_bucket(value);
    for (uint64_t edge = 1024; edge < PB_HISTOGRAM_LIMIT; edge *= 2) {
        assert_lands_in_a_narrow_bucket(edge - 1);
        assert_lands_in_a_narrow_bucket(edge);
        assert_lands_in_a_narrow_bucket(edge + edge / 3);
    }
}

UNIT_TEST(a_huge_value_counts_as_the_limit)
{
    pb_histogram_record(&first, UINT64_MAX);
    assert_int_equal(first.buckets[PB_HISTOGRAM_BUCKETS - 1], 1);
    assert_int_equal(first.max, PB_HISTOGRAM_LIMIT);
}

UNIT_TEST(quantiles_follow_the_samples)
{
    for (uint64_t value = 1; value <= 100000; value++)
        pb_histogram_record(&first, value);
    assert_int_equal(pb_histogram_quantile(&first, 0), 1);
    assert_in_range(pb_histogram_quantile(&first, 0.5), 49750, 50250);
    assert_in_range(pb_histogram_quantile(&first, 0.99), 98500, 99500);
    assert_int_equal(pb_histogram_quantile(&first, 1), 100000);
}

UNIT_TEST(merging_keeps_exact_extremes)
{
    pb_histogram_record(&first, 5001);
    pb_histogram_record(&second, 1003);
    pb_histogram_record(&second, 90001);
    pb_histogram_merge(&first, &second);
    assert_int_equal(first.count, 3);
    assert_int_equal(first.sum, 96005);
    assert_int_equal(first.min, 1003);
    assert_int_equal(first.max, 90001);
}

UNIT_TEST(a_window_forgets_earlier_extremes)
{
    pb_histogram_record(&first, 3);
    pb_histogram_record(&first, 9000000);
    pb_histogram_merge(&second, &first);
    pb_histogram_record(&first, 1001);
    pb_histogram_record(&first, 2001);
    pb_histogram_subtract(&first, &second);
    assert_int_equal(first.count, 2);
    assert_int_equal(first.sum, 3002);
    assert_in_range(first.min, 995, 1001);
    assert_in_range(first.max, 2001, 2020);
}

UNIT_TEST(an_empty_window_has_no_extremes)
{
    pb_histogram_record(&first, 7);
    pb_histogram_merge(&second, &first);
    pb_histogram_subtract(&first, &second);
    json_t *json = pb_histogram_to_json(&first, "ns");
    assert_int_equal(json_unpack(json, "{sn sn s[!]}", "min", "max", "buckets"), 0);
    json_decref(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_value_lands_within_one_percent, clear),
        cmocka_unit_test_setup(a_huge_value_counts_as_the_limit, clear),
        cmocka_unit_test_setup(quantiles_follow_the_samples, clear),
        cmocka_unit_test_setup(merging_keeps_exact_extremes, clear),
        cmocka_unit_test_setup(a_window_forgets_earlier_extremes, clear),
        cmocka_unit_test_setup(an_empty_window_has_no_extremes, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

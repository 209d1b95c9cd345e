#include <math.h>

#include "common/report.h"
#include "common/tests/unit.h"

UNIT_TEST(counts_add_up)
{
    json_t *report = pb_report_create();
    pb_report_count(report, PB_NAME("drops_q%d", 1), 2);
    pb_report_count(report, "drops_q1", 3);
    int drops = 0;
    assert_int_equal(json_unpack(report, "{s{si!}}", "values", "drops_q1", &drops), 0);
    assert_int_equal(drops, 5);
    json_decref(report);
}

UNIT_TEST(what_was_not_measured_is_absent_and_never_zero)
{
    static const struct pb_histogram empty;
    json_t *report = pb_report_create();
    pb_report_value(report, "rho", NAN);
    pb_report_ratio(report, "share", 1, 0, "no polls");
    pb_report_histogram(report, "vacation", &empty);
    pb_report_count(report, "missed", 0);
    pb_report_absent(report, "missed", "one port cannot tell");

    assert_int_equal(json_unpack(report, "{s{!} s{!}}", "values", "histograms"), 0);
    const json_t *absent = json_object_get(report, "absent");
    assert_int_equal(json_object_size(absent), 4);
    assert_string_equal(json_string_value(json_object_get(absent, "share")), "no polls");
    json_decref(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_add_up),
        cmocka_unit_test(what_was_not_measured_is_absent_and_never_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "common/declaration.h"
#include "common/tests/unit.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "nap",
    "traits": ["sleeps"],
    "options": {
        "nap_time": {"unit": "ns", "range": [1e3, 1e9], "default": 50e3, "setting": "time"},
        "longest": {"unit": "ns", "range": [1, 1e9]},
        "gain": {"unit": "number", "range": [0.1, 2], "default": 0.5},
        "deep": {"unit": "flag", "default": true},
        "shape": {"choices": ["flat", "rising"], "default": "rising"}
    }
});

static struct pb_options *given(const char *words)
{
    struct pb_error error = {0};
    return pb_options_from_string(words, &error);
}

static void finish(struct pb_options *options, const char *cause)
{
    struct pb_error error = {0};
    pb_options_finish(options, &error);
    assert_string_equal(error.cause, cause);
    pb_options_free(options);
}

UNIT_TEST(defaults_are_the_declared_ones)
{
    struct pb_options *options = given("");
    assert_int_equal(pb_get_uint(options, declaration, "nap_time"), 50000);
    assert_int_equal(pb_get_uint(options, declaration, "longest"), 0);
    assert_true(pb_get_double(options, declaration, "gain") == 0.5);
    assert_int_equal(pb_get_uint(options, declaration, "deep"), 1);
    assert_int_equal(pb_get_uint(options, declaration, "shape"), 1);
    assert_string_equal(pb_get_text(options, declaration, "shape"), "rising");
    finish(options, "");
}

UNIT_TEST(a_flag_carries_its_unit_and_a_setting_overrides_it)
{
    struct pb_options *options = given("--nap-time-ns=2000 --deep=0 --shape=flat");
    struct pb_options *settings = given("--time=3000");
    assert_int_equal(pb_get_uint(options, declaration, "nap_time"), 2000);
    assert_int_equal(pb_get_setting(options, settings, declaration, "nap_time"), 3000);
    assert_int_equal(pb_get_uint(options, declaration, "deep"), 0);
    assert_int_equal(pb_get_uint(options, declaration, "shape"), 0);
    finish(options, "");
    finish(settings, "");
}

UNIT_TEST(a_value_outside_the_range_is_refused)
{
    struct pb_options *options = given("--nap-time-ns=999");
    pb_get_uint(options, declaration, "nap_time");
    finish(options, "--nap-time-ns cannot be '999'");
}

UNIT_TEST(an_undeclared_option_is_refused)
{
    struct pb_options *options = given("");
    pb_get_uint(options, declaration, "nap");
    finish(options, "the option 'nap' is read but not declared");
}

UNIT_TEST(name_and_traits)
{
    char name[PB_PART_NAME_BYTES];
    assert_string_equal(pb_declared_name(declaration, name), "nap");
    assert_true(pb_declares_trait(declaration, "sleeps"));
    assert_false(pb_declares_trait(declaration, "sleep"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_declared_ones),
        cmocka_unit_test(a_flag_carries_its_unit_and_a_setting_overrides_it),
        cmocka_unit_test(a_value_outside_the_range_is_refused),
        cmocka_unit_test(an_undeclared_option_is_refused),
        cmocka_unit_test(name_and_traits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

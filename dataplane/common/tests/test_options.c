#include <string.h>

#include "common/options.h"
#include "common/report.h"
#include "common/tests/unit.h"

static const char *const pools[] = {"ring", "stack", NULL};

static struct pb_options *parse(const char *text)
{
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_string(text, &error);
    assert_non_null(options);
    return options;
}

static void assert_refused(struct pb_options *options, const char *cause, const char *fix)
{
    struct pb_error error = {0};
    assert_int_equal(pb_options_finish(options, &error), -1);
    assert_int_equal(error.kind, PB_ERROR_INPUT);
    assert_non_null(strstr(error.cause, cause));
    assert_non_null(strstr(error.fix, fix));
    pb_options_free(options);
}

UNIT_TEST(values_are_typed_and_the_last_one_wins)
{
    struct pb_options *options = parse(" --n=1 --n=7\t--share=0.25 --on=1 --pool=stack --s=a=b\n");
    assert_int_equal(pb_option_uint(options, "n", 0, 7, 7), 7);
    assert_true(pb_option_double(options, "share", 0, 0, 1) == 0.25);
    assert_true(pb_option_bool(options, "on", false));
    assert_int_equal(pb_option_choice(options, "pool", 0, pools), 1);
    assert_string_equal(pb_option_string(options, "s", NULL), "a=b");
    assert_int_equal(pb_option_uint(options, "missing", 99, 1, 2), 99);
    struct pb_error error = {0};
    assert_int_equal(pb_options_finish(options, &error), 0);
    pb_options_free(options);
}

UNIT_TEST(bad_whole_numbers_are_refused)
{
    const char *const texts[] = {"", "0", "-1", "+2", "2x", "1.5", "18446744073709551616"};
    for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
        struct pb_options *options = parse(PB_NAME("--n=%s", texts[i]));
        assert_int_equal(pb_option_uint(options, "n", 5, 1, UINT64_MAX), 5);
        assert_refused(options, "--n cannot be", "from 1 to");
    }
}

UNIT_TEST(bad_real_numbers_are_refused)
{
    const char *const texts[] = {"", "nan", "inf", "1.01", "-0.1", "0.5%"};
    for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
        struct pb_options *options = parse(PB_NAME("--share=%s", texts[i]));
        assert_true(pb_option_double(options, "share", 0.5, 0, 1) == 0.5);
        assert_refused(options, "--share cannot be", "from 0 to 1");
    }
}

UNIT_TEST(the_first_bad_value_is_the_one_reported)
{
    struct pb_options *options = parse("--pool=heap --n=11");
    pb_option_choice(options, "pool", 0, pools);
    pb_option_uint(options, "n", 0, 0, 10);
    assert_refused(options, "'heap'", "ring, stack");
}

UNIT_TEST(an_option_that_nobody_read_is_an_error)
{
    struct pb_options *options = parse("--vacation=3");
    assert_true(pb_option_given(options, "vacation"));
    struct pb_error error = {0};
    assert_int_equal(pb_options_check(options, &error), 0);
    assert_refused(options, "--vacation is unknown", "--help");
}

UNIT_TEST(only_key_value_words_are_options)
{
    const char *const texts[] = {"--flag", "key=1", "--=1", "--a=1 b", "-"};
    for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
        struct pb_error error = {0};
        assert_null(pb_options_from_string(texts[i], &error));
        assert_int_equal(error.kind, PB_ERROR_INPUT);
    }
}

UNIT_TEST(eal_arguments_are_skipped)
{
    char *const argv[] = {"program", "--lcores=0,1", "--", "--routes=my file"};
    struct pb_error error = {0};
    struct pb_options *options = pb_options_after_eal(4, argv, &error);
    assert_false(pb_option_given(options, "lcores"));
    assert_string_equal(pb_option_string(options, "routes", NULL), "my file");
    pb_options_free(options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_typed_and_the_last_one_wins),
        cmocka_unit_test(bad_whole_numbers_are_refused),
        cmocka_unit_test(bad_real_numbers_are_refused),
        cmocka_unit_test(the_first_bad_value_is_the_one_reported),
        cmocka_unit_test(an_option_that_nobody_read_is_an_error),
        cmocka_unit_test(only_key_value_words_are_options),
        cmocka_unit_test(eal_arguments_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

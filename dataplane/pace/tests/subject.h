/* A policy by itself, with the clock and the host in the test's hands. */
#ifndef PACE_TESTS_SUBJECT_H
#define PACE_TESTS_SUBJECT_H

#include <stdlib.h>

#include "common/report.h"
#include "common/tests/unit.h"
#include "pace/policy.h"

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

#define assert_between(value, low, high)                                                           \
    do {                                                                                           \
        double seen = (double)(value);                                                             \
        if (!(seen >= (double)(low) && seen <= (double)(high)))                                    \
            fail_msg("%s is %g, not %g to %g", #value, seen, (double)(low), (double)(high));       \
    } while (0)

/* Free it with free(). */
static inline void *open_policy(const struct pace_policy *policy, struct pace_site site,
                                const char *settings)
{
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_string(settings, &error);
    void *state = calloc(1, policy->state_bytes);
    policy->open(state, &site, options);
    if (pb_options_finish(options, &error) < 0)
        fail_msg("%s", error.cause);
    pb_options_free(options);
    return state;
}

static inline double value_in(const json_t *report, const char *name)
{
    const json_t *value = json_object_get(json_object_get(report, "values"), name);
    assert_non_null(value);
    return json_number_value(value);
}

static inline double reported(const struct pace_policy *policy, void *state, uint64_t now_ns,
                              const char *name)
{
    json_t *report = pb_report_create();
    policy->report(&state, 1, now_ns, report);
    double value = value_in(report, name);
    json_decref(report);
    return value;
}

#endif

#include "common/report.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

json_t *pb_report_create(void)
{
    return json_pack("{s{} s{} s{} s{}}", "values", "absent", "histograms", "series");
}

static json_t *section(json_t *report, const char *name)
{
    if (json_object_get(report, name) == NULL)
        json_object_set_new(report, name, json_object());
    return json_object_get(report, name);
}

static void put(json_t *report, const char *section_name, const char *name, json_t *content)
{
    json_object_set_new(section(report, section_name), name, content);
}

void pb_report_count(json_t *report, const char *name, uint64_t count)
{
    json_int_t so_far = json_integer_value(json_object_get(section(report, "values"), name));
    put(report, "values", name, json_integer(so_far + (json_int_t)count));
}

void pb_report_value(json_t *report, const char *name, double value)
{
    if (isfinite(value))
        put(report, "values", name, json_real(value));
    else
        pb_report_absent(report, name, "the window holds nothing to compute it from");
}

void pb_report_text(json_t *report, const char *name, const char *text)
{
    put(report, "values", name, json_string(text));
}

void pb_report_absent(json_t *report, const char *name, const char *reason)
{
    json_object_del(section(report, "values"), name);
    put(report, "absent", name, json_string(reason));
}

void pb_report_ratio(json_t *report, const char *name, double numerator, double denominator,
                     const char *reason)
{
    if (denominator == 0)
        pb_report_absent(report, name, reason);
    else
        pb_report_value(report, name, numerator / denominator);
}

void pb_report_histogram(json_t *report, const char *name, const struct pb_histogram *histogram)
{
    if (histogram->count == 0)
        put(report, "absent", name, json_string("no sample in the window"));
    else
        put(report, "histograms", name, pb_histogram_to_json(histogram, "ns"));
}

void pb_report_series(json_t *report, const char *name, struct pb_series *series)
{
    put(report, "series", name, pb_series_to_json(series));
}

const char *pb_format_name(char name[PB_NAME_BYTES], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, PB_NAME_BYTES, format, arguments);
    va_end(arguments);
    return name;
}

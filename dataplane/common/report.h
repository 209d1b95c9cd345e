/* Puts measurements into a JSON object, under "values", "absent", "histograms" and "series". */
#ifndef POLLBENCH_COMMON_REPORT_H
#define POLLBENCH_COMMON_REPORT_H

#include <jansson.h>
#include <stdint.h>

#include "common/histogram.h"
#include "common/series.h"

/* An object with the four sections, empty. The functions below also work on a bare object. */
json_t *pb_report_create(void);

/* Adds to what is already under that name, so several threads' parts can report in turn. */
void pb_report_count(json_t *report, const char *name, uint64_t count);
/* Replaces what is under that name. A value that is not finite is reported as absent. */
void pb_report_value(json_t *report, const char *name, double value);
void pb_report_text(json_t *report, const char *name, const char *text);
void pb_report_absent(json_t *report, const char *name, const char *reason);
/* The quotient, or absent for that reason if the denominator is 0. */
void pb_report_ratio(json_t *report, const char *name, double numerator, double denominator,
                     const char *reason);
/* Of nanoseconds. An empty one is reported as absent. */
void pb_report_histogram(json_t *report, const char *name, const struct pb_histogram *histogram);
void pb_report_series(json_t *report, const char *name, struct pb_series *series);

/* A name made as by printf, which lasts to the end of the block: PB_NAME("rho_q%u", queue). */
#define PB_NAME_BYTES 96
#define PB_NAME(...) pb_format_name((char[PB_NAME_BYTES]){0}, __VA_ARGS__)
const char *pb_format_name(char name[PB_NAME_BYTES], const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif

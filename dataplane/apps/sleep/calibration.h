/* The costs of waiting on the calling thread's CPU, and how quiet that CPU was meanwhile. */
#ifndef SLEEP_CALIBRATION_H
#define SLEEP_CALIBRATION_H

#include "pace/calibrate.h"

int calibration_report(const struct pace_sleeper *sleeper, unsigned rounds, json_t *report,
                       struct pb_error *error);

#endif

/* A store of --key=value settings, from which each part reads its own.
 *
 * Keys are written without the dashes: "vacation-ns". A getter never fails: on a bad value it
 * returns the fallback and remembers the problem for pb_options_check. The last of several values
 * for a key wins. Not thread-safe: read options during set-up.
 */
#ifndef POLLBENCH_COMMON_OPTIONS_H
#define POLLBENCH_COMMON_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct pb_options;

/* Each returns NULL, with the error set, unless every word is --key=value. */
struct pb_options *pb_options_from_words(int count, char *const words[], struct pb_error *error);
/* Words separated by white space. NULL or "" gives an empty store. */
struct pb_options *pb_options_from_string(const char *text, struct pb_error *error);
/* The words after the first "--" of a DPDK program's command line. */
struct pb_options *pb_options_after_eal(int argc, char *const argv[], struct pb_error *error);
void pb_options_free(struct pb_options *options);

/* Whether --help or -h is anywhere on the command line. */
bool pb_help_wanted(int argc, char *const argv[]);

/* Copies both strings. */
void pb_option_set(struct pb_options *options, const char *key, const char *value);
/* Does not count as reading it. */
bool pb_option_given(const struct pb_options *options, const char *key);

/* The text lives as long as the store. */
const char *pb_option_string(struct pb_options *options, const char *key, const char *fallback);
/* Ranges include both ends, and do not apply to the fallback. */
uint64_t pb_option_uint(struct pb_options *options, const char *key, uint64_t fallback,
                        uint64_t min, uint64_t max);
double pb_option_double(struct pb_options *options, const char *key, double fallback, double min,
                        double max);
bool pb_option_bool(struct pb_options *options, const char *key, bool fallback);
/* The value's index in names, which ends with NULL. */
unsigned pb_option_choice(struct pb_options *options, const char *key, unsigned fallback,
                          const char *const names[]);

/* Where getters leave the first problem. */
struct pb_error *pb_options_error(struct pb_options *options);
/* -1 if a getter has met a bad value. */
int pb_options_check(const struct pb_options *options, struct pb_error *error);
/* The same, and also if an option was never read. Call it once every part is set up. */
int pb_options_finish(const struct pb_options *options, struct pb_error *error);

#endif

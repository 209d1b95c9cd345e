#include "common/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pb_options {
    json_t *values; /* by key, in the order given */
    json_t *read;   /* the keys that a getter asked for, given or not */
    struct pb_error error;
};

static struct pb_options *create(struct pb_error *error)
{
    struct pb_options *options = calloc(1, sizeof(*options));
    if (options == NULL) {
        pb_fail_lab(error, "free some memory", "no memory for the options");
        return NULL;
    }
    options->values = json_object();
    options->read = json_object();
    return options;
}

void pb_options_free(struct pb_options *options)
{
    if (options == NULL)
        return;
    json_decref(options->values);
    json_decref(options->read);
    free(options);
}

static int add_word(struct pb_options *options, const char *word, size_t length,
                    struct pb_error *error)
{
    const char *equals = memchr(word, '=', length);
    if (equals == NULL || strncmp(word, "--", 2) != 0 || equals == word + 2)
        return pb_fail_input(error, "write each option as --key=value", "'%.*s' is not an option",
                             (int)length, word);
    size_t value_length = length - (size_t)(equals + 1 - word);
    /* No UTF-8 check: a file's name may be any bytes. */
    json_object_setn_new_nocheck(options->values, word + 2, (size_t)(equals - word) - 2,
                                 json_stringn_nocheck(equals + 1, value_length));
    return 0;
}

struct pb_options *pb_options_from_words(int count, char *const words[], struct pb_error *error)
{
    struct pb_options *options = create(error);
    for (int i = 0; options != NULL && i < count; i++) {
        if (add_word(options, words[i], strlen(words[i]), error) < 0) {
            pb_options_free(options);
            return NULL;
        }
    }
    return options;
}

struct pb_options *pb_options_from_string(const char *text, struct pb_error *error)
{
    static const char space[] = " \t\r\n";
    struct pb_options *options = create(error);
    if (options == NULL || text == NULL)
        return options;
    for (text += strspn(text, space); *text != '\0'; text += strspn(text, space)) {
        size_t length = strcspn(text, space);
        if (add_word(options, text, length, error) < 0) {
            pb_options_free(options);
            return NULL;
        }
        text += length;
    }
    return options;
}

struct pb_options *pb_options_after_eal(int argc, char *const argv[], struct pb_error *error)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0)
            return pb_options_from_words(argc - i - 1, argv + i + 1, error);
    }
    return create(error);
}

bool pb_help_wanted(int argc, char *const argv[])
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return true;
    }
    return false;
}

void pb_option_set(struct pb_options *options, const char *key, const char *value)
{
    json_object_set_new_nocheck(options->values, key, json_string_nocheck(value));
}

bool pb_option_given(const struct pb_options *options, const char *key)
{
    return json_object_get(options->values, key) != NULL;
}

const char *pb_option_string(struct pb_options *options, const char *key, const char *fallback)
{
    json_object_set_new_nocheck(options->read, key, json_true());
    const json_t *value = json_object_get(options->values, key);
    return value == NULL ? fallback : json_string_value(value);
}

static void refuse(struct pb_options *options, const char *key, const char *text, const char *fix)
{
    pb_fail_input(&options->error, fix, "--%s cannot be '%s'", key, text);
}

uint64_t pb_option_uint(struct pb_options *options, const char *key, uint64_t fallback,
                        uint64_t min, uint64_t max)
{
    const char *text = pb_option_string(options, key, NULL);
    if (text == NULL)
        return fallback;
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    /* strtoull would take "-1" for the largest number. */
    if (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && value >= min &&
        value <= max)
        return value;
    char fix[sizeof(options->error.fix)];
    snprintf(fix, sizeof(fix), "give a whole number from %" PRIu64 " to %" PRIu64, min, max);
    refuse(options, key, text, fix);
    return fallback;
}

double pb_option_double(struct pb_options *options, const char *key, double fallback, double min,
                        double max)
{
    const char *text = pb_option_string(options, key, NULL);
    if (text == NULL)
        return fallback;
    char *end = NULL;
    double value = strtod(text, &end);
    if (end != text && *end == '\0' && value >= min && value <= max)
        return value;
    char fix[sizeof(options->error.fix)];
    snprintf(fix, sizeof(fix), "give a number from %g to %g", min, max);
    refuse(options, key, text, fix);
    return fallback;
}

bool pb_option_bool(struct pb_options *options, const char *key, bool fallback)
{
    static const char *const names[] = {"0", "1", NULL};
    return pb_option_choice(options, key, fallback, names) == 1;
}

unsigned pb_option_choice(struct pb_options *options, const char *key, unsigned fallback,
                          const char *const names[])
{
    const char *text = pb_option_string(options, key, NULL);
    if (text == NULL)
        return fallback;
    char fix[sizeof(options->error.fix)] = "give one of:";
    for (unsigned i = 0; names[i] != NULL; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
        size_t used = strlen(fix);
        snprintf(fix + used, sizeof(fix) - used, "%s %s", i == 0 ? "" : ",", names[i]);
    }
    refuse(options, key, text, fix);
    return fallback;
}

struct pb_error *pb_options_error(struct pb_options *options)
{
    return &options->error;
}

int pb_options_check(const struct pb_options *options, struct pb_error *error)
{
    if (options->error.kind == PB_ERROR_NONE)
        return 0;
    return pb_fail_input(error, options->error.fix, "%s", options->error.cause);
}

int pb_options_finish(const struct pb_options *options, struct pb_error *error)
{
    if (pb_options_check(options, error) < 0)
        return -1;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (options->values, key, value) {
        if (json_object_get(options->read, key) == NULL)
            return pb_fail_input(error, "check its spelling against --help, or leave it out",
                                 "--%s is unknown, or does not apply with the other options", key);
    }
    return 0;
}

/* What went wrong and how to put it right, handed up to whoever can tell the user. */
#ifndef POLLBENCH_COMMON_ERROR_H
#define POLLBENCH_COMMON_ERROR_H

/* The values are the exit statuses. */
enum pb_error_kind {
    PB_ERROR_NONE = 0,
    PB_ERROR_INPUT = 2, /* the user asked for something wrong */
    PB_ERROR_LAB = 3,   /* the host cannot do what was asked */
};

/* Start it zeroed. It keeps the first failure, since later ones tend to follow from it. */
struct pb_error {
    enum pb_error_kind kind;
    char cause[512];
    char fix[256];
};

void pb_error_set(struct pb_error *error, enum pb_error_kind kind, const char *fix,
                  const char *cause_format, ...) __attribute__((format(printf, 4, 5)));

/* Evaluates to -1; a function, so that compilers do not warn when the value is left unused. */
static inline int pb_failed(void)
{
    return -1;
}

/* return pb_fail_input(error, "the fix", "the cause, as for printf: %s", detail); */
#define pb_fail_input(error, ...) (pb_error_set(error, PB_ERROR_INPUT, __VA_ARGS__), pb_failed())
#define pb_fail_lab(error, ...) (pb_error_set(error, PB_ERROR_LAB, __VA_ARGS__), pb_failed())

#endif

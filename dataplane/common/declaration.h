/* What a policy, a function or a program says of itself, in one piece of JSON in its C file.
 *
 * The program takes its options' ranges and defaults from it, and prints it for --help and
 * --describe. pollbench reads the same text from the source, so it knows the keys before anything
 * is built. docs/extending.md lists the members.
 */
#ifndef POLLBENCH_COMMON_DECLARATION_H
#define POLLBENCH_COMMON_DECLARATION_H

#include <stdio.h>

#include "common/options.h"
#include "common/report.h"

/* static const char declaration[] = PB_DECLARATION({"policy": "nap", "options": {...}}); */
#define PB_DECLARATION(...) #__VA_ARGS__

#define PB_PART_NAME_BYTES 48

/* An option by its declared name: a count, a time in ns, a rate in pps, a flag as 0 or 1, or the
 * position of a choice. 0 if it is not given and has no default. As with the getters of options.h,
 * a bad value is left for pb_options_check. */
uint64_t pb_get_uint(struct pb_options *options, const char *declaration, const char *name);
double pb_get_double(struct pb_options *options, const char *declaration, const char *name);
/* NULL if it is not given and has no text as its default. It lives as long as the store. */
const char *pb_get_text(struct pb_options *options, const char *declaration, const char *name);
/* As pb_get_uint, unless `settings` has it under the name that it declares as its "setting". */
uint64_t pb_get_setting(struct pb_options *options, struct pb_options *settings,
                        const char *declaration, const char *name);
/* "max_sleep" as "max-sleep". */
void pb_flag_of(const char *name, char flag[PB_NAME_BYTES]);
/* The upper end of an option's range. */
uint64_t pb_declared_limit(const char *declaration, const char *name);

/* The text under "policy" or "function". */
const char *pb_declared_name(const char *declaration, char name[PB_PART_NAME_BYTES]);
bool pb_declares_trait(const char *declaration, const char *trait);

/* Loads DIRECTORY/NAME.so for good, and returns its symbol PREFIX_NAME, or NULL on failure. */
const void *pb_load_part(const char *path, const char *prefix, struct pb_error *error);

/* The two ways to print a declaration: for people, and as a line of JSON. */
typedef void pb_declaration_printer(FILE *out, const char *declaration);
pb_declaration_printer pb_print_help, pb_print_json;

#endif

#include "common/declaration.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CHOICES 32

struct option {
    json_t *whole;
    const json_t *declared;
    char flag[PB_NAME_BYTES];
};

static const char *text_at(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text == NULL ? "" : text;
}

static double range_end(const json_t *declared, size_t end)
{
    return json_number_value(json_array_get(json_object_get(declared, "range"), end));
}

static void replace(char *text, char old, char new)
{
    while ((text = strchr(text, old)) != NULL)
        *text = new;
}

void pb_flag_of(const char *name, char flag[PB_NAME_BYTES])
{
    pb_format_name(flag, "%s", name);
    replace(flag, '_', '-');
}

/* The option "max_sleep", in ns, is --max-sleep-ns. */
static void name_flag(char flag[PB_NAME_BYTES], const char *name, const json_t *declared)
{
    const char *unit = text_at(declared, "unit");
    bool shows_unit = strcmp(unit, "ns") == 0 || strcmp(unit, "pps") == 0;
    pb_flag_of(shows_unit ? PB_NAME("%s_%s", name, unit) : name, flag);
}

static struct option find(struct pb_options *options, const char *declaration, const char *name)
{
    struct option option = {.whole = json_loads(declaration, 0, NULL)};
    option.declared = json_object_get(json_object_get(option.whole, "options"), name);
    if (option.declared == NULL && options != NULL)
        pb_fail_input(pb_options_error(options), "add it to \"options\" in PB_DECLARATION",
                      "the option '%s' is read but not declared", name);
    name_flag(option.flag, name, option.declared);
    return option;
}

static unsigned read_choice(struct pb_options *options, const struct option *option)
{
    const json_t *choices = json_object_get(option->declared, "choices");
    const char *names[MAX_CHOICES + 1] = {NULL};
    unsigned fallback = 0;
    for (unsigned i = 0; i < json_array_size(choices) && i < MAX_CHOICES; i++) {
        names[i] = json_string_value(json_array_get(choices, i));
        if (names[i] != NULL && strcmp(names[i], text_at(option->declared, "default")) == 0)
            fallback = i;
    }
    return pb_option_choice(options, option->flag, fallback, names);
}

static uint64_t read_uint(struct pb_options *options, const struct option *option)
{
    const json_t *fallback = json_object_get(option->declared, "default");
    if (strcmp(text_at(option->declared, "unit"), "flag") == 0)
        return pb_option_bool(options, option->flag, json_is_true(fallback));
    if (json_object_get(option->declared, "range") == NULL)
        return read_choice(options, option);
    return pb_option_uint(options, option->flag, (uint64_t)json_number_value(fallback),
                          (uint64_t)range_end(option->declared, 0),
                          (uint64_t)range_end(option->declared, 1));
}

uint64_t pb_get_setting(struct pb_options *options, struct pb_options *settings,
                        const char *declaration, const char *name)
{
    struct option option = find(options, declaration, name);
    uint64_t value = read_uint(options, &option);
    pb_format_name(option.flag, "%s", text_at(option.declared, "setting"));
    if (settings != NULL && pb_option_given(settings, option.flag))
        value = read_uint(settings, &option);
    json_decref(option.whole);
    return value;
}

uint64_t pb_get_uint(struct pb_options *options, const char *declaration, const char *name)
{
    return pb_get_setting(options, NULL, declaration, name);
}

double pb_get_double(struct pb_options *options, const char *declaration, const char *name)
{
    struct option option = find(options, declaration, name);
    double fallback = json_number_value(json_object_get(option.declared, "default"));
    double value = pb_option_double(options, option.flag, fallback, range_end(option.declared, 0),
                                    range_end(option.declared, 1));
    json_decref(option.whole);
    return value;
}

const char *pb_get_text(struct pb_options *options, const char *declaration, const char *name)
{
    struct option option = find(options, declaration, name);
    const char *fallback = json_string_value(json_object_get(option.declared, "default"));
    /* The store's copy outlives the parsed declaration. */
    if (fallback != NULL && !pb_option_given(options, option.flag))
        pb_option_set(options, option.flag, fallback);
    const char *text = pb_option_string(options, option.flag, NULL);
    json_decref(option.whole);
    return text;
}

uint64_t pb_declared_limit(const char *declaration, const char *name)
{
    struct option option = find(NULL, declaration, name);
    uint64_t limit = (uint64_t)range_end(option.declared, 1);
    json_decref(option.whole);
    return limit;
}

const char *pb_declared_name(const char *declaration, char name[PB_PART_NAME_BYTES])
{
    json_t *whole = json_loads(declaration, 0, NULL);
    snprintf(name, PB_PART_NAME_BYTES, "%s%s", text_at(whole, "policy"),
             text_at(whole, "function"));
    json_decref(whole);
    return name;
}

bool pb_declares_trait(const char *declaration, const char *trait)
{
    json_t *whole = json_loads(declaration, 0, NULL);
    json_t *wanted = json_string(trait);
    const json_t *traits = json_object_get(whole, "traits");
    bool found = false;
    for (size_t i = 0; i < json_array_size(traits); i++)
        found |= json_equal(json_array_get(traits, i), wanted);
    json_decref(wanted);
    json_decref(whole);
    return found;
}

const void *pb_load_part(const char *path, const char *prefix, struct pb_error *error)
{
    const char *slash = strrchr(path, '/');
    const char *file = slash == NULL ? path : slash + 1;
    char symbol[PB_NAME_BYTES];
    pb_format_name(symbol, "%s_%.*s", prefix, (int)strcspn(file, "."), file);
    replace(symbol, '-', '_');
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *part = library == NULL ? NULL : dlsym(library, symbol);
    if (library == NULL)
        pb_fail_input(error, "build it with this build's pollbench-cc", "%s", dlerror());
    else if (part == NULL)
        pb_fail_input(error, "name its struct as its declaration names it, and leave out `static`",
                      "%s does not define %s", file, symbol);
    return part;
}

static void print_option(FILE *out, const char *name, const json_t *declared)
{
    char flag[PB_NAME_BYTES];
    name_flag(flag, name, declared);
    fprintf(out, "  --%s=", flag);
    const char *separator = "";
    const json_t *choices = json_object_get(declared, "choices");
    const char *unit = text_at(declared, "unit");
    if (json_object_get(declared, "range") != NULL)
        fprintf(out, "%.12g..%.12g", range_end(declared, 0), range_end(declared, 1));
    else
        fputs(strcmp(unit, "flag") == 0 ? "0|1" : unit, out);
    if (*unit != '\0')
        separator = "|";
    for (size_t i = 0; i < json_array_size(choices); i++, separator = "|")
        fprintf(out, "%s%s", separator, json_string_value(json_array_get(choices, i)));
    const json_t *fallback = json_object_get(declared, "default");
    if (json_is_string(fallback))
        fprintf(out, " (%s)", json_string_value(fallback));
    else if (fallback != NULL)
        fprintf(out, " (%.12g)", json_is_true(fallback) ? 1 : json_number_value(fallback));
    fprintf(out, "\n      %s\n", text_at(declared, "help"));
}

void pb_print_help(FILE *out, const char *declaration)
{
    json_t *whole = json_loads(declaration, 0, NULL);
    const char *policy = text_at(whole, "policy");
    const char *function = text_at(whole, "function");
    if (*policy != '\0' || *function != '\0')
        fprintf(out, "--%s=%s%s: ", *policy != '\0' ? "policy" : "nf", policy, function);
    fprintf(out, "%s\n", text_at(whole, "help"));
    const char *name = NULL;
    json_t *declared = NULL;
    json_object_foreach (json_object_get(whole, "options"), name, declared)
        print_option(out, name, declared);
    json_decref(whole);
}

void pb_print_json(FILE *out, const char *declaration)
{
    fprintf(out, "%s\n", declaration);
}

/* Fuzzes the parsers. An input is a byte that picks the kind of file, then the file. */
#include <sys/mman.h>
#include <unistd.h>

#include "nf/fuzz/harness.h"
#include "nf/lpm.h"

static const struct {
    const char *function;
    const char *option;
} KINDS[] = {
    {NULL, "routes-file"},
    {"l4", "flows-file"},
    {"firewall", "rules-file"},
    {"ipsec", "ipsec-keys-file"},
};

static int file;

int LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
    start_dpdk();
    file = memfd_create("table", 0);
    REQUIRE(file >= 0);
    return 0;
}

static uint16_t search_in_sequence(const struct nf_routes *routes, nf_address address, bool is_ipv6)
{
    uint16_t next_hop = NF_NO_ROUTE;
    unsigned longest = 0;
    for (const struct nf_route *route = routes->list; route < routes->list + routes->count; route++)
        if (route->is_ipv6 == is_ipv6 && route->length >= longest &&
            (address & nf_prefix_mask(route->length)) == route->address) {
            next_hop = route->next_hop;
            longest = route->length;
        }
    return next_hop;
}

/* The trie must agree with a plain search just before, and at both ends of, every route. */
static void check_lookups(const struct nf_routes *routes)
{
    struct nf_lpm lpm;
    void *memory = calloc(1, nf_lpm_plan(&lpm, routes));
    nf_lpm_build(&lpm, routes, memory);
    for (size_t i = 0; i < 3 * routes->count; i++) {
        const struct nf_route *route = &routes->list[i / 3];
        const nf_address edges[] = {route->address - 1, route->address,
                                    route->address | ~nf_prefix_mask(route->length)};
        uint8_t address[18] = {0};
        nf_address_store(edges[i % 3], address);
        uint32_t found = nf_lpm_start(&lpm, address, route->is_ipv6);
        nf_lpm_finish(&lpm, (const uint8_t *[]){address}, &found, 1);
        REQUIRE(found / NF_LPM_PLACES_PER_NEXT_HOP ==
                search_in_sequence(routes, edges[i % 3], route->is_ipv6));
    }
    free(memory);
}

static bool load(const char *function, struct pb_options *options, struct pb_error *error)
{
    if (function == NULL) {
        static struct nf_routes routes;
        if (nf_routes_load(&routes, options, PORTS.count, error) < 0)
            return false;
        check_lookups(&routes);
        free(routes.list);
        return true;
    }
    struct nf_set *set = nf_set_create(options, &PORTS, error);
    const bool loaded = nf_chain_create(set, function, 0, 0, error) != NULL;
    REQUIRE(nf_set_destroy(set, error) == 0);
    return loaded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const size_t kind = data[0] % RTE_DIM(KINDS);
    REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, data + 1, size - 1, 0) == (ssize_t)size - 1);
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_string("", &error);
    pb_option_set(options, KINDS[kind].option, PB_NAME("/proc/self/fd/%d", file));
    const bool loaded = load(KINDS[kind].function, options, &error);
    REQUIRE(error.kind == (loaded ? PB_ERROR_NONE : PB_ERROR_INPUT));
    REQUIRE(loaded || strstr(error.cause, ", line ") || strstr(error.cause, " holds no "));
    pb_options_free(options);
    return 0;
}

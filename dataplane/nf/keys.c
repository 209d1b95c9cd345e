#include "nf/keys.h"

#include <stdlib.h>
#include <strings.h>

#include "common/test_flows.h"
#include "nf/table_file.h"

const char nf_tunnels_declaration[] =
    PB_DECLARATION({
    "group": "tunnels",
    "help": "For both ends of an ESP tunnel",
    "options": {
        "ipsec_keys_file": {"unit": "file", "help": "tunnels to load; default: public test keys"},
        "ipsec_cipher": {
            "choices": ["aes-cbc-sha1", "aes-cbc-sha256", "aes-gcm"], "default": "aes-cbc-sha1",
            "when": {"ipsec_keys_file": [null]},
            "help": "ESP suite"
        }
    }
});

#define GENERATED_TUNNELS 64
#define FIRST_GENERATED_SPI 0x706f0000
#define FIRST_UNRESERVED_SPI 256 /* RFC 4303, section 2.1 */

/* RFC 3602 with RFC 2404 or RFC 4868, and RFC 4106; in the order of the choices. */
static const struct nf_esp_suite suites[] = {
    {"aes-cbc-sha1", RTE_CRYPTO_AUTH_SHA1_HMAC, 20, 12},
    {"aes-cbc-sha256", RTE_CRYPTO_AUTH_SHA256_HMAC, 32, 16},
    {.name = "aes-gcm", .icv_bytes = 16},
};

/* Its messages leave the key out, since they end up in result folders. */
static int parse_key(const struct nf_line *line, const char *text, const char *what, uint8_t *key,
                     size_t bytes)
{
    if (strncasecmp(text, "0x", 2) == 0)
        text += 2;
    if (strlen(text) != 2 * bytes || strspn(text, "0123456789abcdefABCDEF") != 2 * bytes)
        return nf_line_fail(line, "the %s must be %zu hexadecimal digits", what, 2 * bytes);
    for (size_t i = 0; i < bytes; i++)
        key[i] = (uint8_t)strtoul((const char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return 0;
}

static int parse_keys(const struct nf_line *line, struct nf_tunnel *tunnel)
{
    const char *const *field = line->fields;
    for (size_t i = 0; i < RTE_DIM(suites); i++)
        if (strcasecmp(field[3], suites[i].name) == 0)
            tunnel->suite = &suites[i];
    if (tunnel->suite == NULL)
        return nf_line_fail(line, "the cipher is not aes-cbc-sha1, aes-cbc-sha256 or aes-gcm");
    const bool is_gcm = nf_suite_is_gcm(tunnel->suite);
    if (line->field_count != (is_gcm ? 5 : 6))
        return nf_line_fail(line, "%s takes %s HMAC key", tunnel->suite->name,
                            is_gcm ? "no" : "an");
    if (is_gcm)
        return parse_key(line, field[4], "key with its salt", tunnel->key, sizeof(tunnel->key));
    if (parse_key(line, field[4], "key", tunnel->key, NF_AES_KEY_BYTES) < 0)
        return -1;
    return parse_key(line, field[5], "HMAC key", tunnel->hmac_key, tunnel->suite->hmac_key_bytes);
}

static int parse_tunnel(const struct nf_line *line, void *entry, void *context)
{
    struct nf_tunnel *tunnel = entry;
    struct nf_tunnels *tunnels = context;
    /* The cipher first: if fields are out of place, a later message would quote a key. */
    if (parse_keys(line, tunnel) < 0 ||
        nf_parse_number(line, line->fields[0], "SPI", UINT32_MAX, &tunnel->spi) < 0 ||
        nf_parse_address(line, line->fields[1], &tunnel->source) < 0 ||
        nf_parse_address(line, line->fields[2], &tunnel->destination) < 0)
        return -1;
    if (tunnel->spi < FIRST_UNRESERVED_SPI)
        return nf_line_fail(line, "SPIs below %d are reserved", FIRST_UNRESERVED_SPI);
    if (tunnel->source.is_ipv6 != tunnel->destination.is_ipv6)
        return nf_line_fail(line, "one address is IPv4 and the other IPv6");
    for (size_t i = 0; i < tunnels->count; i++)
        if (tunnels->list[i].spi == tunnel->spi)
            return nf_line_fail(line, "an earlier line has the SPI %#x", tunnel->spi);
    tunnels->list[tunnels->count++] = *tunnel;
    return 0;
}

static struct nf_prefix test_host(unsigned side, uint16_t host, bool is_ipv6)
{
    uint8_t ipv6[16];
    pb_test_ipv6(side, host, ipv6);
    return (struct nf_prefix){
        .address = is_ipv6 ? nf_address_load(ipv6) : nf_address_from_ipv4(pb_test_ipv4(side, host)),
        .is_ipv6 = is_ipv6,
    };
}

/* Public test keys: those of tunnel n count up from n, and from 128 + n. Odd tunnels are IPv6. */
static void generate_tunnels(struct nf_tunnels *tunnels, struct pb_options *options)
{
    const struct nf_esp_suite *suite =
        &suites[pb_get_uint(options, nf_tunnels_declaration, "ipsec_cipher")];
    tunnels->count = GENERATED_TUNNELS;
    for (unsigned n = 0; n < GENERATED_TUNNELS; n++) {
        struct nf_tunnel *tunnel = &tunnels->list[n];
        *tunnel = (struct nf_tunnel){
            .spi = FIRST_GENERATED_SPI + n,
            .suite = suite,
            .source = test_host(0, (uint16_t)(1 + n / 2), n % 2),
            .destination = test_host(1, (uint16_t)(1 + n / 2), n % 2),
        };
        for (unsigned i = 0; i < sizeof(tunnel->key); i++)
            tunnel->key[i] = (uint8_t)(n + i);
        for (unsigned i = 0; i < sizeof(tunnel->hmac_key); i++)
            tunnel->hmac_key[i] = (uint8_t)(128 + n + i);
    }
}

static void *build_tunnels(const struct nf_setup *setup)
{
    static const struct nf_format format = {
        .entries = "tunnels",
        .fix = "write each tunnel as SPI SOURCE DESTINATION CIPHER KEY [HMAC-KEY], with keys in "
               "hexadecimal",
        .min_fields = 5,
        .max_fields = 6,
        .max_entries = NF_MAX_TUNNELS,
        .entry_bytes = sizeof(struct nf_tunnel),
        .parse = parse_tunnel,
    };
    struct nf_tunnels *tunnels = nf_allocate(setup, sizeof(*tunnels));
    if (tunnels == NULL)
        return NULL;
    const char *path = pb_get_text(setup->options, nf_tunnels_declaration, "ipsec_keys_file");
    if (path == NULL) {
        generate_tunnels(tunnels, setup->options);
        return tunnels;
    }
    size_t count = 0;
    free(nf_read_table(path, &format, tunnels, &count, setup->error));
    return count == 0 ? NULL : tunnels;
}

const struct nf_tunnels *nf_tunnels_load(const struct nf_setup *setup)
{
    return nf_per_process(setup, build_tunnels);
}

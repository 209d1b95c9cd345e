#include "xdp/interfaces.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/report.h"

/* Splits "a" or "a,b". Returns the number of items, or 0 if there are more. */
static unsigned split(const char *text, char items[ROUTER_PORTS][PB_NAME_BYTES])
{
    for (unsigned count = 0; count < ROUTER_PORTS; count++) {
        const int length = (int)strcspn(text, ",");
        pb_format_name(items[count], "%.*s", length, text);
        if (text[length] == '\0')
            return count + 1;
        text += length + 1;
    }
    return 0;
}

/* By ioctl, since /sys may show another network namespace than the process is in. */
static int describe(struct interface *interface, int socket_fd, struct pb_error *error)
{
    struct ifreq request = {0};
    memcpy(request.ifr_name, interface->name, sizeof(request.ifr_name));
    if (ioctl(socket_fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_UP))
        return pb_fail_lab(error, PB_NAME("run: ip link set %s up", interface->name),
                           "interface %s is down", interface->name);
    if (ioctl(socket_fd, SIOCGIFHWADDR, &request) < 0 ||
        request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return pb_fail_input(error, "name an Ethernet interface", "%s is not one", interface->name);
    memcpy(&interface->mac, request.ifr_hwaddr.sa_data, sizeof(interface->mac));

    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    request.ifr_data = (void *)&driver;
    if (ioctl(socket_fd, SIOCETHTOOL, &request) == 0)
        memcpy(interface->driver, driver.driver, sizeof(interface->driver));
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    request.ifr_data = (void *)&link;
    if (ioctl(socket_fd, SIOCETHTOOL, &request) == 0 &&
        ethtool_cmd_speed(&link) != (__u32)SPEED_UNKNOWN)
        interface->speed_bps = ethtool_cmd_speed(&link) * UINT64_C(1000000);
    return 0;
}

static int find(struct interface *interface, const char *name, struct pb_error *error)
{
    interface->ifindex = if_nametoindex(name);
    if (interface->ifindex == 0 || if_indextoname(interface->ifindex, interface->name) == NULL)
        return pb_fail_input(error, "name one that ip link lists in this network namespace",
                             "there is no interface '%s'", name);
    const int socket_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (socket_fd < 0)
        return pb_fail_lab(error, "raise the limit on open files", "no socket: %s",
                           strerror(errno));
    const int status = describe(interface, socket_fd, error);
    close(socket_fd);
    return status;
}

static int read_peers(struct interfaces *interfaces, const char *text, struct pb_error *error)
{
    char macs[ROUTER_PORTS][PB_NAME_BYTES];
    if (text != NULL && split(text, macs) != interfaces->count)
        return pb_fail_input(error, "give one address for each interface",
                             "--peer-mac=%s does not suit %u interfaces", text, interfaces->count);
    for (unsigned port = 0; port < interfaces->count; port++) {
        struct ether_addr *mac = &interfaces->each[port].peer_mac;
        *mac = (struct ether_addr){{2, 0, 0, 0, 0, (uint8_t)port}};
        if (text != NULL && ether_aton_r(macs[port], mac) == NULL)
            return pb_fail_input(error, "write it like 02:00:00:00:00:01",
                                 "--peer-mac: '%s' is not a MAC address", macs[port]);
    }
    return 0;
}

int interfaces_find(struct interfaces *interfaces, struct pb_options *options,
                    struct pb_error *error)
{
    char names[ROUTER_PORTS][PB_NAME_BYTES];
    const char *text = pb_option_string(options, "interfaces", NULL);
    interfaces->count = text == NULL ? 0 : split(text, names);
    if (interfaces->count == 0 || (interfaces->count == 2 && strcmp(names[0], names[1]) == 0))
        return pb_fail_input(error, "write --interfaces=NAME or --interfaces=NAME,NAME",
                             "the router needs one interface, or two different ones");
    for (unsigned port = 0; port < interfaces->count; port++)
        if (find(&interfaces->each[port], names[port], error) < 0)
            return -1;
    return read_peers(interfaces, pb_option_string(options, "peer-mac", NULL), error);
}

json_t *interfaces_to_json(const struct interfaces *interfaces)
{
    json_t *ports = json_array();
    for (unsigned port = 0; port < interfaces->count; port++) {
        const struct interface *interface = &interfaces->each[port];
        const uint8_t *mac = interface->mac.ether_addr_octet;
        json_t *speed = interface->speed_bps == 0 ? json_null()
                                                  : json_integer((json_int_t)interface->speed_bps);
        json_array_append_new(ports, json_pack("{s:s, s:s, s:o}", "mac",
                                               PB_NAME("%02x:%02x:%02x:%02x:%02x:%02x", mac[0],
                                                       mac[1], mac[2], mac[3], mac[4], mac[5]),
                                               "driver", interface->driver, "speed_bps", speed));
    }
    return ports;
}

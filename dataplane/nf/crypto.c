#include "nf/crypto.h"

#include <rte_dev.h>
#include <rte_errno.h>

const char nf_crypto_declaration[] = PB_DECLARATION({
    "group": "crypto",
    "help": "For the functions that encrypt",
    "traits": ["encrypts"],
    "options": {
        "crypto_device": {
            "unit": "device", "choices": ["ipsec_mb", "openssl"],
            "help": "default: the lab's, else ipsec_mb, else openssl"
        }
    },
    "readings": {"crypto_driver": {"help": "the driver that did the work"}}
});

#define MAX_HARDWARE_QUEUES 32U
#define QUEUE_DESCRIPTORS (2 * NF_MAX_BURST)

static const struct {
    const char *name;
    const char *driver;
} software[] = {{"ipsec_mb", "crypto_aesni_mb"}, {"openssl", "crypto_openssl"}};

struct device {
    uint8_t id;
    unsigned queues;
    unsigned queues_taken;
    struct rte_mempool *sessions;
    char plugged_as[RTE_CRYPTODEV_NAME_MAX_LEN]; /* empty if the EAL's arguments brought it */
};

struct session {
    uint8_t device;
    void *handle;
};

static void free_pool(void *pool)
{
    rte_mempool_free(pool);
}

static int keep_pool(const struct nf_setup *setup, struct rte_mempool *pool)
{
    if (pool == NULL)
        return pb_fail_lab(setup->error, "raise -m, or reserve more hugepages",
                           "cannot make a pool for the crypto device: %s", rte_strerror(rte_errno));
    return nf_defer(setup, free_pool, pool);
}

static void stop_device(void *resource)
{
    const struct device *device = resource;
    rte_cryptodev_stop(device->id);
    rte_cryptodev_close(device->id);
}

static void unplug_device(void *resource)
{
    const struct device *device = resource;
    rte_eal_hotplug_remove("vdev", device->plugged_as);
}

static int start_device(const struct nf_setup *setup, struct device *device)
{
    device->sessions = rte_cryptodev_sym_session_pool_create(
        PB_NAME("ses%p", (void *)device), NF_CRYPTO_MAX_SESSIONS * device->queues,
        rte_cryptodev_sym_get_private_session_size(device->id), 0, 0, setup->socket);
    if (keep_pool(setup, device->sessions) < 0)
        return -1;
    struct rte_cryptodev_config config = {.socket_id = setup->socket,
                                          .nb_queue_pairs = (uint16_t)device->queues};
    const struct rte_cryptodev_qp_conf queue = {.nb_descriptors = QUEUE_DESCRIPTORS,
                                                .mp_session = device->sessions};
    int status = rte_cryptodev_configure(device->id, &config);
    for (uint16_t i = 0; status == 0 && i < config.nb_queue_pairs; i++)
        status = rte_cryptodev_queue_pair_setup(device->id, i, &queue, setup->socket);
    if (status == 0)
        status = rte_cryptodev_start(device->id);
    if (status != 0)
        return pb_fail_lab(setup->error, "see DPDK's log, or choose another --crypto-device",
                           "cannot start crypto device %s: %s", rte_cryptodev_name_get(device->id),
                           rte_strerror(-status));
    return nf_defer(setup, stop_device, device);
}

/* A card's devices are named after its PCI address: 0000:3d:01.0_qat_sym, and so on. */
static int find_symmetric_device(const char *name, struct rte_cryptodev_info *info)
{
    for (uint8_t id = 0; id < RTE_CRYPTO_MAX_DEVS; id++) {
        if (!rte_cryptodev_is_valid_dev(id) ||
            strncmp(rte_cryptodev_name_get(id), name, strlen(name)) != 0)
            continue;
        rte_cryptodev_info_get(id, info);
        if (info->feature_flags & RTE_CRYPTODEV_FF_SYMMETRIC_CRYPTO)
            return id;
    }
    return -1;
}

static void *open_named(const struct nf_setup *setup)
{
    const char *name = pb_get_text(setup->options, nf_crypto_declaration, "crypto_device");
    struct rte_cryptodev_info info;
    const int id = find_symmetric_device(name, &info);
    if (id < 0) {
        pb_error_set(setup->error, PB_ERROR_INPUT,
                     "write ipsec_mb, openssl, or the address of a card that is bound to vfio-pci",
                     "there is no crypto device '%s'", name);
        return NULL;
    }
    struct device *device = nf_allocate(setup, sizeof(*device));
    if (device == NULL)
        return NULL;
    device->id = (uint8_t)id;
    device->queues = RTE_MIN(info.max_nb_queue_pairs, MAX_HARDWARE_QUEUES);
    return start_device(setup, device) < 0 ? NULL : device;
}

/* Each user gets a software device of its own, on its NUMA node. */
static struct device *plug_software(const struct nf_setup *setup, unsigned first, unsigned last)
{
    struct device *device = nf_allocate(setup, sizeof(*device));
    if (device == NULL)
        return NULL;
    for (unsigned kind = first; kind <= last; kind++) {
        snprintf(device->plugged_as, sizeof(device->plugged_as), "%s_nf%u", software[kind].driver,
                 rte_cryptodev_count());
        if (rte_eal_hotplug_add("vdev", device->plugged_as,
                                PB_NAME("socket_id=%d", RTE_MAX(setup->socket, 0))) < 0)
            continue;
        device->id = (uint8_t)rte_cryptodev_get_dev_id(device->plugged_as);
        device->queues = 1;
        if (nf_defer(setup, unplug_device, device) < 0 || start_device(setup, device) < 0)
            return NULL;
        return device;
    }
    pb_error_set(setup->error, PB_ERROR_LAB,
                 "install DPDK's crypto-ipsec-mb or crypto-openssl driver (pollbench provision)",
                 "cannot create a software crypto device with the driver %s",
                 software[last].driver);
    return NULL;
}

static struct device *find_device(const struct nf_setup *setup)
{
    const char *name = pb_get_text(setup->options, nf_crypto_declaration, "crypto_device");
    if (name == NULL)
        return plug_software(setup, 0, RTE_DIM(software) - 1);
    for (unsigned kind = 0; kind < RTE_DIM(software); kind++)
        if (strcmp(name, software[kind].name) == 0)
            return plug_software(setup, kind, kind);
    return nf_per_process(setup, open_named);
}

struct nf_crypto *nf_crypto_open(const struct nf_setup *setup)
{
    struct device *device = find_device(setup);
    struct nf_crypto *crypto = device == NULL ? NULL : nf_allocate(setup, sizeof(*crypto));
    if (crypto == NULL)
        return NULL;
    if (device->queues_taken == device->queues) {
        pb_error_set(setup->error, PB_ERROR_INPUT, "use fewer Rx queues, or a software device",
                     "crypto device %s has only %u queues", rte_cryptodev_name_get(device->id),
                     device->queues);
        return NULL;
    }
    crypto->device = device->id;
    crypto->queue = (uint16_t)device->queues_taken++;
    crypto->sessions = device->sessions;
    struct rte_mempool *pool =
        rte_crypto_op_pool_create(PB_NAME("ops%p", (void *)crypto), RTE_CRYPTO_OP_TYPE_SYMMETRIC,
                                  NF_MAX_BURST, 0, NF_AES_BLOCK_BYTES, setup->socket);
    if (keep_pool(setup, pool) < 0)
        return NULL;
    rte_crypto_op_bulk_alloc(pool, RTE_CRYPTO_OP_TYPE_SYMMETRIC, crypto->ops, NF_MAX_BURST);
    struct rte_cryptodev_info info;
    rte_cryptodev_info_get(device->id, &info);
    pb_report_text(setup->facts, "crypto_driver", info.driver_name);
    return crypto;
}

static void free_session(void *resource)
{
    const struct session *session = resource;
    rte_cryptodev_sym_session_free(session->device, session->handle);
}

void *nf_crypto_session(const struct nf_setup *setup, const struct nf_crypto *crypto,
                        struct rte_crypto_sym_xform *transforms)
{
    struct session *session = nf_allocate(setup, sizeof(*session));
    if (session == NULL)
        return NULL;
    session->device = crypto->device;
    session->handle =
        rte_cryptodev_sym_session_create(crypto->device, transforms, crypto->sessions);
    if (session->handle == NULL) {
        pb_error_set(setup->error, PB_ERROR_LAB, "choose another cipher or --crypto-device",
                     "crypto device %s refuses the cipher: %s",
                     rte_cryptodev_name_get(crypto->device), rte_strerror(rte_errno));
        return NULL;
    }
    return nf_defer(setup, free_session, session) < 0 ? NULL : session->handle;
}

void nf_crypto_run(struct nf_crypto *crypto, uint16_t count)
{
    struct rte_crypto_op *finished[NF_MAX_BURST];
    uint16_t sent = 0;
    for (uint16_t done = 0; done < count;) {
        if (sent < count) {
            sent += rte_cryptodev_enqueue_burst(crypto->device, crypto->queue, crypto->ops + sent,
                                                count - sent);
            /* Some drivers refuse an operation that has failed, and would do so for ever. */
            if (sent < count && crypto->ops[sent]->status != RTE_CRYPTO_OP_STATUS_NOT_PROCESSED) {
                sent++;
                done++;
            }
        }
        done += rte_cryptodev_dequeue_burst(crypto->device, crypto->queue, finished, sent - done);
    }
}

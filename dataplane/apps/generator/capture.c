#include "apps/generator/capture.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "apps/generator/frames.h"
#include "common/random.h"

#define MAX_FILE_MB 256
#define FIX_CAPTURE "give a pcap or pcapng file of UDP or TCP frames"

static uint64_t flow_of(const uint8_t *frame, const struct headers *headers)
{
    uint64_t hash = headers->protocol;
    for (unsigned i = 0; i < (headers->ipv6 ? 32U : 8U); i++)
        hash = pb_random_at(hash, frame[headers->addresses + i]);
    for (unsigned i = 0; i < 4; i++)
        hash = pb_random_at(hash, frame[headers->transport + i]);
    return hash;
}

/* The length of a link's own header, and where in it the EtherType is, if it has one. */
struct link {
    int type;
    unsigned header_bytes;
    int type_offset;
};

static const struct link *link_of(pcap_t *file)
{
    static const struct link links[] = {
        {DLT_EN10MB, ETHERNET_BYTES, MACS_BYTES},
        {DLT_LINUX_SLL, 16, 14},
        {DLT_LINUX_SLL2, 20, 0},
        {DLT_RAW, 0, -1},
        {DLT_IPV4, 0, -1},
        {DLT_IPV6, 0, -1},
        {DLT_NULL, 4, -1},
        {DLT_LOOP, 4, -1},
    };
    for (size_t i = 0; i < RTE_DIM(links); i++) {
        if (links[i].type == pcap_datalink(file))
            return &links[i];
    }
    return NULL;
}

static bool find_headers(const struct link *link, const uint8_t *frame, unsigned bytes,
                         struct headers *headers)
{
    unsigned ip = link->header_bytes;
    if (bytes < ip + IPV4_BYTES + UDP_BYTES)
        return false;
    if (link->type_offset < 0)
        return headers_at(frame, bytes, ip, headers_type_by_version(frame + ip), headers);
    /* Tags follow an EtherType that ends the header. */
    bool may_have_tags = (unsigned)link->type_offset + 2 == ip;
    ip += may_have_tags ? headers_past_tags(frame + ip - ETHERNET_BYTES) - ETHERNET_BYTES : 0;
    uint16_t type = read_be16(may_have_tags ? frame + ip - 2 : frame + link->type_offset);
    return headers_at(frame, bytes, ip, type, headers);
}

static void add_frame(struct capture *capture, const struct link *link,
                      const struct pcap_pkthdr *record, const uint8_t *frame, double time_ns,
                      unsigned max_size)
{
    struct headers headers;
    /* What it would have had on Ethernet. */
    uint64_t size = (uint64_t)record->len - link->header_bytes + ETHERNET_BYTES + FCS_BYTES;
    if (record->caplen > record->len || !find_headers(link, frame, record->caplen, &headers) ||
        (headers.protocol != IPPROTO_UDP && headers.protocol != IPPROTO_TCP)) {
        capture->skipped++;
        return;
    }
    if (size > max_size) {
        capture->skipped++;
        capture->oversize++;
        capture->largest = RTE_MAX(capture->largest, size);
        return;
    }
    capture->truncated += record->caplen < record->len;
    bool tcp = headers.protocol == IPPROTO_TCP;
    unsigned payload_bytes = record->caplen - headers.payload;
    /* Captures from several queues step back in time now and then. */
    double earliest_ns = capture->count > 0 ? capture->frames[capture->count - 1].position : 0;
    capture->frames[capture->count++] = (struct capture_frame){
        .position = RTE_MAX(time_ns, earliest_ns),
        .flow = flow_of(frame, &headers),
        .payload_offset = (uint32_t)capture->payload_bytes,
        .payload_bytes = (uint16_t)payload_bytes,
        .size = (uint16_t)RTE_MAX(size, (uint64_t)frames_min_size(headers.ipv6, tcp)),
        .ipv6 = headers.ipv6,
        .tcp = tcp,
    };
    memcpy(capture->payloads + capture->payload_bytes, frame + headers.payload, payload_bytes);
    capture->payload_bytes += payload_bytes;
}

static void scale_times(struct capture *capture)
{
    double span_ns = capture->span_ns = capture->frames[capture->count - 1].position;
    for (size_t i = 0; i < capture->count; i++) {
        double *position = &capture->frames[i].position;
        *position = span_ns > 0 ? *position / span_ns * (double)(capture->count - 1) : (double)i;
    }
}

static int read_frames(struct capture *capture, pcap_t *file, const char *path, unsigned max_size,
                       struct pb_error *error)
{
    struct stat status;
    const struct link *link = link_of(file);
    if (link == NULL)
        return pb_fail_input(error, "capture on Ethernet, on a tunnel or with -i any",
                             "%s was not captured on Ethernet but on %s", path,
                             pcap_datalink_val_to_description_or_dlt(pcap_datalink(file)));
    if (fstat(fileno(pcap_file(file)), &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_FILE_MB << 20)
        return pb_fail_input(error, "cut it, for example with editcap -c",
                             "%s is not a plain file of at most %d MB", path, MAX_FILE_MB);
    /* The file's size bounds both arrays; pages that stay unused cost nothing. */
    size_t file_bytes = (size_t)status.st_size;
    size_t capacity = file_bytes / (IPV4_BYTES + UDP_BYTES) + 1;
    capture->frames = calloc(capacity, sizeof(*capture->frames));
    capture->payloads = malloc(file_bytes);
    if (capture->frames == NULL || capture->payloads == NULL)
        return pb_fail_lab(error, "use a smaller capture", "no memory to hold %s", path);

    struct pcap_pkthdr *record;
    const uint8_t *frame;
    struct timeval first = {0};
    int result;
    while ((result = pcap_next_ex(file, &record, &frame)) == 1) {
        if (capture->count == capacity || capture->payload_bytes + record->caplen > file_bytes)
            return pb_fail_input(error, "finish the capture first", "%s is still growing", path);
        if (capture->count == 0)
            first = record->ts;
        /* At nanosecond precision libpcap keeps nanoseconds in tv_usec. */
        double time_ns = ((double)record->ts.tv_sec - (double)first.tv_sec) * 1e9 +
                         (double)(record->ts.tv_usec - first.tv_usec);
        add_frame(capture, link, record, frame, time_ns, max_size);
    }
    if (result != PCAP_ERROR_BREAK)
        return pb_fail_input(error, FIX_CAPTURE, "%s: %s", path, pcap_geterr(file));
    if (capture->count == 0)
        return pb_fail_input(error, FIX_CAPTURE, "%s has no UDP or TCP frame of at most %u bytes",
                             path, max_size);
    scale_times(capture);
    return 0;
}

int capture_read(struct capture *capture, const char *path, unsigned max_size,
                 struct pb_error *error)
{
    *capture = (struct capture){0};
    /* To libpcap that is standard input, our control channel. */
    if (strcmp(path, "-") == 0)
        return pb_fail_input(error, FIX_CAPTURE, "a capture cannot come from standard input");
    char problem[PCAP_ERRBUF_SIZE];
    pcap_t *file =
        pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, problem);
    if (file == NULL)
        return pb_fail_input(error, FIX_CAPTURE, "cannot replay %s: %s", path, problem);
    int result = read_frames(capture, file, path, max_size, error);
    pcap_close(file);
    return result;
}

static int by_flow(const void *a, const void *b)
{
    uint64_t first = ((const struct capture_frame *)a)->flow;
    uint64_t second = ((const struct capture_frame *)b)->flow;
    return (first > second) - (first < second);
}

uint64_t capture_sort_flows(struct capture *capture)
{
    uint64_t flows = 0;
    qsort(capture->frames, capture->count, sizeof(*capture->frames), by_flow);
    for (size_t i = 0; i < capture->count; i++)
        flows += i == 0 || capture->frames[i].flow != capture->frames[i - 1].flow;
    return flows;
}

void capture_free(struct capture *capture)
{
    free(capture->frames);
    free(capture->payloads);
    *capture = (struct capture){0};
}

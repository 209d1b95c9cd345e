#include "apps/generator/write_pcap.h"

#include <errno.h>
#include <pcap/pcap.h>

#include "apps/generator/trial.h"
#include "common/report.h"

#define MAX_SIZE 16000
#define FIX_PATH "give a path that can be written, on a disk with room"

static void dump_frames(const struct trial *trial, pcap_dumper_t *file)
{
    const struct frames *frames = &trial->frames;
    uint8_t frame[MAX_SIZE] = {0};
    for (uint64_t i = 0; i < trial->count; i++) {
        unsigned direction = i % frames->directions;
        uint16_t length;
        frames_write(frames, direction, i / frames->directions,
                     stamp_mark(0, stamp_run_tag(0) | TAG_WINDOW | direction),
                     (uint8_t *const[]){frame}, &length, 1);
        struct pcap_pkthdr record = {.caplen = length, .len = length};
        pcap_dump((u_char *)file, &record, frame);
    }
}

static int write_file(const struct trial *trial, const char *path, struct pb_error *error)
{
    pcap_t *format = pcap_open_dead(DLT_EN10MB, MAX_SIZE);
    FILE *stream = fopen(path, "wbe");
    pcap_dumper_t *file = stream != NULL && format != NULL ? pcap_dump_fopen(format, stream) : NULL;
    if (file != NULL)
        dump_frames(trial, file);
    if (file == NULL || pcap_dump_flush(file) < 0 || ferror(stream))
        pb_fail_input(error, FIX_PATH, "cannot write %s: %s", path, strerror(errno));
    if (file != NULL)
        pcap_dump_close(file);
    if (format != NULL)
        pcap_close(format);
    return error->kind == PB_ERROR_NONE ? 0 : -1;
}

int write_pcap(struct pb_options *options, struct pb_error *error)
{
    static struct trial trial;
    const struct wiring wiring = {
        .port_count = 1,
        .own_macs = {{{0x02, 0, 0, 0, 1, 0}}},
        .peer_macs = {{{0x02, 0, 0, 0, 0, 0}}},
        .max_size = MAX_SIZE,
        .sealed = true,
    };
    const char *path = pb_option_string(options, "write-pcap", "");
    if (trial_read(&trial, options, &wiring, error) < 0)
        return -1;
    if (trial.count == 0)
        return pb_fail_input(error, "give --count", "--write-pcap needs a number of frames");
    return write_file(&trial, path, error);
}

int describe_pcap(struct pb_options *options, struct pb_error *error)
{
    const char *path = pb_option_string(options, "describe-pcap", "");
    unsigned max_size = (unsigned)pb_option_uint(options, "max-frame-bytes", RTE_ETHER_MAX_LEN,
                                                 RTE_ETHER_MIN_LEN, MAX_SIZE);
    struct capture capture = {0};
    if (pb_options_finish(options, error) < 0 ||
        capture_read(&capture, path, max_size, error) < 0) {
        capture_free(&capture);
        return -1;
    }
    uint64_t bytes = 0;
    uint16_t least_bytes = UINT16_MAX;
    uint16_t most_bytes = 0;
    for (size_t i = 0; i < capture.count; i++) {
        bytes += capture.frames[i].size;
        least_bytes = RTE_MIN(least_bytes, capture.frames[i].size);
        most_bytes = RTE_MAX(most_bytes, capture.frames[i].size);
    }
    json_t *report = json_object();
    pb_report_count(report, "frames", capture.count);
    pb_report_count(report, "bytes", bytes);
    pb_report_count(report, "least_bytes", least_bytes);
    pb_report_count(report, "most_bytes", most_bytes);
    pb_report_count(report, "span_ns", (uint64_t)capture.span_ns);
    pb_report_count(report, "flows", capture_sort_flows(&capture));
    pb_report_count(report, "skipped", capture.skipped);
    pb_report_count(report, "oversize", capture.oversize);
    pb_report_count(report, "largest_bytes", capture.largest);
    pb_report_count(report, "truncated", capture.truncated);
    json_dumpf(report, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(report);
    capture_free(&capture);
    return 0;
}

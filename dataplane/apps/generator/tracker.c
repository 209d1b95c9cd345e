#include "apps/generator/tracker.h"

static uint64_t highest_number(uint64_t word, uint64_t bits)
{
    return word * 64 + 63 - (unsigned)__builtin_clzll(bits);
}

/* Words are cleared as they come into use. */
void tracker_reset(struct tracker *tracker)
{
    tracker->expected = 0;
    tracker->words_used = 0;
    tracker->missing_end = 0;
}

void tracker_slide(struct tracker *tracker, uint64_t word)
{
    for (; tracker->words_used <= word; tracker->words_used++) {
        uint64_t *bits = &tracker->words[tracker->words_used % TRACKER_WORDS];
        if (tracker->words_used >= TRACKER_WORDS && *bits != UINT64_MAX)
            tracker->missing_end = highest_number(tracker->words_used - TRACKER_WORDS, ~*bits) + 1;
        *bits = 0;
    }
}

bool tracker_last_missing(const struct tracker *tracker, uint64_t sent, uint64_t *sequence)
{
    if (tracker->expected < sent) {
        *sequence = sent - 1;
        return true;
    }
    for (uint64_t back = 1; back <= tracker->words_used && back <= TRACKER_WORDS; back++) {
        uint64_t word = tracker->words_used - back;
        uint64_t missing = ~tracker->words[word % TRACKER_WORDS];
        if (back == 1 && sent % 64 != 0)
            missing &= (UINT64_C(1) << sent % 64) - 1;
        if (missing != 0) {
            *sequence = highest_number(word, missing);
            return true;
        }
    }
    *sequence = tracker->missing_end - 1;
    return tracker->missing_end > 0;
}

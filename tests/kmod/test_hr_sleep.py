import errno
import json
import re

import pytest

pytestmark = [pytest.mark.guests, pytest.mark.timeout(900)]
MAX_NS = 1_000_000_000


@pytest.fixture
def call(guest):
    guest.run("insmod /hr_sleep.ko")
    return lambda *arguments: json.loads(
        guest.run("call_hr_sleep " + " ".join(map(str, arguments)))
    )


@pytest.mark.parametrize("ns", [1, 10_000, 200_000, 5_000_000])
def test_sleeps_never_end_early(call, ns):
    result = call("sleep", ns, 100)
    assert result["errno"] == 0
    assert result["shortest_ns"] >= ns


def test_the_longest_sleep_is_accepted_and_gives_up_the_cpu(call):
    result = call("sleep", MAX_NS, 1)
    assert result["errno"] == 0
    assert result["shortest_ns"] >= MAX_NS
    assert result["blocked"] >= 1


def test_a_signal_interrupts_a_sleep(call):
    result = call("sleep", MAX_NS, 3, 20_000)
    assert result["errno"] == errno.EINTR
    assert result["shortest_ns"] < MAX_NS


@pytest.mark.parametrize(
    ("request_name", "ns", "expected"),
    [
        ("sleep", MAX_NS + 1, errno.EINVAL),
        ("skip-short", 2**64 - 1, errno.EINVAL),
        ("unknown", 1000, errno.ENOTTY),
    ],
)
def test_bad_arguments_are_refused(call, request_name, ns, expected):
    assert call(request_name, ns, 1)["errno"] == expected


def test_timers_have_no_slack_and_only_skip_short_below_a_microsecond_arms_none(guest, call):
    def timers_armed(request_name, ns):
        guest.run("echo > /sys/kernel/tracing/trace")
        assert call(request_name, ns, 20)["errno"] == 0
        # The caller has asked for 10 s of slack, which would set these two times apart.
        trace = guest.run("cat /sys/kernel/tracing/trace")
        return len(re.findall(r"call_hr_sleep.* expires=(\d+) softexpires=\1\b", trace))

    wakeup = "0x$(awk '$3 == \"hrtimer_wakeup\" {print $1}' /proc/kallsyms)"
    event = "/sys/kernel/tracing/events/timer/hrtimer_start"
    guest.run("mount -t tracefs tracefs /sys/kernel/tracing")
    guest.run(f'echo "function == {wakeup}" > {event}/filter; echo 1 > {event}/enable')
    armed = [
        timers_armed(*case) for case in [("skip-short", 999), ("skip-short", 1000), ("sleep", 999)]
    ]
    guest.run(f"echo 0 > {event}/enable; umount /sys/kernel/tracing")
    assert armed == [0, 20, 20]


def test_the_device_is_roots_alone_until_udev_opens_it_and_pins_the_module(guest, call):
    assert guest.run("stat -c %a /dev/hr_sleep") == "600"
    guest.refusal("rmmod hr_sleep 3</dev/hr_sleep")

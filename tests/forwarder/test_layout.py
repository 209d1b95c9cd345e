"""Threads, queues, ports and pools, in each arrangement that the forwarder offers."""

import time

import pytest
from tests.forwarder.captures import file_port, forward_all, numbered, replay_port, sent, stamps
from tests.program import eal

METRONOME = "--policy=metronome --vacation-ns=1000"


@pytest.mark.parametrize(
    ("queues", "threads", "options"),
    [
        (1, 3, METRONOME),
        (2, 5, f"{METRONOME} --mempool=stack --tx-batch=48"),
        (3, 2, "--policy=busy --tx-batch=adaptive"),
        (2, 4, "--pipeline=1 --finish-nf=crc --pipeline-ring-size=32768 --mempool=stack"),
        (1, 4, f"--pipeline=1 --finish-nf=crc --pipeline-ring-size=32768 {METRONOME}"),
    ],
)
def test_threads_never_duplicate_reorder_or_lose_a_queues_packets(
    forwarder, tmp_path, queues, threads, options
):
    inputs = [numbered(30000, stream=queue) for queue in range(queues)]
    arguments = eal(file_port(tmp_path, 0, *inputs), workers=threads)
    with forwarder(arguments, f"--queues={queues}", *options.split()) as program:
        values = forward_all(program, 30000 * queues)
    for queue, frames in enumerate(inputs):
        assert stamps(sent(tmp_path, 0, queue)) == stamps(frames)
        assert values[f"chain{queue}_packets"] == 30000


@pytest.mark.parametrize(
    ("options", "threads", "tx_queues"),
    [("", 1, 1), ("--split-ports=1", 2, 2), ("--pipeline=1", 2, 1)],
)
def test_two_ports_route_both_ways(forwarder, tmp_path, options, threads, tx_queues):
    inputs = [numbered(500, to="198.19.0.1"), numbered(400, to="198.18.0.1")]
    ports = [file_port(tmp_path, i, frames, tx_queues=tx_queues) for i, frames in enumerate(inputs)]
    peers = ["02:aa:00:00:00:00", "02:bb:00:00:00:01"]
    peer_option = f"--peer-mac={','.join(peers)}"
    with forwarder(eal(*ports, workers=threads), peer_option, *options.split()) as program:
        forward_all(program, 900)
    for port, described in enumerate(program.first["ports"]):
        frames = [frame for queue in range(tx_queues) for frame in sent(tmp_path, port, queue)]
        assert len(frames) == len(inputs[1 - port])
        addresses = {(frame[:6].hex(":"), frame[6:12].hex(":")) for frame in frames}
        assert addresses == {(peers[port], described["mac"].lower())}


def test_four_ports_forward_in_pairs(forwarder, tmp_path):
    inputs = [numbered(100, stream=port) for port in range(4)]
    ports = [file_port(tmp_path, port, frames) for port, frames in enumerate(inputs)]
    with forwarder(eal(*ports), "--nf=l2") as program:
        forward_all(program, 400)
    for port in range(4):
        assert stamps(sent(tmp_path, port)) == stamps(inputs[port ^ 1])


def test_each_queue_can_have_its_own_chain(forwarder, tmp_path):
    port = file_port(tmp_path, 0, numbered(30), numbered(20))
    with forwarder(eal(port, workers=2), "--nf=l2,l3", "--state-node=0") as program:
        values = forward_all(program, 50)
    ttls = [{frame[22] for frame in sent(tmp_path, 0, queue)} for queue in range(2)]
    assert ttls == [{64}, {63}]
    assert (values["chain0_packets"], values["chain1_packets"]) == (30, 20)


def test_a_throttle_holds_only_its_own_chain(forwarder, tmp_path):
    port = replay_port(tmp_path, numbered(8), numbered(8))
    with forwarder(eal(port, workers=2), "--nf=l2,l2", "--throttle-pps=20000,0") as program:
        started = time.monotonic()
        program.request("mark")
        values = program.counters_when(lambda values: values["chain0_packets"] > 6000)["values"]
        allowed = 20000 * (time.monotonic() - started + 0.005) + 64
    assert values["chain0_packets"] <= allowed < values["chain1_packets"]


@pytest.mark.parametrize(("mempool", "least", "most"), [("ring", 7000, 8192), ("stack", 32, 1024)])
def test_in_a_pipeline_only_the_ring_pool_cycles_through_every_buffer(
    forwarder, tmp_path, mempool, least, most
):
    options = "--pipeline=1 --pipeline-ring-size=256 --mbufs=8192 --footprint=1"
    arguments = eal(replay_port(tmp_path, numbered(8, size=1000)), workers=2)
    with forwarder(arguments, f"--mempool={mempool}", *options.split()) as program:
        program.request("mark")
        values = program.counters_when(lambda values: values["tx_packets"] > 30000)["values"]
    assert least <= values["footprint_buffers"] <= most
    assert values["footprint_bytes"] == pytest.approx(values["footprint_buffers"] * 1152, rel=0.05)


def test_the_footprint_starts_again_at_each_mark(forwarder, tmp_path):
    with forwarder(eal(file_port(tmp_path, 0, numbered(5))), "--footprint=1") as program:
        values = program.counters_when(lambda values: values["tx_packets"] == 5)["values"]
        assert (values["footprint_buffers"], values["footprint_bytes"]) == (5, 5 * (128 + 64))
        program.request("mark")
        assert program.request("counters")["values"]["footprint_bytes"] == 0

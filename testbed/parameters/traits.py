"""What callers may ask of a part, in place of its name."""

from enum import Enum


class Trait(Enum):
    """Each value completes a sentence about the part. In C, a trait is its name in lower case."""

    # Policies
    BASELINE = "is the baseline"
    SLEEPS = "sleeps"
    SHARES_QUEUES = "lets threads share a queue"
    NEEDS_INTERRUPTS = "needs Rx interrupts"
    WANTS_INTERRUPTS = "is at its best with Rx interrupts"
    SCALES_FREQUENCY = "sets the CPU's frequency"
    WAITS_IN_DRIVER = "leaves the waiting to DPDK's library power"
    LEARNS = "learns from the traffic"
    KEEPS_BUDGET = "takes the latency itself as its knob"
    # Functions
    BRIDGES = "forwards without routing"
    ENTERS_TUNNEL = "enters an ESP tunnel"
    LEAVES_TUNNEL = "leaves an ESP tunnel"
    ENCRYPTS = "uses a crypto device"
    MATCHES_FLOWS = "knows each five-tuple"
    CLASSIFIES = "uses DPDK's classifier"
    # DUTs
    TAKES_POLICY = "takes a policy"
    IN_KERNEL = "receives through the kernel's driver"
    IS_HOST = "is an IP host, with an application behind its sockets"
    OPAQUE = "is the user's own command, which may detach or use the kernel"
    UNREACHABLE = "is a box that we cannot log in to"
    VHOST_BACK_END = "serves vhost-user ports itself"
    # Links
    DUT_FIRST = "has a generator that waits for the DUT to connect"
    CABLED = "joins the lab's own ports"
    PRIVILEGED = "runs its programs as root"
    NO_GENERATOR = "feeds the DUT without a generator"
    THROUGH_KERNEL = "passes through the kernel"
    HAS_MTU = "has an MTU"
    PRIVATE_MEMORY = "shows the DUT's buffers to no other program"
    # Generators
    ANSWERS_ARP = "answers ARP and neighbour discovery"
    STAYS_UP = "stays up between trials, and keeps the load on until it is told"
    CHECKS_FRAMES = "checks the frames that come back"

"""Each serial driver, with any one character of a reply changed."""

import random
from contextlib import suppress

from parfocal.errors import Unavailable
from tests.gateway.drivers.rig import START
from tests.gateway.drivers.test_faults import ANSWERED, HASTY, each_driver, eventually
from tests.gateway.drivers.wire.cable import Fault

NOISE = ["", *"09-+., eE\r\n\0\xb2\xff", "nan", "9" * 400]


@each_driver
def test_noise_gives_the_true_position_or_none(wired, name):
    rig, chance = wired(name, HASTY, connect=eventually), random.Random(name)

    def spoil(reply):
        at = chance.randrange(len(reply.rstrip()))
        return reply[:at] + chance.choice(NOISE) + reply[at + 1 :]

    positions = []
    for _ in range(12):
        rig.cable.faults[ANSWERED[name][0]] = Fault(spoil)
        with suppress(Unavailable):
            positions.append(rig.position())
    positions.append(eventually(rig.position))
    assert not rig.cable.faults
    assert positions == [rig.place(START)] * len(positions)

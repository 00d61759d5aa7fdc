"""A gateway beside its microscope, far from the store and the volume. It only dials out."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from parfocal.bus.answerer import Answerer
from parfocal.bus.chores import Chores
from parfocal.bus.meter import Meter
from parfocal.bus.rabbit import RabbitBus
from parfocal.bus.service import Service
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import Pulse
from parfocal.errors import Unavailable
from parfocal.images.volume import Files
from parfocal.settings import Settings
from parfocal.store.pulses import BEAT_EVERY_S


class Outpost:
    def __init__(
        self,
        settings: Settings,
        gateway: Service,
        files: Files,
        meter: Meter,
        send_pulse: Callable[[Pulse], object],
    ) -> None:
        def beat(services: Sequence[str] = (GATEWAY,)) -> None:
            with suppress(Unavailable):
                send_pulse(meter.pulse(services, settings.microscope_name()))

        closing = threading.Event()
        with ExitStack() as held:
            held.callback(gateway.close)
            bus = RabbitBus(str(settings.broker_url), settings.services_login, settings.ca_file)
            held.callback(bus.close)
            for address in gateway.own_addresses:
                bus.answer(
                    address, Answerer(GATEWAY, gateway.queries, files, meter, None), alone=True
                )
            beat()
            (chores := Chores(closing)).every(BEAT_EVERY_S, beat)
            held.callback(beat, ())
            held.callback(chores.join)
            held.callback(closing.set)
            self.close = held.pop_all().close

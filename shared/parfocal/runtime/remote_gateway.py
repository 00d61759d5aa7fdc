"""A gateway beside its microscope, far from the store and the volume. It only dials out."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from parfocal.bus.rabbit import RabbitBus
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import Heartbeat
from parfocal.errors import Unavailable
from parfocal.images.volume import Files
from parfocal.runtime.dispatch import Dispatcher
from parfocal.runtime.meter import Meter
from parfocal.runtime.periodic import PeriodicTasks
from parfocal.runtime.service import Service
from parfocal.settings import Settings
from parfocal.store.heartbeats import BEAT_EVERY_S


class RemoteGateway:
    def __init__(
        self,
        settings: Settings,
        gateway: Service,
        files: Files,
        meter: Meter,
        send_heartbeat: Callable[[Heartbeat], object],
    ) -> None:
        def beat(services: Sequence[str] = (GATEWAY,)) -> None:
            with suppress(Unavailable):
                send_heartbeat(meter.heartbeat(services, settings.microscope_name()))

        closing = threading.Event()
        with ExitStack() as held:
            held.callback(gateway.close)
            bus = RabbitBus(str(settings.broker_url), settings.services_login, settings.ca_file)
            held.callback(bus.close)
            for address in gateway.own_addresses:
                bus.answer(address, Dispatcher(GATEWAY, gateway.requests, files, meter), alone=True)
            beat()
            (periodic := PeriodicTasks(closing)).every(BEAT_EVERY_S, beat)
            held.callback(beat, ())
            held.callback(periodic.join)
            held.callback(closing.set)
            self.close = held.pop_all().close

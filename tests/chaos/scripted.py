"""A worker whose jobs die or take long on request. Run as a program, it serves until killed."""

import os
import signal
import threading
import time
from typing import ClassVar

from parfocal.contracts.message import JobCommand
from parfocal.jobs.outcomes import Finish
from parfocal.runtime import node
from parfocal.runtime.service import Service
from parfocal.settings import load_settings
from parfocal.store.port import Batch


class Task(JobCommand):
    service: ClassVar = "test"
    title: ClassVar = "a scripted task"
    name: str
    seconds: float = 0
    deadly: bool = False


def service(_name, context):
    def perform(task):
        context.store.commit(Batch(appends=[("begun", task.name.encode())]))
        time.sleep(task.seconds)
        if task.deadly:
            os.kill(os.getpid(), signal.SIGKILL)
        return Finish(lambda transaction: transaction.append("ended", task.name.encode()))

    return Service(steps={Task: perform})


if __name__ == "__main__":
    node.load_service = service
    node.Node(load_settings()).serve("test", threads=2)
    threading.Event().wait()

"""Every message, by every role, through every way in, gets one answer."""

import json
import time
from contextlib import ExitStack, closing
from typing import get_args

import numpy as np
import pika
import pytest
from pika.adapters.thread_safe_connection import Connection

import parfocal
from examples.submit_to_queue import Parfocal
from parfocal.bus.port import job_queue, query_queue
from parfocal.contracts import wire
from parfocal.contracts.base import now
from parfocal.contracts.jobs import CancelJob, GetJob
from parfocal.contracts.marks import GetCoverage
from parfocal.contracts.message import DECLARED, Command, JobCommand, Role
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.public import PUBLIC
from parfocal.images.picture import encode_png
from parfocal.synthetic.smear import draw_smear
from parfocal_workstation import sessions
from tests.servers import as_login
from tests.workstation.archive import MADE, add_waiting_job
from tests.workstation.site import Site

# The manual's table of roles. All that is not named here is the staff's alone.
ANYONES = {
    "Segment",
    "Measure",
    "FindCases",
    "FindSlides",
    "FindScreens",
    "CountErasures",
    "WatchLive",
}
IF_SHARED = {
    *("GetCase", "GetSlide", "GetSlideById", "ViewSlide", "Locate", "ListMarks", "GetMarksStamp"),
    *(
        "MarkHistory",
        "GetCoverage",
        "GetScreen",
        "GetReport",
        "OpenPicture",
        "GetLibrary",
        "Search",
    ),
}
OWNERS = {"GetJob", "CancelJob"}  # here of no job, which is nobody else's
WATCHING = {"ListJobs", "ListDeadLetters", "GetOverview", "ListAccounts", "IsLearning"}
ADMINISTERING = {
    *("AddAccount", "ChangeAccount", "SetToken", "ReadAudit"),
    *("RetryDeadLetter", "DropDeadLetter", "Sweep", "EraseCase"),
}
ALL = {kind.__name__ for kind in PUBLIC}
MAY = {
    "viewer": ANYONES | OWNERS,
    "administrator": ANYONES | OWNERS | WATCHING | ADMINISTERING,
    "technologist": ALL - ADMINISTERING - {"Sign", "Amend", "Beat"},
    "pathologist": ALL - ADMINISTERING - {"Beat"},
    "microscope": {"Beat", "KeepFile"},
}


def sample(kind, file, **known):
    """A valid message of this kind. Unless told otherwise it is about nothing that exists."""
    image = {"name": "a", "file": file}
    plan = {"slide_id": "0", "count": 1, "mark_classes": [], "counting": {}, "case": None}
    tile = {"name": "a", "file": file, "x": 0, "y": 0}
    values = {
        "image": np.zeros((40, 40, 3), np.uint8),
        "content": np.zeros(1, np.uint8),
        "matrix": np.eye(2, 3),
        "point": (1, 1),
        "file": file,
        "picture": file,
        "examination": {"image": image, "case": "none"},
        "order": {"slide": "none", "library": "none"},
        "plan": plan | {"provenance": MADE, "library_pixel_size_um": None},
        "cells": [{"label": "a", "image": image}] if kind.__name__ == "AddCells" else ["0"],
        "tiles": [
            tile | ({"gain": (1, 1, 1), "matched": True} if "canvas" in kind.model_fields else {})
        ],
        "canvas": {"size": (0, 0), "tile_size": (1, 1), "shading": [], "glass": (0, 0, 0)},
        "pulse": {"id": "0", "host": "a", "version": "1", "services": [], "started": now()},
        "roles": ["viewer"],
        "microscope": "simulator",
        "action": "release",
        "deadline": 1e12,
        "changes": {},
        **{name: [] for name in ("marks", "squares", "fields")},
    }
    fields = {
        name: values.get(name, 1 if field.annotation in (int, float) else "none")
        for name, field in kind.model_fields.items()
        if field.is_required()
    }
    return kind(
        **fields | {name: value for name, value in known.items() if name in kind.model_fields}
    )


@pytest.fixture
def ways(hospital, serve, workstation, smear_file):
    """Each way in, as a function that sends a message as the user lis and gives its error."""

    def through(lab):
        def send(message):
            try:
                if not isinstance(message, JobCommand):
                    lab._ask(message)
                else:  # a job from the server is refused by its worker
                    (lab._run if lab is local else lab._submit)(message)
            except parfocal.ParfocalError as error:
                return wire.failure_of(error).error

        return send

    def queue(message):
        name = (job_queue if isinstance(message, JobCommand) else query_queue)(message.service)
        request = pika.BasicProperties(user_id="lis", reply_to="amq.rabbitmq.reply-to")
        submitter.channel.basic_publish(
            "", name, wire.encode_message(message.sent("lis", "service")), request
        )
        return json.loads(submitter.replies.get(timeout=30)[1].partition(b"\0")[0]).get("error")

    def page(message):
        (account,) = (one for one in owner.users() if one.name == "lis")
        return through(site.app.state.station.lab_of(account))(message)

    serve(hospital)
    serve(hospital | {"simulated_slide": smear_file}, GATEWAY)
    with ExitStack() as stack:
        owner = stack.enter_context(parfocal.connect(**hospital))
        owner.add_user("root", None, ["administrator"]), owner.add_user("lis", None, ["viewer"])
        local = stack.enter_context(parfocal.connect(**hospital | {"user": "lis"}))
        remote = stack.enter_context(
            parfocal.connect(workstation(owner), token=owner.new_token("lis"))
        )
        site = stack.enter_context(closing(Site(owner)))
        login = pika.URLParameters(as_login(hospital["broker_url"], "lis"))
        submitter = Parfocal(stack.enter_context(Connection(login)), "lis")
        yield (
            owner,
            {
                "page": page,
                "HTTPS": through(remote),
                "queue": queue,
                "command line": through(local),
            },
        )


def test_every_message_by_every_role_through_every_way_in(ways, monkeypatch):
    monkeypatch.setattr("parfocal.runtime.authorisation.TRUSTED_S", 1e-6)
    monkeypatch.setattr("parfocal.jobs.worker.RETRY_PAUSE_S", 0)
    owner, ways = ways
    file = owner.keep(encode_png(np.zeros((40, 40, 3), np.uint8)))
    for role in get_args(Role):
        owner.change_user("lis", roles=[role])
        time.sleep(sessions.RECHECK_S)
        for way, send in ways.items():
            expected, kinds = MAY[role], PUBLIC
            if way == "command line":  # whoever has the home administers it, and may stop
                expected = expected | MAY["administrator"] | {"Stop"}
            if way == "queue":  # a login at the broker never reaches a microscope
                kinds = [kind for kind in PUBLIC if kind.service != GATEWAY]
                expected = expected & {kind.__name__ for kind in kinds}
            allowed = {kind.__name__ for kind in kinds if send(sample(kind, file)) != "Forbidden"}
            assert allowed == expected, (role, way)


def test_what_is_shared_opens_the_same_messages_through_every_way_in(ways, work_on):
    owner, ways = ways
    work_on(owner, "A-1", "Ada", 1)
    (slide,), screen = owner.slides(), owner.get_screen(owner.screens()[0].id)
    names = {"accession": "A-1", "slide": slide.name, "slide_id": slide.id, "screen": screen.id}
    names |= {"mark": owner.marks(slide.name)[-1].id, "library": "blood"}
    owner.share("lis", case="A-1", library="blood")
    for way, send in ways.items():
        errors = {
            kind.__name__: send(sample(kind, slide.file, **names))
            for kind in PUBLIC
            if kind.__name__ in IF_SHARED
        }
        assert errors == dict.fromkeys(IF_SHARED), way
    assert {kind.__name__ for kind in PUBLIC if "grantee" in kind.policy.roles} == IF_SHARED


def test_jobs_and_coverage_are_their_owners(ways):
    owner, ways = ways
    job = add_waiting_job(owner)
    owner.change_user("lis", roles=["technologist"])
    for way in ("page", "HTTPS", "queue"):
        assert (
            ways[way](CancelJob(job=job.id)) == "Forbidden"
            and ways[way](GetJob(job=job.id)) is None
        )
    owner.change_user("lis", roles=["viewer"])
    owner.share(
        "lis",
        slide_id=owner.add_slide(
            owner.file(owner.keep(encode_png(draw_smear(512, 384, seed=0).image))), "a"
        ).id,
    )
    for send in ways.values():
        assert [send(GetCoverage(slide="a", user=user)) for user in ("LIS", "ben")] == [
            None,
            "Forbidden",
        ]


def test_every_change_declares_its_entry_in_the_trail():
    silent = {
        kind.__name__
        for kind in DECLARED
        if issubclass(kind, Command | JobCommand) and not kind.policy.action
    }
    # These change no record by themselves, or only keep house.
    assert silent == {
        *("KeepFile", "Beat", "StitchTiles", "DrawScan", "ForgetScan", "ByHand"),
        *("KeepSession", "Record", "RetireMap", "FinishErasure", "NoteLearned", "ImportUnlearned"),
    }

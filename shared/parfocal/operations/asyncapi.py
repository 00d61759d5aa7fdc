"""The AsyncAPI description of the queues, made from the contracts."""

import inspect
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from parfocal.bus.port import job_queue, query_queue
from parfocal.contracts.jobs import Failure, Job
from parfocal.contracts.message import JobCommand, Message
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import Beat
from parfocal.contracts.public import PUBLIC

Json = dict[str, Any]
INTRODUCTION = """\
Publish to the default exchange, with the queue's name as the routing key, your login as `user_id`
and as the body's `actor`, and `reply_to` set. A query is answered with its result. A job is
answered with its record; ask `GetJob` until it is `done`, and `result` is then its `x-result`.
Pixels follow the JSON after a zero byte."""


def asyncapi() -> Json:
    """Build the AsyncAPI 3.0 document of the public messages, apart from the microscope's."""
    kinds = [kind for kind in PUBLIC if kind.service != GATEWAY and kind is not Beat]
    shapes, schemas = _schemas(
        [(kind, "validation") for kind in kinds]
        + [(shape, "serialization") for shape in (Job, Failure, *(k.reply for k in kinds))]
    )
    messages = {"Failure": {"summary": "Why not.", "payload": shapes[Failure, "serialization"]}}
    channels: Json = {"replies": {"address": None, "messages": {"Failure": _message("Failure")}}}
    operations: Json = {}
    for kind in kinds:
        name, is_job = kind.__name__, issubclass(kind, JobCommand)
        result = shapes[kind.reply, "serialization"]
        messages[name] = {"payload": _payload(kind, schemas), "contentType": "application/json"}
        messages[f"{name}Reply"] = {
            "payload": {
                "type": "object",
                "required": ["result"],
                "properties": {"result": shapes[Job, "serialization"] if is_job else result},
            }
        }
        queue = (job_queue if is_job else query_queue)(kind.service)
        channel = channels.setdefault(key := queue.replace(".", "-"), _channel(queue, is_job))
        channel["messages"][name] = _message(name)
        channels["replies"]["messages"][f"{name}Reply"] = _message(f"{name}Reply")
        operations[name] = {
            "action": "receive",
            "summary": _summary(kind),
            "description": f"For a {' or '.join(kind.policy.roles)}.",
            "channel": {"$ref": f"#/channels/{key}"},
            "messages": [{"$ref": f"#/channels/{key}/messages/{name}"}],
            "reply": {
                "channel": {"$ref": "#/channels/replies"},
                "messages": [
                    {"$ref": f"#/channels/replies/messages/{one}"}
                    for one in (f"{name}Reply", "Failure")
                ],
            },
        } | ({"x-result": result} if is_job else {})
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Parfocal", "version": version("parfocal"), "description": INTRODUCTION},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": schemas},
    }


def _schemas(wanted: list[tuple[Any, Any]]) -> tuple[dict[tuple[Any, Any], Json], Json]:
    shapes, definitions = TypeAdapter.json_schemas(
        [(shape, mode, TypeAdapter(shape)) for shape, mode in dict.fromkeys(wanted)],
        ref_template="#/components/schemas/{model}",
    )
    return shapes, definitions["$defs"]


def _payload(kind: type[Message], schemas: Json) -> Json:
    # On the wire, a message also names its type, and must name its actor.
    own = schemas.get(kind.__name__) or schemas[f"{kind.__name__}-Input"]
    fields = {name: schema for name, schema in own["properties"].items() if name != "job"}
    return own | {
        "properties": {"type": {"const": kind.__name__}}
        | (fields if issubclass(kind, JobCommand) else own["properties"]),
        "required": ["type", "actor", *own.get("required", [])],
    }


def _summary(kind: type[Message]) -> str:
    words = "".join(f" {c.lower()}" if c.isupper() else c for c in kind.__name__).strip()
    return inspect.cleandoc(kind.__doc__ or f"{words.capitalize()}.").partition("\n")[0]


def _channel(queue: str, is_job: bool) -> Json:
    amqp = {"is": "queue", "queue": {"name": queue, "durable": True, "autoDelete": not is_job}}
    return {"address": queue, "messages": {}, "bindings": {"amqp": amqp}}


def _message(name: str) -> Json:
    return {"$ref": f"#/components/messages/{name}"}

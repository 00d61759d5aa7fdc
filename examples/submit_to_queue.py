"""Add a diagnosed cell to a library through RabbitMQ, with nothing but pika.

    python submit_to_queue.py amqps://lis:PASSWORD@parfocal.hospital.example cell.jpg blood monocyte

It sends the file, submits the job, follows its progress and prints its result.
"""

import json
import queue
import sys
import time
import uuid
from pathlib import Path

import pika
from pika.adapters.thread_safe_connection import Connection

ADMINISTRATION = "parfocal.queries.desk"
INDEXER = "parfocal.jobs.feature-indexer"
REPLIES = "amq.rabbitmq.reply-to"


class Parfocal:
    def __init__(self, connection, login):
        self.login, self.replies = login, queue.Queue()
        self.channel = connection.channel()
        self.channel.basic_consume(REPLIES, lambda *got: self.replies.put(got[2:]), auto_ack=True)

    def send(self, to, message, attached=b""):
        """The reply's result. For a job, that is its record, which by then is durable."""
        body = json.dumps(message | {"actor": self.login}).encode()
        request = pika.BasicProperties(
            user_id=self.login, reply_to=REPLIES, correlation_id=uuid.uuid4().hex, delivery_mode=2
        )
        self.channel.basic_publish("", to, body + b"\0" + attached if attached else body, request)
        while True:
            properties, body = self.replies.get(timeout=60)
            if properties.correlation_id == request.correlation_id:
                break
        reply = json.loads(body.partition(b"\0")[0])
        if "error" in reply:
            sys.exit(f"{reply['error']}: {reply['message']}")
        return reply["result"]


def main(url, image, library, label):
    parameters, content = pika.URLParameters(url), Path(image).read_bytes()
    with Connection(parameters) as connection:
        parfocal = Parfocal(connection, parameters.credentials.username)
        file = parfocal.send(
            ADMINISTRATION, {"type": "KeepFile", "content": {"$pixels": [len(content)]}}, content
        )

        cell = {"label": label, "image": {"name": Path(image).name, "file": file}}
        # Sending the same id again is safe: it gives the same job, which runs once.
        command = {"type": "AddCells", "id": uuid.uuid4().hex, "library": library, "cells": [cell]}
        job = parfocal.send(INDEXER, command)

        while job["state"] in ("queued", "running"):
            print(f"{job['state']}: {job['done']} of {job['total']} steps", file=sys.stderr)
            time.sleep(0.5)
            job = parfocal.send(ADMINISTRATION, {"type": "GetJob", "job": job["id"]})
    if job["state"] != "done":
        sys.exit(f"{job['state']}: {job['failure'] and job['failure']['message']}")
    print(json.dumps(job["result"]))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The work that is done while things break, by a process that may be killed and started again.

Whatever the product acknowledges goes into a journal, and is never asked for a second time.
"""

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import parfocal
from parfocal.contracts.cells import Attachment
from parfocal.contracts.jobs import GetJob
from parfocal.contracts.libraries import AddCells, NewCell
from parfocal.contracts.slides import AddSlide, RenameSlide
from parfocal.images.picture import encode_png
from parfocal.synthetic.smear import KINDS, draw_cell, draw_smear

LANES = 8  # each does its jobs in turn; all of them write to the same libraries and marks
ROUND = 25  # jobs: a cell is added, and eight slides are added and each renamed twice
MARKS = 8
BOARD = "board"


def prepare(settings):
    with parfocal.connect(**settings) as lab:
        file = lab.keep(encode_png(draw_smear(512, 384, seed=0).image))
        lab._run(AddSlide(id="board", slide=BOARD, file=file))
        for number in range(MARKS):
            lab.add_mark(BOARD, point=(number, number), label=f"shared {number}")


def patiently(attempt, *arguments, **options):
    while True:
        try:
            return attempt(*arguments, **options)
        except parfocal.Unavailable:
            time.sleep(0.2)


class Lane:
    def __init__(self, lab, number, seed, folder):
        self.lab, self.number, self.seed = lab, number, seed
        self.journal = folder / f"lane {number}.jsonl"
        self.noted = read_journal(self.journal)
        self.kind = list(KINDS)[number % 2]
        self.cell = draw_cell(self.kind, seed + number).image
        self.smear = draw_smear(256, 192, seed=seed + number + 1).image

    def run(self, jobs):
        for count in range(jobs):
            key = f"{self.number}-{count}"
            if f"done {key}" not in self.noted:
                self.do_job(key, *divmod(count, ROUND))
            if f"edited {key}" not in self.noted:
                self.note(f"edited {key}", patiently(self.edit_mark, key))

    def do_job(self, key, round_, turn):
        if f"submitted {key}" not in self.noted:
            command = patiently(self.command, round_, turn).model_copy(update={"id": key})
            self.note(f"submitted {key}", patiently(self.lab._submit, command).id)
        while not (job := patiently(self.state_of, key)).ended:
            time.sleep(0.05)
        result = job.result or {}
        result = [result.get("name") or result.get("added"), result.get("already_there")]
        self.note(f"done {key}", [job.state, result, job.failure and job.failure.message])

    def state_of(self, key):
        return self.lab._ask(GetJob(job=key))

    def command(self, round_, turn):
        if turn == 0:
            image = Attachment(name="cell.png", file=self.unique(self.cell, round_))
            cell = NewCell(label=self.kind, image=image)
            return AddCells(library=f"library {round_}", cells=[cell])
        number, renamed = divmod(round_ * (ROUND - 1) + turn - 1, 3)
        name = f"slide {self.number} {number}"
        if not renamed:
            return AddSlide(slide=f"{name} 0", file=self.unique(self.smear, number))
        return RenameSlide(slide=f"{name} {renamed - 1}", name=f"{name} {renamed}")

    def unique(self, image, number):
        image = image.copy()
        image[0, 0] = (*divmod(number, 256), self.number)
        return self.lab.keep(encode_png(image))

    def edit_mark(self, key):
        """Add a word to a mark that the other lanes are editing too, unless it got there before."""
        label = f"shared {random.Random(f'{self.seed} {key}').randrange(MARKS)}"
        while True:
            mark = next(mark for mark in self.lab.marks(BOARD) if mark.label == label)
            if key in mark.description.split():
                return label
            try:
                words = f"{mark.description} {key}"
                self.lab.edit_mark(mark.id, description=words, revision=mark.revision)
                return label
            except parfocal.Conflict:
                continue

    def note(self, what, outcome):
        self.noted[what] = outcome
        with self.journal.open("a") as file:
            file.write(json.dumps([what, outcome]) + "\n")


def read_journal(path):
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


def main(folder, seed, jobs_a_lane, *lanes):
    with patiently(parfocal.connect) as lab, ThreadPoolExecutor(len(lanes)) as pool:
        work = [Lane(lab, int(lane), int(seed), Path(folder)) for lane in lanes]
        list(pool.map(lambda lane: lane.run(int(jobs_a_lane)), work))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""TensorBoard's event files. The usual writers would import TensorFlow or PyTorch."""

import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import UInt8
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


class Board:
    """Writes nothing without a folder. Hides what a killed run logged from `first_step` on."""

    def __init__(self, folder: Path | None, first_step: int) -> None:
        self._records = None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"events.out.tfevents.{time.time_ns()}"
            self._records = RecordWriter(path.open("wb", buffering=0))
        self._write(0, file_version="brain.Event:2")
        self._write(first_step, session_log={"status": "START"})

    def scalar(self, tag: str, value: float, step: int) -> None:
        self._write(step, summary={"value": [{"tag": tag, "simple_value": value}]})

    def image(self, tag: str, rgb: UInt8[np.ndarray, "height width 3"], step: int) -> None:
        _, png = cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        image = {"height": len(rgb), "width": rgb.shape[1], "encoded_image_string": png.tobytes()}
        self._write(step, summary={"value": [{"tag": tag, "image": image}]})

    def close(self) -> None:
        if self._records:
            self._records.close()

    def _write(self, step: int, **content: Any) -> None:
        if self._records:
            event = Event(wall_time=time.time(), step=step, **content)
            self._records.write(event.SerializeToString())

"""TensorBoard's event files. The usual writers would import TensorFlow or PyTorch."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

_FLUSH_SECONDS = 2


class Board:
    """Writes nothing without a folder. Hides what a killed run logged from `first_step` on."""

    def __init__(self, folder: Path | None, first_step: int) -> None:
        self._records, self._flushed_at = None, -math.inf
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"events.out.tfevents.{time.time_ns()}"
            self._records = RecordWriter(path.open("wb"))
        self._write(0, file_version="brain.Event:2")
        self._write(first_step, session_log={"status": "START"})

    def scalars(self, values: Mapping[str, float | None], step: int) -> None:
        """Leaves out those that are undefined."""
        defined = {tag: x for tag, x in values.items() if x is not None and math.isfinite(x)}
        self._summaries(step, *({"tag": tag, "simple_value": x} for tag, x in defined.items()))

    def image(self, tag: str, rgb: UInt8[np.ndarray, "height width 3"], step: int) -> None:
        # JPEG, because TensorBoard sums each record's bytes in pure Python.
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        image = {"height": len(rgb), "width": rgb.shape[1], "encoded_image_string": jpeg.tobytes()}
        self._summaries(step, {"tag": tag, "image": image})

    def histogram(self, tag: str, values: Float[np.ndarray, " n"], step: int) -> None:
        counts, edges = np.histogram(values.astype(float), bins=30)
        totals = {"min": edges[0], "max": edges[-1], "num": len(values), "sum": values.sum()}
        buckets = {"bucket_limit": edges[1:].tolist(), "bucket": counts.tolist()}
        self._summaries(step, {"tag": tag, "histo": totals | buckets})

    def hyperparameters(self, values: Mapping[str, Any], step: int) -> None:
        plain = {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in values.items()
        }
        self._write(step, summary=hparams_pb(plain))

    def flush(self) -> None:
        self._flushed_at = time.monotonic()
        if self._records:
            self._records.flush()

    def close(self) -> None:
        if self._records:
            self._records.close()

    def _summaries(self, step: int, *values: Mapping[str, Any]) -> None:
        self._write(step, summary={"value": values})

    def _write(self, step: int, **content: Any) -> None:
        if self._records:
            event = Event(wall_time=time.time(), step=step, **content)
            self._records.write(event.SerializeToString())
            if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
                self.flush()

"""The paper's preprocessing and augmentation in OpenCV, behind PyTorch's DataLoader."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from harness import Work
from workload import BATCH, photographs

from drjax.fundus.pipeline import load_crop
from drjax.runtime.allocator import keep_freed_memory


class _Views(torch.utils.data.Dataset):
    """The same steps in OpenCV, from crops that are cached as PNG with the mask as alpha."""

    def __init__(self) -> None:
        self._folder, self._rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
        self.files = []
        for example in photographs():
            crop = load_crop(example.path, 300)
            self.files.append((Path(self._folder.name, example.path.name), example.label))
            cv2.imwrite(self.files[-1][0], np.dstack([crop.image, crop.mask.astype(np.uint8)]))
        self._reference = self._ranks(*self._read(0))
        self._clahe = cv2.createCLAHE(2.0, (8, 8))

    def _read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        pixels = cv2.imread(self.files[index][0], cv2.IMREAD_UNCHANGED)
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pixels, 3)

    def _ranks(self, image: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
        counts = [cv2.calcHist([image], [c], mask, [256], [0, 256]).cumsum() for c in range(3)]
        return [count / count[-1] for count in counts]

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray, int]:
        image, mask = self._read(index)
        pairs = zip(self._ranks(image, mask), self._reference, strict=True)
        levels = np.dstack([np.interp(own, wanted, np.arange(256) / 255) for own, wanted in pairs])
        if self._rng.random() < 0.5:
            image, mask = cv2.flip(image, 1), cv2.flip(mask, 1)
        if self._rng.random() < 0.5:
            levels = (levels * self._rng.uniform(0.8, 1.2) + self._rng.uniform(-0.2, 0.2)).clip(
                0, 1
            )
        if self._rng.random() < 0.3:
            levels = levels ** self._rng.uniform(0.8, 1.2)
        image = cv2.copyTo(cv2.LUT(image, (255 * levels).astype(np.uint8)), mask)

        small = cv2.resize(image, (224, 224), interpolation=cv2.INTER_AREA)
        kernel = cv2.getGaussianKernel(61, 10, cv2.CV_32F)  # quicker than GaussianBlur
        blurred = cv2.sepFilter2D(small, cv2.CV_32F, kernel, kernel)
        graham = cv2.addWeighted(small, 4, blurred, -4, 128, dtype=cv2.CV_8U)
        graham = cv2.copyTo(graham, cv2.resize(mask, (224, 224)), np.full_like(graham, 128))
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
        cv2.insertChannel(self._clahe.apply(cv2.extractChannel(lab, 0)), lab, 0)
        return graham, cv2.copyTo(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), mask), self.files[index][1]


def loading(steps: int) -> Work:
    keep_freed_memory()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    views = _Views()
    labels = np.array([label for _, label in views.files])
    sampler = torch.utils.data.WeightedRandomSampler(1 / np.bincount(labels)[labels], steps * BATCH)
    loader = torch.utils.data.DataLoader(views, BATCH, sampler=sampler)  # one core: no worker
    return {"torch": lambda: sum(1 for _ in loader)}

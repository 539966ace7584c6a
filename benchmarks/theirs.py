"""PyTorch at its best: channels-last, fused Adam, our allocator setting, compiled or not."""

import functools
import os
from collections.abc import Sequence

import peer
import torch
import torch._inductor.config
from harness import FORMS, Work
from workload import PAPER, Job, random_batch

from drjax.runtime.allocator import keep_freed_memory

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_PREPARE = {
    "torch_channels_last": lambda model: model,
    "torch_compiled": torch.compile,
    "torch_cuda_graphs": functools.partial(torch.compile, mode="reduce-overhead"),
}


def _model(job: Job) -> tuple[torch.nn.Module, list[torch.Tensor], torch.Tensor, torch.autocast]:
    keep_freed_memory()
    torch.set_num_threads(len(os.sched_getaffinity(0)))  # as many as XLA takes
    torch.set_flush_denormal(True)  # as XLA does
    torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")  # likewise
    torch.backends.cudnn.benchmark = True
    model = peer.Grader(job.backbones).to(DEVICE, memory_format=torch.channels_last)
    batch = random_batch(job)
    views = [torch.tensor(view) for view in batch["views"]]
    views = [view.pin_memory() if DEVICE == "cuda" else view for view in views]
    cast = torch.autocast(DEVICE, torch.bfloat16, enabled=job.precision == "bfloat16")
    return model, views, torch.tensor(batch["label"], device=DEVICE), cast


def training(fields: Sequence, forms: Sequence[str] = FORMS) -> Work:
    job = Job(*fields)
    model, views, labels, cast = _model(job)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)

    def steps(model: torch.nn.Module) -> None:
        for _ in range(job.steps):
            torch.compiler.cudagraph_mark_step_begin()
            # Reused gradients keep a CPU's heap from fragmenting. A CUDA graph owns its outputs.
            optimizer.zero_grad(set_to_none=DEVICE == "cuda")
            with cast:
                logits = model(*(view.to(DEVICE, non_blocking=True) for view in views))
                loss = peer.ordinal_loss(logits, labels)
            loss.backward()
            optimizer.step()
        assert loss.isfinite()  # which also waits for the device

    return {form: functools.partial(steps, _PREPARE[form](model)) for form in forms}


def inference(precision: str) -> Work:
    model, views, _, cast = _model(PAPER._replace(precision=precision))
    torch._inductor.config.freezing = True  # folds BatchNorm and packs the weights

    def infer(model: torch.nn.Module) -> None:
        with torch.no_grad(), cast:
            model(*(view.to(DEVICE) for view in views)).cpu()

    return {form: functools.partial(infer, _PREPARE[form](model.eval())) for form in FORMS}

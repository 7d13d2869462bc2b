"""The training loop."""

import contextlib
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from command_line.errors import UserError
from command_line.progress import progress_bar
from reader_core.config import TrainingConfig
from reader_core.files import read_json, write_json
from reader_core.reader import Reader
from reader_core.runs.folder import RunFolder
from reader_core.runtime import describe_device
from reader_core.training.checkpoints import diverged
from reader_core.training.distribution import choose_strategy, has_workers, is_chief, workers_agree
from reader_core.training.run_setup import Run, set_up_run

_log = logging.getLogger(__name__)


def train(reader: Reader, config: TrainingConfig) -> dict[str, Any]:
    """Trains, or resumes, the run in `config.run_dir`. Returns what `result.json` holds."""
    for name in ("train_file", "dev_file", "run_dir"):
        if not getattr(config, name):
            raise UserError(f"--{name} is needed")
    chief = is_chief()  # A cluster is joined before anything else may list the devices.
    _log.info(describe_device())
    folder = RunFolder(reader, config.run_dir)
    with folder.locked() if chief else contextlib.nullcontext():
        config = folder.as_begun(config) if folder.exists() else config
        run = set_up_run(reader, config, folder)
        earlier = read_json(folder.result_file) if folder.result_file.exists() else {}
        try:
            if not workers_agree(run.progress.step):
                raise UserError("the workers are at different steps; they must share --run_dir")
            if chief:
                folder.result_file.unlink(missing_ok=True)  # It says that the run is finished.
            _take_steps(run, config, chief)
            result = _result(run, folder, config, earlier)
        except tf.errors.OpError as error:
            # A peer's death arrives as one of several errors, by what it interrupted.
            if not has_workers():
                raise
            raise UserError(
                f"lost a worker ({error.message.splitlines()[0]}); restart them all to resume"
            ) from None
        if chief:
            write_json(folder.result_file, result)
    return result


def _take_steps(run: Run, config: TrainingConfig, chief: bool) -> None:
    steps, checkpoints, progress, splits, *_ = run
    last_step = min(config.epochs * steps.per_epoch, config.max_steps or math.inf)

    def finished() -> bool:
        out_of_patience = 0 < config.patience <= progress.evaluations_since_best()
        return progress.step >= last_step or out_of_patience

    devices = choose_strategy().num_replicas_in_sync
    _log.info(
        "%s training questions, %s steps an epoch%s; %s",
        f"{len(splits['train_file']):,}",
        f"{steps.per_epoch:,}",
        f", on {devices} devices" if devices > 1 else "",
        f"resuming at step {progress.step:,}" if progress.step else "starting",
    )
    batches = iter(splits["train_file"].for_training(config, progress.step))
    bar = progress_bar(total=last_step, initial=progress.step, unit="step", disable=not chief)
    saved_at = time.monotonic()
    with bar, _deferred_signals() as signals:
        while not finished():
            started = time.monotonic()
            batch = next(batches)
            loss, stopping = steps.train(batch, progress.step, bool(signals))
            progress.step += 1
            if not math.isfinite(loss):
                raise diverged(progress.step)
            progress.examples += len(batch["units"])
            progress.loss_sum += loss
            progress.train_seconds += time.monotonic() - started
            bar.update()
            due = progress.step % config.eval_every == 0 or progress.step == last_step
            if due:
                _evaluate(run)
                bar.set_postfix(dev=f"{progress.evaluations[-1]['dev_accuracy']:.4f}")
            if due or stopping or time.monotonic() - saved_at >= config.checkpoint_seconds:
                checkpoints.save(progress)
                saved_at = time.monotonic()
            if stopping:
                _log.info("\nSaved at step %d. The same command resumes.", progress.step)
                signals.append(signal.SIGTERM)  # Another worker may be the one that was told.
                break
        if not signals and progress.step > progress.last_evaluated_step():
            # The limit was lowered to a step that the run had already passed.
            _evaluate(run)
            checkpoints.save(progress)


def _evaluate(run: Run) -> None:
    with run.steps.averaged():
        accuracy = _accuracy(run, "dev_file")
        run.checkpoints.keep_if_best(run.progress.step, accuracy)
    run.progress.record(accuracy)
    run.checkpoints.write_events(run.progress.evaluations[-1])


def _accuracy(run: Run, split: str) -> float:
    """A bad question counts as wrong."""
    batches = run.splits[split]
    right = run.steps.count_right(batches, calibrate=split == "dev_file")
    return right / (len(batches) + run.bad_counts[split])


def _result(
    run: Run, folder: RunFolder, config: TrainingConfig, earlier: dict[str, Any]
) -> dict[str, Any]:
    """Test is scored only if the `earlier` result was not for these weights and questions."""
    best = run.checkpoints.best
    if not best:
        raise UserError(f"{folder.best_file} is missing; raise the step limit to train on")
    result: dict[str, Any] = {
        "best_step": int(best["step"]),
        "dev_accuracy": float(best["dev_accuracy"]),
        "steps": run.progress.step,
        "train_seconds": round(run.progress.train_seconds, 2),
    }
    if config.test_file:
        result["test_digest"] = run.digests["test_file"]
        # All workers score together, and only the chief is sure to have seen the earlier result.
        same = all(earlier.get(name) == result[name] for name in ("best_step", "test_digest"))
        if workers_agree(same) and same:
            result["test_accuracy"] = earlier["test_accuracy"]
        else:
            run.checkpoints.assign_weights(best, folder.best_file)
            result["test_accuracy"] = _accuracy(run, "test_file")
    return result


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Lists Ctrl-C and SIGTERM as they come, and acts on the first when the block is done."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if on_main_thread else ())
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # The caller's own handler returned; the run is still unfinished.

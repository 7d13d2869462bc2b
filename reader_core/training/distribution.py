"""Chooses a `tf.distribute` strategy, and shares a global batch among its replicas."""

import functools
import os

import tensorflow as tf

from command_line.errors import UserError
from reader_core.text.featurizer import Features


@functools.cache
def choose_strategy() -> tf.distribute.Strategy:
    """Multi-worker if `TF_CONFIG` is set, mirrored over several local devices, or one device."""
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, AttributeError) as error:
            raise UserError(f"TF_CONFIG does not describe a cluster: {error}") from None
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


def has_workers() -> bool:
    return isinstance(choose_strategy(), tf.distribute.MultiWorkerMirroredStrategy)


def is_chief() -> bool:
    return not has_workers() or choose_strategy().extended.should_checkpoint


def replica_share(batch: Features) -> tuple[Features, tf.Tensor]:
    """This replica's rows of a global batch, and 1, or 0 if it has only a stand-in row.

    cuDNN refuses an empty batch, so a replica with no share repeats a row that will not count.
    """
    context = tf.distribute.get_replica_context()
    replicas, replica = context.num_replicas_in_sync, context.replica_id_in_sync_group
    if replicas == 1:
        return batch, tf.constant(1.0)
    size = tf.shape(batch["units"])[0]
    start, end = size * replica // replicas, size * (replica + 1) // replicas
    share = {name: values[start : tf.maximum(end, start + 1)] for name, values in batch.items()}
    return share, tf.cast(end > start, tf.float32)


def workers_agree(value: int) -> bool:
    strategy = choose_strategy()
    if strategy.num_replicas_in_sync == 1:
        return True
    values = strategy.gather(strategy.run(lambda: tf.constant([value], tf.int64)), axis=0)
    return bool(tf.reduce_all(values == value))

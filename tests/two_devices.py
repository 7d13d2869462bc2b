"""`python -m tests.two_devices MODULE FLAGS`: runs a command with the CPU split in two."""

import runpy
import sys

import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")

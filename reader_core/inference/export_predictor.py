"""Answers from an export, in this process."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the ops that exports use)

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.files import read_json
from reader_core.inference import serving_format
from reader_core.inference.predictor import PREDICTION_FACTS, Outputs, Predictor, as_lists
from reader_core.reader import Reader
from reader_core.runs.folder import check_format


class ExportPredictor(Predictor):
    """Runs the SavedModel in a session, as TF Serving does."""

    def __init__(self, reader: Reader, folder: Path) -> None:
        super().__init__(reader)
        description_file = folder / serving_format.DESCRIPTION_FILE
        description = read_json(description_file) if description_file.exists() else None
        check_format(description, reader, folder, serving_format.FORMAT_VERSION)
        threads = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=tf.config.threading.get_intra_op_parallelism_threads(),
            inter_op_parallelism_threads=tf.config.threading.get_inter_op_parallelism_threads(),
        )
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=threads)
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except (OSError, tf.errors.OpError) as error:
            raise UserError(f"the export in {folder} is incomplete or damaged: {error}") from None
        self._signatures = graph.signature_def

    def run(self, questions: Sequence[Question]) -> Outputs:
        chosen, inputs = serving_format.request_of(questions)
        signature = self._signatures[chosen]
        outputs = self._session.run(
            {name: tensor.name for name, tensor in signature.outputs.items()},
            {tensor.name: inputs[name] for name, tensor in signature.inputs.items()},
        )
        outputs["facts"] = outputs["facts"][:, :PREDICTION_FACTS]
        return as_lists(outputs)

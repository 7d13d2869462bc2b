"""The open-book reader, as the core sees it."""

import json
from typing import Any

import numpy as np

from openbook_tf.backbone import Architecture, find_backbone
from openbook_tf.calibration import best_temperature
from openbook_tf.config import Config, Options
from reader_core.explaining.evidence import Evidence, Trace
from reader_core.reader import Reader


class OpenBookReader(Reader):
    name = "openbook_tf"
    config_type = Config
    options_type = Options
    sample_flagfile = "flags/openbook/sample.cfg"
    tokens_per_unit = 384
    parallel_ops = 1
    precision = "auto"
    takes_sentences = True

    def featurizer_type(self) -> Any:
        from openbook_tf.featurizer import PromptFeaturizer

        return PromptFeaturizer

    def build_model(self, config: Config, vocabulary: Any) -> Any:
        from openbook_tf.model import build_model

        return build_model(config, Architecture(*json.loads(vocabulary.architecture[0])))

    def stores(self, variable: Any) -> bool:
        from openbook_tf.layers.blocks import ADAPTER

        return variable.name.startswith((ADAPTER, "temperature"))

    def load_unstored(self, config: Config, vocabulary: Any, model: Any, fix: bool) -> bool:
        from openbook_tf.pretrained import load_backbone

        backbone = find_backbone(config.backbone)
        backbone.check_digest(vocabulary.backbone_digest[0])
        load_backbone(model, backbone, merge=fix)
        return fix

    def calibrate(self, model: Any, scores: np.ndarray, correct: np.ndarray) -> None:
        from openbook_tf.model import CALIBRATION

        model.get_layer(CALIBRATION).temperature.assign(best_temperature(scores, correct))

    def weigh_facts(self, config: Config, inputs: Any, outputs: Any, answers: Any) -> Any:
        from openbook_tf.evidence import weigh_facts

        return weigh_facts(inputs, outputs)

    def evidence(self, config: Config, trace: Trace) -> Evidence:
        from openbook_tf.evidence import gather_evidence

        return gather_evidence(trace)


READER = OpenBookReader()

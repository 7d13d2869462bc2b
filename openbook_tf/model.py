"""The open-book reader as a Keras Functional model: Flan-T5 reads a prompt, and scores choices."""

import keras

from openbook_tf.backbone import Architecture
from openbook_tf.config import Config
from openbook_tf.layers.decoder import Decoder
from openbook_tf.layers.encoder import Encoder
from openbook_tf.layers.scoring import CalibratedSoftmax, ChoiceScores
from openbook_tf.segments import PADDING
from reader_core.layers.base import Inputs

CALIBRATION = "calibration"

_INPUTS = ("token_ids", "positions", "segments", "target_ids", "target_choices", "choice_mask")


def build_model(config: Config, architecture: Architecture) -> keras.Model:
    """The backbone's weights are zero until `pretrained.load_backbone` fills them."""
    inputs = Inputs(dict.fromkeys(_INPUTS, (None,)))
    encoder = Encoder(
        architecture,
        config.shared_layers,
        config.adapter_layers,
        config.adapter_rank,
        name="encoder",
    )
    decoder = Decoder(architecture, name="decoder")
    choice_scores = ChoiceScores(config.length_exponent, name="choice_scores")
    softmax = CalibratedSoftmax(name=CALIBRATION)

    # The prompt is the passage, the facts, the question and, side by side, the choices.
    states = encoder(inputs["token_ids"], inputs["positions"], inputs["segments"])

    # log P(token | the prompt, the earlier tokens of its choice)
    in_prompt = keras.ops.not_equal(inputs["segments"], PADDING)
    log_probabilities, attention = decoder(states, in_prompt, inputs["target_ids"])

    scores = choice_scores(log_probabilities, inputs["target_choices"], inputs["choice_mask"])
    scores, probabilities = softmax(scores, inputs["choice_mask"])
    outputs = {"scores": scores, "probabilities": probabilities, "attention": attention}
    return keras.Model(dict(inputs), outputs, name="open_book_reader")

"""TriAN's settings. The defaults are the paper's."""

from dataclasses import dataclass

from command_line.errors import UserError
from command_line.settings import inherit, setting
from data_utils.spacy_pipeline import DEFAULT_PIPELINE
from reader_core.config import ModelOptions, WordVectorConfig

ANNOTATORS = ("spacy", "builtin")


@dataclass(frozen=True)
class Config(WordVectorConfig):
    general_words: int = inherit(WordVectorConfig, "general_words", 100_000)
    embedding_dim: int = inherit(WordVectorConfig, "embedding_dim", 300)
    hidden_dim: int = inherit(WordVectorConfig, "hidden_dim", 96)
    dropout: float = inherit(WordVectorConfig, "dropout", 0.4)
    output_dropout: float = inherit(WordVectorConfig, "output_dropout", 0.4)
    batch_size: int = setting(
        32, "Passage-question-choice triples in a batch, over all devices.", minimum=1
    )
    length_jitter: float = inherit(WordVectorConfig, "length_jitter", 0.05)
    epochs: int = inherit(WordVectorConfig, "epochs", 50)
    optimizer: str = inherit(WordVectorConfig, "optimizer", "adamax")
    learning_rate: float = inherit(WordVectorConfig, "learning_rate", 0.002)
    halve_after_epochs: str = inherit(WordVectorConfig, "halve_after_epochs", "10,15")
    clip_norm: float = inherit(WordVectorConfig, "clip_norm", 10.0)

    annotator: str = setting(
        "spacy",
        "Where tokens, tags and lemmas come from. builtin needs no spaCy pipeline once trained.",
        choices=ANNOTATORS,
    )
    spacy_pipeline: str = setting(
        DEFAULT_PIPELINE, "A spaCy pipeline's name or path. May be empty with --annotator=builtin."
    )
    race_filter: str = setting(
        "", "Thin the training set as the authors did RACE; known words are this question file's."
    )
    tuned_words: int = setting(10, "How many of the most frequent words' vectors learn.", minimum=1)
    pos_dim: int = setting(12, "Width of a part-of-speech embedding.", minimum=1)
    ner_dim: int = setting(8, "Width of an entity type embedding.", minimum=1)
    relation_dim: int = setting(10, "Width of a relation embedding.", minimum=1)
    layers: int = setting(1, "How many times attention and BiLSTMs are stacked.", minimum=1)
    use_relations: bool = setting(True, "Give the passage its ConceptNet relations.")
    use_pos: bool = setting(True, "Give passage and question their parts of speech.")
    use_ner: bool = setting(True, "Give the passage its entity types.")
    use_features: bool = setting(True, "Give the passage its frequency and match features.")
    passage_question_attention: bool = setting(True, "The passage attends to the question.")
    passage_answer_attention: bool = setting(True, "The answer attends to the passage.")
    question_answer_attention: bool = setting(True, "The answer attends to the question.")

    loss: str = setting(
        "sigmoid",
        "A sigmoid for each choice, or one softmax over them.",
        choices=("sigmoid", "softmax"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.annotator == "spacy" and not self.spacy_pipeline:
            raise UserError("--annotator=spacy needs a --spacy_pipeline")


@dataclass(frozen=True)
class Options(ModelOptions):
    annotator: str = setting("", "In place of the run's annotator.", choices=("", *ANNOTATORS))
    spacy_pipeline: str = setting("", "In place of the run's spaCy pipeline.")

"""TriAN, as the core sees it."""

from pathlib import Path
from typing import Any, ClassVar

from command_line.errors import UserError
from reader_core.reader import EmbeddingRows, Reader
from trian_tf.config import Config, Options


class TriAN(Reader):
    name = "trian_tf"
    config_type = Config
    options_type = Options
    sample_flagfile = "flags/trian/sample.cfg"
    bundled_settings: ClassVar = {"annotator": "builtin"}
    reads_per_choice = True
    takes_annotations = True
    conceptnet_cut = ("all", 1.0)
    format_1_settings = """annotator spacy_pipeline race_filter tuned_words pos_dim ner_dim
        relation_dim layers use_relations use_pos use_ner use_features passage_question_attention
        passage_answer_attention question_answer_attention loss"""

    def featurizer_type(self) -> Any:
        from trian_tf.featurizer import ChoiceFeaturizer

        return ChoiceFeaturizer

    def build_model(self, config: Config, vocabulary: Any) -> Any:
        from trian_tf.featurizer import embedding_labels
        from trian_tf.model import build_model

        sizes = {name: len(labels) for name, labels in embedding_labels(vocabulary).items()}
        return build_model(config, sizes)

    def losses(self, *arguments: Any) -> Any:
        from trian_tf.model import losses

        return losses(*arguments)

    def embeddings(self, config: Config, vocabulary: Any, model: Any) -> list[EmbeddingRows]:
        from trian_tf.featurizer import embedding_labels

        words, *others = (
            EmbeddingRows([w for w in model.weights if f"{name}/" in w.path], labels)
            for name, labels in embedding_labels(vocabulary).items()
        )
        words = words._replace(takes_vectors=True, learning_steps=config.embedding_steps)
        return [words, *(table for table in others if table.variables)]

    def check_stored_config(self, config: Config, folder: Path, options: Options) -> None:
        # A pipeline can name functions to call, so one that came with the folder is not trusted.
        pipeline = Path(config.spacy_pipeline).expanduser().resolve()
        inside = pipeline.exists() and pipeline.is_relative_to(folder.resolve())
        if config.spacy_pipeline and inside and not options.spacy_pipeline:
            raise UserError(
                f"{folder} names a spaCy pipeline inside itself. If you trust it, pass it as "
                "--spacy_pipeline"
            )

    def weigh_facts(self, *arguments: Any) -> Any:
        from trian_tf.evidence import weigh_facts

        return weigh_facts(*arguments)

    def evidence(self, *arguments: Any) -> Any:
        from trian_tf.evidence import gather_evidence

        return gather_evidence(*arguments)


READER = TriAN()

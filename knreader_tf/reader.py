"""The Knowledgeable Reader, as the core sees it."""

from typing import Any, ClassVar

from knreader_tf.baseline import most_frequent_candidate
from knreader_tf.config import Config
from reader_core.reader import EmbeddingRows, Reader


class KnowledgeableReader(Reader):
    name = "knreader_tf"
    config_type = Config
    sample_flagfile = "flags/knreader/sample.cfg"
    baselines: ClassVar = {"most_frequent_candidate": most_frequent_candidate}
    votes = True
    conceptnet_cut = ("CN5Sel", 0.0)
    format_1_settings = """num_facts memory gamma d_q dplus_q d_qplus dplus_qplus softmax
        min_word_count random_unknowns token_features hide_names"""
    format_1_defaults: ClassVar = {"hide_names": 0.0}

    def featurizer_type(self) -> Any:
        from knreader_tf.featurizer import ClozeFeaturizer

        return ClozeFeaturizer

    def build_model(self, config: Config, vocabulary: Any) -> Any:
        from knreader_tf.model import build_model

        return build_model(config, len(vocabulary.words))

    def embeddings(self, config: Config, vocabulary: Any, model: Any) -> list[EmbeddingRows]:
        table = [weight for weight in model.weights if "word_embedding/" in weight.path][:1]
        return [EmbeddingRows(table, vocabulary.words, True, config.embedding_steps)]

    def weigh_facts(self, *arguments: Any) -> Any:
        from knreader_tf.evidence import weigh_facts

        return weigh_facts(*arguments)

    def evidence(self, *arguments: Any) -> Any:
        from knreader_tf.evidence import gather_evidence

        return gather_evidence(*arguments)


READER = KnowledgeableReader()

"""Gives questions, as their own, the facts that the reader would retrieve for them."""

import dataclasses
from collections.abc import Iterable

import tensorflow as tf

from data_utils.records import Fact, Question
from reader_core.text.sentence_index import SentenceIndex, SentenceSearch, Terms
from reader_core.text.vocabulary import Vocabulary


class Retriever:
    """For questions with no passage."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        lexicon = Vocabulary.english()
        terms, search = Terms(lexicon), SentenceSearch(SentenceIndex.build(facts, lexicon))

        def find(question: tf.Tensor, choices: tf.Tensor, most: tf.Tensor) -> tf.Tensor:
            return search.sentences(search(terms.query(question, choices), most)[0])

        types = [([], tf.string), ([None], tf.string), ([], tf.int32)]
        signature = [tf.TensorSpec(*kind) for kind in types]
        self._find = tf.function(find, input_signature=signature, autograph=False)

    def __call__(self, question: Question, most: int) -> Question:
        found = self._find(question.question, tf.constant(question.choices), most).numpy()
        return dataclasses.replace(question, facts=tuple(fact.decode() for fact in found))

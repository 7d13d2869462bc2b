"""Tiny readers built in memory, with random weights, and random questions for them."""

import dataclasses
import functools
import random
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import knreader_tf
import trian_tf
from data_utils.records import Fact, Question
from reader_core.layers.execution import executing
from reader_core.text.texts import texts_of

NOUNS = [
    "bird",
    "birds",
    "wing",
    "head",
    "nest",
    "tree",
    "egg",
    "mouse",
    "mice",
    "cat",
    "king",
    "crown",
    "river",
    "boat",
    "stone",
    "apple",
]
FILLER = ["the", "a", "and", "of", "it", "was", "saw", "ran", ",", ".", "Anna", "Zork"]
RELATIONS = ["PartOf", "AtLocation", "HasA", "RelatedTo"]


def random_facts(seed, count=60):
    draws = random.Random(seed)

    def node():
        return " ".join(draws.choices([*NOUNS, "the", "of", "moss"], k=draws.choice([1, 1, 2, 3])))

    return list(dict.fromkeys(Fact(draws.choice(RELATIONS), node(), node()) for _ in range(count)))


def random_questions(seed, count):
    """Valid for both readers, with texts of many lengths and two to five choices."""
    draws = random.Random(seed)
    questions = []
    for _ in range(count):
        choices = draws.sample(NOUNS, draws.randint(2, 5))
        story = [*choices, "the", *draws.choices(NOUNS + FILLER, k=draws.randint(0, 30))]
        question = ["XXXXX", *draws.choices(NOUNS + FILLER, k=draws.randint(0, 6))]
        answer = choices[0]
        for words in (story, question, choices):
            draws.shuffle(words)
        questions.append(
            Question(" ".join(story), " ".join(question), tuple(choices), choices.index(answer))
        )
    return questions


class Tiny(NamedTuple):
    reader: Any
    config: Any
    vocabulary: Any
    facts: Any
    featurizer: Any
    model: Any

    def encode(self, questions):
        return self.featurizer.encode(
            texts_of(questions), tf.zeros(len(questions), tf.int32), False
        )

    def inputs(self, questions, seed=None):
        inputs = self.featurizer.model_inputs(self.encode(questions).features, seed)
        return {name: inputs[name] for name in self.model.input}

    def run(self, inputs, training):
        """With the same dropout every time."""
        for number, variable in enumerate(self.model.variables):
            if variable.name == "seed_generator_state":
                variable.assign([number, 0])
        with executing(precision=self.config.precision, recurrence=self.config.recurrence):
            return self.model(inputs, training=training)

    def scores(self, questions, seed=None):
        return self.run(self.inputs(questions, seed), seed is not None)["scores"].numpy()

    def with_facts(self, facts):
        index = type(self.facts).build(facts, self.vocabulary)
        featurizer = type(self.featurizer)(self.config, self.vocabulary, index)
        return self._replace(facts=index, featurizer=featurizer)

    def rebuilt(self, **changes):
        """The same weights under other settings."""
        config = dataclasses.replace(self.config, **changes)
        model = self.reader.build_model(config, self.vocabulary)
        model.set_weights(self.model.get_weights())
        return self._replace(config=config, model=model)


@functools.cache
def english_and_facts(package):
    types = package.READER.featurizer_type()
    english = types.vocabulary_type.english()
    return english, types.fact_index_type.build(random_facts(0), english)


def tiny(package, questions=None, **settings):
    defaults = {"embedding_dim": 5, "hidden_dim": 4, "precision": "float32"}
    if package is trian_tf:
        defaults |= {"annotator": "builtin", "spacy_pipeline": "", "tuned_words": 3}
    else:
        assert package is knreader_tf
        defaults |= {"num_facts": 20, "min_word_count": 12, "hide_names": 0.0}
    config, reader = package.Config(**defaults | settings), package.READER
    (english, facts), types = english_and_facts(package), reader.featurizer_type()
    questions = questions or random_questions(0, 20)
    vocabulary, _ = types.build_vocabulary(config, questions, facts, english)
    if package is trian_tf:
        vocabulary = dataclasses.replace(vocabulary, tags=np.array(["NN", "NNP", "NNS"], object))
    model = reader.build_model(config, vocabulary)
    draws = np.random.default_rng(0)
    model.set_weights([draws.normal(0, 0.5, weight.shape) for weight in model.get_weights()])
    return Tiny(reader, config, vocabulary, facts, types(config, vocabulary, facts), model)

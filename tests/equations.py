"""The papers' equations in plain NumPy, one example at a time, sharing no code with the models."""

import numpy as np

from reader_core.runs.weights import named_weights


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    shifted = np.exp(x - x.max(-1, keepdims=True))
    return shifted / shifted.sum(-1, keepdims=True)


def gru(inputs, h, kernel, recurrent, bias):
    states = []
    for x in inputs:
        (xz, xr, xn), (hz, hr, hn) = (
            np.split(x @ kernel + bias[0], 3),
            np.split(h @ recurrent + bias[1], 3),
        )
        z, r = sigmoid(xz + hz), sigmoid(xr + hr)
        h = z * h + (1 - z) * np.tanh(xn + r * hn)
        states.append(h)
    return np.array(states)


def lstm(inputs, kernel, recurrent, bias):
    h = c = np.zeros(len(recurrent))
    states = []
    for x in inputs:
        i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return np.array(states)


def knreader_probabilities(config, weights, story, question, blank, facts, mentions):
    """Texts are lists of token ids; `mentions` lists each choice's positions in the story."""
    (table,), recurrent = weights("word_embedding"), weights("bigru")

    def bigru(ids, start=None):
        forward, backward = np.split(np.zeros(2 * config.hidden_dim) if start is None else start, 2)
        forward = gru(table[ids], forward, *recurrent[:3])
        backward = gru(table[ids][::-1], backward, *recurrent[3:])
        return np.hstack([forward, backward[::-1]]), np.hstack([forward[-1], backward[-1]])

    keys, values = [], []
    for subject, relation, object_ in facts:
        f_subj = bigru(subject)[1]
        f_obj = bigru(object_, bigru([relation], f_subj)[1])[1]
        keys.append(f_subj if config.memory == "subj_obj" else f_obj)
        values.append(f_obj)

    def enrich(x):
        read = softmax(x @ np.array(keys).T) @ np.array(values) if facts else 0
        return config.gamma * x + (1 - config.gamma) * read

    c, r = bigru(story)[0], bigru(question)[0][blank]
    terms = [
        (config.d_q, c @ r),
        (config.dplus_q, enrich(c) @ r),
        (config.d_qplus, c @ enrich(r)),
        (config.dplus_qplus, enrich(c) @ enrich(r)),
    ]
    alpha = weights("interactions")[0] @ np.array([term for used, term in terms if used])
    if config.softmax == "positions":
        mass = np.array([softmax(alpha)[positions].sum() for positions in mentions])
    else:
        mass = np.array(
            [np.exp(alpha[positions].sum()) * bool(positions) for positions in mentions]
        )
    return mass / mass.sum()


def trian_logit(config, weights, example):
    """One passage, question and answer, as unpadded ids and features."""
    glove = np.vstack([np.zeros((2, config.embedding_dim)), *weights("word_embedding")])
    p, q, a = (glove[example[name]] for name in ("passage_ids", "question_ids", "choice_ids"))
    p_more, q_more, p_answer = [], [], []
    if config.use_pos:
        p_more.append(weights("pos_embedding")[0][example["passage_tags"]])
        q_more.append(weights("pos_embedding")[0][example["question_tags"]])
    if config.use_ner:
        p_more.append(weights("ner_embedding")[0][example["passage_entities"]])
    if config.use_relations:
        p_more.append(weights("relation_embedding")[0][example["question_relations"]])
        p_answer.append(weights("relation_embedding")[0][example["choice_relations"]])
    if config.use_features:
        p_more.append(example["passage_features"])
        p_answer.append(example["choice_features"])

    def att_seq(name, layer, u, v):
        if not getattr(config, name):
            return []
        w, b = weights(f"{name}_{layer}")
        return [softmax(np.maximum(u @ w + b, 0) @ np.maximum(v @ w + b, 0).T) @ v]

    def bilstm(name, parts):
        x, both = np.hstack(parts), weights(name)
        return np.hstack([lstm(x, *both[:3]), lstm(x[::-1], *both[3:])[::-1]])

    for layer in range(1, config.layers + 1):
        p_q = att_seq("passage_question_attention", layer, p, q)
        a_q = att_seq("question_answer_attention", layer, a, q)
        a_p = att_seq("passage_answer_attention", layer, a, p)
        p = bilstm(f"passage_{layer}", [p, *p_q, *p_more, *p_answer])
        q = bilstm(f"question_{layer}", [q, *q_more])
        a = bilstm(f"answer_{layer}", [a, *a_q, *a_p])
        p_more, q_more, p_answer = [], [], []

    q = softmax(q @ weights("question_summary")[0][:, 0]) @ q
    a = softmax(a @ weights("answer_summary")[0][:, 0]) @ a
    p = softmax(p @ (q @ weights("passage_summary")[0])) @ p
    w3, w4 = weights("output")
    return p @ w3 @ a + q @ w4 @ a


def weights_of(model):
    named = named_weights(model)
    return lambda layer: [
        named[name].numpy().astype(np.float64) for name in named if name.startswith(f"{layer}.")
    ]

"""The Knowledgeable Reader's settings. The defaults are the paper's, but for `hide_names`."""

from dataclasses import dataclass

from command_line.errors import UserError
from command_line.settings import inherit, setting
from reader_core.config import WordVectorConfig

INTERACTIONS = ("d_q", "dplus_q", "d_qplus", "dplus_qplus")
"""Story (D) against question (Q), each plain or with knowledge (plus), in the order of w1 to w4."""
CBT_CANDIDATES = 10


@dataclass(frozen=True)
class Config(WordVectorConfig):
    clip_value: float = inherit(WordVectorConfig, "clip_value", 10.0)
    embedding_steps: int = inherit(WordVectorConfig, "embedding_steps", 8000)

    num_facts: int = setting(
        50, "Facts in memory for ten choices; each choice gets a tenth.", minimum=0, below=1001
    )
    retrieval: str = setting(
        "paper",
        "How the memory is filled: by the paper's weights, or by links to the question.",
        choices=("paper", "links"),
    )
    memory: str = setting(
        "subj_obj", "The memory's key and value.", choices=("subj_obj", "obj_obj")
    )
    gamma: float = setting(0.5, "The share of context in an enriched vector.", minimum=0)
    d_q: bool = setting(True, "Score the plain story against the plain question.")
    dplus_q: bool = setting(True, "Score the enriched story against the plain question.")
    d_qplus: bool = setting(True, "Score the plain story against the enriched question.")
    dplus_qplus: bool = setting(True, "Score the enriched story against the enriched question.")
    softmax: str = setting(
        "positions",
        "Softmax over the candidates' positions and then sum, or sum and then softmax.",
        choices=("positions", "candidates"),
    )
    separate_encoders: bool = setting(False, "Give the question a BiGRU of its own.")
    gru_start: str = setting(
        "keras",
        "The GRU's first weights: Keras's, with an orthogonal input kernel too, or with the "
        "gates' biases at 1, as in the TensorFlow of the paper's day.",
        choices=("keras", "orthogonal", "biased_gates"),
    )
    min_word_count: int = setting(5, "Rarer training words are unknown words.", minimum=1)
    random_unknowns: bool = setting(True, "Draw the unknown tokens afresh for each example.")

    token_features: bool = setting(
        False, "Mark capitalised tokens, and story words that the question holds."
    )
    hide_names: float = setting(
        0.5,
        "Chance of making a name an unknown word in training, as in new text. The paper's is 0.",
        minimum=0,
        below=1.001,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_facts % CBT_CANDIDATES:
            raise UserError(f"--num_facts={self.num_facts} must be a multiple of {CBT_CANDIDATES}")
        if not self.interactions():
            raise UserError(f"at least one of --{', --'.join(INTERACTIONS)} must be on")

    def interactions(self) -> list[str]:
        return [name for name in INTERACTIONS if getattr(self, name)]

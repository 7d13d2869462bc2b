"""The simplest way to fill a blank, as a yardstick."""

import collections
import re

from data_utils.records import Question

_WORD = re.compile(r"\w+(?:-\w+)*")


def most_frequent_candidate(question: Question) -> int:
    """The choice that the passage holds most often; of equals, the first in sorted order."""
    counts = collections.Counter(_WORD.findall(question.passage.casefold()))
    words = ["-".join(_WORD.findall(choice.casefold())) for choice in question.choices]
    return min(range(len(words)), key=lambda index: (-counts[words[index]], words[index]))

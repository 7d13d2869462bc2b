import re

import pytest

from data_utils.records import BLANK_PATTERN, LOOSE_BLANK_PATTERN

CLEAR = ["XXXXX", "xxxxxx", "___", "________", "_ _ _", "__ __ __ __", "___7___", "__(12)__"]
CLEAR += ["(3) ____", "＿＿＿", r"\_\_\_", "@placeholder", "[MASK]", "<mask>", "{{blank}}"]
LOOSE = ["_", "__", "_ _", "_4_", "...", ".......", "……", ". . .", "( )", "[]", "[...]", "(?)"]
LOOSE += ["-----", "——", "***", "XXX", "BLANK"]


def marked(text):
    pattern = BLANK_PATTERN if re.search(BLANK_PATTERN, text) else LOOSE_BLANK_PATTERN
    return re.sub(pattern, "@", text)


@pytest.mark.parametrize("blank", CLEAR + LOOSE)
def test_each_spelling_is_one_blank(blank):
    assert marked(f"The {blank} sailed.") == "The @ sailed."


@pytest.mark.parametrize("prose", [*LOOSE, "_so_", "__init__", "a_1_b", "a blank mask"])
def test_prose_is_no_second_blank(prose):
    assert marked(f"Well {prose} the ____ sailed.") == f"Well {prose} the @ sailed."


def test_two_blanks_stay_two():
    assert marked("The ____ ____ met XXXXX.") == "The @ @ met @."

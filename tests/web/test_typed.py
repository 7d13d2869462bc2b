import pytest

from data_utils.records import Fact
from reader_core.web.typed import read_triple


@pytest.mark.parametrize(
    "line",
    [
        "horse, UsedFor, ride",
        "UsedFor,horse,ride",
        "Horse; used for; Ride",
        "horse\t/r/UsedFor\tride",
        "| horse | used_for | ride |",
        '("horse", "UsedFor", "ride")',
        "horse UsedFor ride",
        "A horse is used to ride.",
    ],
)
def test_the_ways_to_type_one_triple(line):
    assert read_triple(line) == Fact("UsedFor", "horse", "ride")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a wheel is a part of a car", Fact("PartOf", "wheel", "car")),
        ("an owl is a bird", Fact("IsA", "owl", "bird")),
        ("ice cream is not used for digging", Fact("NotUsedFor", "ice cream", "digging")),
        ("can, used for, soup", Fact("UsedFor", "can", "soup")),
        ("cat, chases, mouse", Fact("chases", "cat", "mouse")),
        ("a horse is never used for digging", None),
        ("a fish can not walk", None),
        ("horse, ride", None),
        ("horse, UsedFor, ", None),
        ("a, UsedFor, b, c", None),
        ("horses run fast", None),
    ],
)
def test_other_lines(line, expected):
    assert read_triple(line) == expected

"""`python -m data_utils.download NAME...` fetches the papers' data."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from command_line.command import run_command, setting
from command_line.errors import UserError
from data_utils.transfer import Address, transfer

logger = logging.getLogger(__name__)


class Remote(NamedTuple):
    file: str
    """Where it goes, under the data folder."""
    addresses: list[Address]
    """Tried in order."""


_GLOVE = "https://nlp.stanford.edu/data"
_CONCEPTNET = "https://s3.amazonaws.com/conceptnet/downloads/2017/edges"
_MCSCRIPT = "https://raw.githubusercontent.com/intfloat/commonsense-rc/f65b2cf/data"
_MCSCRIPT_SHA256 = {
    "train-data.xml": "be47370dd6be453a207591ecd690f67c2ae09b0cd7700f27bd5d6b2cae64b4ab",
    "dev-data.xml": "145e7d94ddca1076d12e1054a62d9978690c47f3e47a2914718d3141aa8bd39a",
    "test-data.xml": "4b06528f85ed5883c80b2bd5ed88a38778aaa37923fe59bca1b1608f5934809d",
}
_RACE_FORM = "http://www.cs.cmu.edu/~glai1/data/race/"
_CBT = [
    Address("http://www.thespermwhale.com/jaseweston/babi/CBTest.tgz"),
    Address(
        "https://parl.ai/downloads/cbt/cbt.tar.gz",
        "932df0cadc1337b2a12b4c696b1041c1d1c6d4b6bd319874c6288f02e4a61e92",
    ),
]
_OPENBOOKQA_SITES = (
    "https://ai2-public-datasets.s3.amazonaws.com/open-book-qa",
    "https://s3-us-west-2.amazonaws.com/ai2-website/data",
)
_OPENBOOKQA_SHA256 = "82368cf05df2e3b309c17d162e10b888b4d768fad6e171e0a041954c8553be46"


def _archive(file: str, *sites: str, sha256: str | None = None) -> list[Remote]:
    return [Remote(file, [Address(f"{site}/{file}", sha256) for site in sites])]


DATA_SETS = {
    "cbt": [Remote("CBTest.tgz", _CBT)],
    "glove6b": _archive("glove.6B.zip", _GLOVE),
    "glove840b": _archive("glove.840B.300d.zip", _GLOVE),
    "conceptnet": _archive("conceptnet-assertions-5.5.5.csv.gz", _CONCEPTNET),
    "mcscript": [
        Remote(f"mcscript/{file}", [Address(f"{_MCSCRIPT}/{file}", sha256)])
        for file, sha256 in _MCSCRIPT_SHA256.items()
    ],
    "openbookqa": _archive(
        "OpenBookQA-V1-Sep2018.zip", *_OPENBOOKQA_SITES, sha256=_OPENBOOKQA_SHA256
    ),
    "race": [Remote("RACE.tar.gz", [])],
}


@dataclasses.dataclass(frozen=True)
class Settings:
    data_dir: str = setting("data", "The folder to download into.")


def main(settings: Settings, names: Sequence[str]) -> None:
    """Downloads data sets: cbt, glove6b, glove840b, conceptnet, mcscript, openbookqa, race."""
    names = list(dict.fromkeys(name.lower() for name in names))
    data_dir = Path(settings.data_dir).expanduser()
    unknown = [name for name in names if name not in DATA_SETS]
    if unknown or not names:
        problem = f"unknown data set {unknown[0]!r}" if unknown else "name what to download"
        raise UserError(f"{problem}; choose from: {', '.join(DATA_SETS)}")
    failures = []
    for name in names:
        for remote in DATA_SETS[name]:
            try:
                print(fetch(remote, data_dir), flush=True)
            except UserError as error:
                failures.append(f"{name}: {error}")
    if failures:
        raise UserError("\n".join(failures))


def fetch(remote: Remote, data_dir: Path) -> Path:
    """The file's path, after downloading it unless it is there."""
    target = data_dir / remote.file
    if not remote.addresses:
        if target.exists():
            return target
        raise UserError(
            "it is given out on request, for non-commercial research only. "
            f"Fill in the form at {_RACE_FORM} and save the archive as {target}"
        )
    failures: list[str] = []
    for address in remote.addresses:
        if failures:
            logger.warning("%s\nTrying %s", failures[-1], address.url)
        try:
            transfer(address, target)
        except UserError as error:
            failures.append(f"cannot download {address.url}: {error}")
        else:
            return target
    advice = f"Try again, or get the file another way and save it as {target}"
    raise UserError("\n".join([*failures, advice]))


if __name__ == "__main__":
    run_command(main, Settings, positional="NAME...")

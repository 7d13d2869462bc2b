"""`python -m data_utils.download NAME...` fetches the papers' data."""

import dataclasses
import gzip
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pooch
import requests

from command_line.command import run_command, setting
from command_line.errors import UserError
from data_utils.archives import drain, reading


class Remote(NamedTuple):
    url: str
    file: str
    """Where it goes, under the data folder."""
    sha256: str | None = None


_GLOVE = "https://nlp.stanford.edu/data"
_CONCEPTNET = "https://s3.amazonaws.com/conceptnet/downloads/2017/edges"
_MCSCRIPT = "https://raw.githubusercontent.com/intfloat/commonsense-rc/f65b2cf/data"
_MCSCRIPT_SHA256 = {
    "train-data.xml": "be47370dd6be453a207591ecd690f67c2ae09b0cd7700f27bd5d6b2cae64b4ab",
    "dev-data.xml": "145e7d94ddca1076d12e1054a62d9978690c47f3e47a2914718d3141aa8bd39a",
    "test-data.xml": "4b06528f85ed5883c80b2bd5ed88a38778aaa37923fe59bca1b1608f5934809d",
}
_RACE_FORM = "http://www.cs.cmu.edu/~glai1/data/race/"
_TIMEOUT_SECONDS = 30


def _archive(site: str, file: str) -> list[Remote]:
    return [Remote(f"{site}/{file}", file)]


DATA_SETS = {
    "cbt": _archive("http://www.thespermwhale.com/jaseweston/babi", "CBTest.tgz"),
    "glove6b": _archive(_GLOVE, "glove.6B.zip"),
    "glove840b": _archive(_GLOVE, "glove.840B.300d.zip"),
    "conceptnet": _archive(_CONCEPTNET, "conceptnet-assertions-5.5.5.csv.gz"),
    "mcscript": [
        Remote(f"{_MCSCRIPT}/{file}", f"mcscript/{file}", sha256)
        for file, sha256 in _MCSCRIPT_SHA256.items()
    ],
}


@dataclasses.dataclass(frozen=True)
class Settings:
    data_dir: str = setting("data", "The folder to download into.")


def main(settings: Settings, names: Sequence[str]) -> None:
    """Downloads data sets by name: cbt, glove6b, glove840b, conceptnet, mcscript, race."""
    names = [name.lower() for name in names]
    data_dir = Path(settings.data_dir).expanduser()
    known = [*DATA_SETS, "race"]
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        problem = f"unknown data set {unknown[0]!r}" if unknown else "name what to download"
        raise UserError(f"{problem}; choose from: {', '.join(known)}")
    for name in names:
        for remote in DATA_SETS.get(name, []):
            print(fetch(remote, data_dir))
    if "race" in names:
        race = data_dir / "RACE.tar.gz"
        if not race.exists():
            raise UserError(
                "RACE is given out on request, for non-commercial research only. "
                f"Fill in the form at {_RACE_FORM} and save the archive as {race}"
            )
        print(race)


def fetch(remote: Remote, data_dir: Path) -> Path:
    """The file's path, after downloading it unless it is there. It appears whole or not at all."""
    target = data_dir / remote.file

    def download_and_check(url: str, temporary: str, _: Any) -> None:
        download = pooch.HTTPDownloader(
            progressbar=True, chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS
        )
        download(url, temporary, None)
        with reading(url):
            _check_archive(temporary, target.suffix)

    try:
        pooch.retrieve(
            remote.url, remote.sha256, target.name, target.parent, downloader=download_and_check
        )
    except requests.HTTPError as error:
        cause = f"the server answered {error}"
    except (requests.ConnectionError, requests.Timeout):
        cause = "no answer from the server; are you offline?"
    except requests.RequestException:
        cause = "the transfer broke off"
    except UserError:
        cause = "what arrived is not a whole archive"
    except ValueError:
        cause = "what arrived does not have the expected checksum"
    else:
        return target
    raise UserError(
        f"cannot download {remote.url}: {cause}\n"
        f"Try again, or get the file another way and save it as {target}"
    )


def _check_archive(file: str, suffix: str) -> None:
    """Catches a cut body from a server that states no length, and a login page in its place."""
    if suffix == ".zip":
        zipfile.ZipFile(file).close()
    elif suffix in (".gz", ".tgz"):
        with gzip.open(file) as stream:
            if not stream.read(1):
                raise EOFError("it is empty")
            drain(stream)


if __name__ == "__main__":
    run_command(main, Settings, positional="NAME...")

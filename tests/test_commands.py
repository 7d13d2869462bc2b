import csv
import dataclasses
import io
import json
import logging
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import knreader_tf
import trian_tf
from command_line.command import parse_settings
from command_line.errors import UserError
from command_line.flagfiles import format_flagfile
from reader_core.api import functions as api
from reader_core.inference.metrics import Mark, calibration, paired_test, score
from reader_core.runs.knowledge import fact_file, with_training_cuts
from reader_core.training import sweep
from tests.files import ROOT, finish, json_lines, start
from tests.runs import small_config


@pytest.fixture
def loaded(monkeypatch, knreader, trian):
    """Commands get the models that are already traced."""
    models = {"knreader_tf": knreader, "trian_tf": trian}
    monkeypatch.setattr(api, "load", lambda reader, options: models[reader.name])


def test_predict_in_a_new_process_prints_only_results(knreader_run):
    result = finish(
        start("knreader_tf.predict", f"--model={knreader_run}", "--flagfile=flags/demo.cfg")
    )
    assert (result.returncode, result.stderr) == (0, "")
    (line,) = json_lines(result.stdout)
    assert list(line) == ["id", "answer", "answer_index", "probabilities", "facts"]
    assert line["answer"] == line["facts"][0]["subject"] == "turik"


def test_help_does_not_load_tensorflow():
    result = finish(start("trian_tf.train", "--help", environment={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert "--hidden_dim='96'" in result.stdout
    assert "absl" in result.stderr and "tensorflow" not in result.stderr


def test_predict_reads_standard_input_in_order(command, loaded, monkeypatch):
    lines = Path(api.resolve_sample("sample:cloze_dev.jsonl")).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(lines))))
    printed = json_lines(command("knreader_tf.predict", "--input=-"))
    assert [line["id"] for line in printed] == [line["id"] for line in json_lines(lines)]


MIXED = (
    '{"passage": "A turik lay by a lidak.", "question": "=To cut, take the ___\\u001b[2J.",'
    ' "choices": ["turik", "lidak"], "answer": 0}\n'
    "{not JSON\n"
    '{"passage": "A turik lay there.", "question": "The ___.",'
    ' "choices": ["turik", "knife"], "answer": 0}\n'
    '{"passage": "A turik lay by a lidak.", "question": "To cut, the boy took the ___.",'
    ' "choices": ["turik", "lidak"], "answer": 1}\n'
)


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "mixed.jsonl").write_text(MIXED)
    return f"--input={tmp_path}/mixed.jsonl"


def failing(command, capsys, *arguments):
    """The output of a command that has bad rows."""
    with pytest.raises(SystemExit, match=r"2 of 4 questions got no answer.*mixed\.jsonl:2"):
        command(*arguments)
    return capsys.readouterr().out


def test_a_bad_row_gets_an_error_and_the_rest_are_answered(command, capsys, loaded, mixed):
    lines = json_lines(failing(command, capsys, "knreader_tf.predict", mixed, "--min_confidence=1"))
    assert [line.get("answer") for line in lines] == ["turik", None, None, "turik"]
    assert 'mixed.jsonl:3: the choice "knife"' in lines[2]["error"] and lines[0]["review"]
    result = json.loads(command("knreader_tf.evaluate", mixed))
    assert (result["correct"], result["total"], result["unanswered"]) == (1, 4, 2)


def test_explain_reports_the_good_rows(command, capsys, loaded, mixed, tmp_path):
    failing(command, capsys, "knreader_tf.explain", mixed, f"--output={tmp_path}/report.html")
    assert "the boy took" in (tmp_path / "report.html").read_text()


def test_a_sheet_of_answers_holds_no_formula(command, capsys, loaded, mixed):
    text = failing(command, capsys, "knreader_tf.predict", mixed, "--format=csv")
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert text[0] == "\ufeff" and rows[0]["question"].startswith("'=To cut")
    assert [row["right"] for row in rows] == ["yes", "", "", "no"]
    assert float(rows[3]["probability"]) > 0.5 and "mixed.jsonl:2" in rows[1]["error"]


def test_a_terminal_gets_text_to_read(command, capsys, loaded, mixed, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = failing(command, capsys, "knreader_tf.predict", mixed)
    assert "✓ right" in text and "✗ wrong: lidak" in text and "\x1b" not in text


def test_each_line_of_standard_input_is_answered_as_it_arrives(knreader_run):
    process = start(
        "knreader_tf.predict", f"--model={knreader_run}", "--input=-", stdin=subprocess.PIPE
    )
    watchdog = threading.Timer(120, process.kill)
    watchdog.start()
    replies = []
    for line in MIXED.splitlines():
        print(line, file=process.stdin, flush=True)
        replies.append(json.loads(process.stdout.readline()))
    watchdog.cancel()
    assert ["error" in reply for reply in replies] == [False, True, True, False]
    assert finish(process).returncode == 1


def test_a_users_facts_are_cut_only_when_a_flag_asks(knreader_run, tmp_path):
    path = tmp_path / "facts.csv"
    path.write_text("relation,subject,object,weight\nIsA,turik,tool,0.9\nHasA,turik,edge,0.2\n")
    stored = ROOT / "tests/stored"

    def default_cuts(package, path):
        file = with_training_cuts(package.READER, package.Config(), fact_file(str(path)))
        return file.source, file.min_weight

    for package in (knreader_tf, trian_tf):
        (run,) = package.load(stored / f"{package.__name__}_1", facts=path).runs
        assert len(run.facts) == 2
        assert default_cuts(package, path) == ("all", 0)
    assert (
        len(knreader_tf.load(knreader_run, facts=path, knowledge_source="CN5Sel").runs[0].facts)
        == 1
    )
    dump = tmp_path / "dump.csv"
    dump.write_text('/a/[x]\t/r/IsA\t/c/en/cat\t/c/en/pet\t{"dataset": "/d/x", "weight": 1.0}\n')
    assert default_cuts(knreader_tf, dump) == ("CN5Sel", 0)
    assert default_cuts(trian_tf, dump) == ("all", 1)


def test_calibration_error_is_the_mean_gap_by_bin():
    marks = [Mark(right, 0.95, "") for right in (True, True, True, False)] + [Mark(True, 0.5, "")]
    assert calibration(marks)["error"] == pytest.approx((4 * 0.2 + 0.5) / 5)


def test_semeval_submission_and_accuracy_by_type(command, loaded, tmp_path):
    answers = '<answer id="0" text="to dig" correct="False"/>'
    answers += '<answer id="1" text="to cut" correct="True"/>'
    (tmp_path / "dev.xml").write_text(
        '<data><instance id="4"><text>A turik lay by the door.</text><questions>'
        f'<question id="0" text="What for?" type="text">{answers}</question>'
        f'<question id="1" text="Why?" type="commonsense">{answers}</question>'
        "</questions></instance></data>"
    )
    assert (
        command("trian_tf.predict", f"--input={tmp_path}/dev.xml", "--format=semeval")
        == "4,0,1\n4,1,1\n"
    )
    result = json.loads(command("trian_tf.evaluate", f"--input={tmp_path}/dev.xml"))
    assert {kind: part["correct"] for kind, part in result["by_type"].items()} == {
        "text": 1,
        "commonsense": 1,
    }


def test_evaluate_gives_an_interval_a_baseline_and_a_comparison(command, loaded):
    result = json.loads(
        command("knreader_tf.evaluate", "--input=sample:cloze_dev.jsonl", "--compare=other")
    )
    assert result["interval"][0] < result["accuracy"] == result["correct"] / 400 > 0.9
    assert result["most_frequent_candidate"]["accuracy"] == pytest.approx(0.25, abs=0.07)
    assert (result["comparison"]["difference"], result["comparison"]["p_value"]) == (0, 1)


def test_interval_and_paired_test_values():
    assert score([True] * 81 + [False] * 182)["interval"] == [0.2553, 0.3662]
    compared = paired_test([True] * 9 + [False] * 3, [False] * 8 + [True] * 2 + [False] * 2)
    assert compared["p_value"] == pytest.approx(2 * (1 + 9) / 2**9)
    assert (compared["only_model_right"], compared["only_other_right"]) == (8, 1)


def test_swapped_facts_change_the_answer_and_unknown_relations_are_counted(
    knreader_run, tmp_path, caplog
):
    (tmp_path / "facts.csv").write_text(
        "My facts\nObject;Relation;Subject\n"
        " cut ;usedfor;Lidak\ndig;Used For;turik\nx;Eats;y\nx;Eats;z\nx;IsA;y\n",
        encoding="utf-8-sig",
    )
    logger = logging.getLogger("reader_core")
    logger.addHandler(caplog.handler)
    model = knreader_tf.load(knreader_run, facts=tmp_path / "facts.csv")
    logger.removeHandler(caplog.handler)
    assert "Eats (2 facts)" in caplog.text and len(model.runs[0].facts) == 5
    question = {
        "passage": "A turik lay by a lidak.",
        "question": "To cut, the boy took the ___.",
        "choices": ["turik", "lidak"],
    }
    assert model.predict([question])[0].answer == "lidak"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["knreader_tf.train", "--hiden_dim=3"],
            "unknown flag --hiden_dim; did you mean --hidden_dim?",
        ),
        (["knreader_tf.train", "--batch_size=many"], "batch_size"),
        (["knreader_tf.train", "--batch_size=0"], "--batch_size=0 must be at least 1"),
        (["knreader_tf.train", "--num_facts=15"], "multiple of 10"),
        (["knreader_tf.train", "--flagfile=absent.cfg"], "flagfile not found"),
        (["knreader_tf.train", "--train_file=a.txt", "--run_dir=r"], "--dev_file is needed"),
        (
            ["trian_tf.predict", "--model=absent", "--passage=a", "--question=b", "--choice=c"],
            "no model folder",
        ),
        (["trian_tf.predict", "--passage", "two", "words"], "put quotes around"),
        (["trian_tf.predict"], "give either --input"),
        (["trian_tf.evaluate", "--input=absent.xml"], "absent.xml"),
        (["trian_tf.explain", "--output=report.pdf"], ".html or .png"),
    ],
)
def test_a_mistake_gives_one_message(command, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        command(*arguments)
    assert stopped.value.code.startswith("error: ") and message in stopped.value.code


def test_flagfiles_as_people_save_them(tmp_path):
    (tmp_path / "base.cfg").write_text("--seed=3\n--hidden_dim=7\n")
    (tmp_path / "mine.cfg").write_bytes(
        b"\xef\xbb\xbf# Mine\r\n\r\n  --flagfile base.cfg\r\n--Seed = 4  # later wins\r\n"
        b'--run-dir="my runs/#1"\r\n--nod_q\r\n--memory=OBJ_OBJ\r\n--facts=\r\n'
    )
    expected = knreader_tf.Config(
        seed=4, hidden_dim=7, run_dir="my runs/#1", d_q=False, memory="obj_obj"
    )
    assert knreader_tf.read_config(tmp_path / "mine.cfg") == expected
    for text, message in (
        ("--seed=1\nseed=2", r"mine\.cfg:2: expected"),
        ("--sed=1", r"mine\.cfg:1: unknown"),
        ("--flagfile=mine.cfg", "includes itself"),
    ):
        (tmp_path / "mine.cfg").write_text(text)
        with pytest.raises(UserError, match=message):
            knreader_tf.read_config(tmp_path / "mine.cfg")


@given(st.text(st.sampled_from("a #=\"'-é\\"), max_size=8), st.text(max_size=30))
def test_flagfiles_round_trip_and_any_text_is_read_or_refused(tmp_path_factory, value, junk):
    path = tmp_path_factory.getbasetemp() / "property.cfg"
    config = knreader_tf.Config(run_dir=value)
    path.write_text(format_flagfile(config), encoding="utf-8")
    assert knreader_tf.read_config(path) == config
    path.write_text(f"--seed{junk}", encoding="utf-8")
    try:
        assert parse_settings(knreader_tf.Config, [f"--flagfile={path}"])[0].seed >= 0
    except UserError as error:
        assert "seed" in str(error) or "property.cfg" in str(error)


@pytest.mark.parametrize(
    ("package", "folder", "rows"), [(knreader_tf, "knreader", 41), (trian_tf, "trian", 12)]
)
def test_every_row_of_the_papers_has_a_flagfile_of_its_own(package, folder, rows):
    paths = [
        path for path in (ROOT / "flags" / folder).rglob("*.cfg") if "# paper:" in path.read_text()
    ]
    configs = [package.read_config(path) for path in paths]
    assert len({config.run_dir for config in configs}) == len(configs) == rows
    assert len({dataclasses.replace(config, run_dir="") for config in configs}) == rows
    for path in (ROOT / "flags" / folder).rglob("*.cfg"):
        assert package.read_config(path).train_file


def test_sweep_gives_each_job_one_gpu(command, tmp_path, monkeypatch):
    both_running, seen = threading.Barrier(2, timeout=30), []

    def job(command, env, **_):
        seen.append(env["CUDA_VISIBLE_DEVICES"])
        both_running.wait()
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(sweep, "nvidia_gpus", lambda: ["0", "1"])
    monkeypatch.setattr(sweep.subprocess, "run", job)
    flags = "--reader=trian_tf", "--seeds=1,2,3,4", f"--set=run_dir={tmp_path}/run"
    command("reader_core.sweep", "flags/trian/sample.cfg", *flags)
    assert sorted(seen[:2]) == sorted(seen[2:]) == ["0", "1"]


def test_sweep_trains_what_is_missing_and_marks_what_is_not_run(command, tmp_path):
    config = small_config(knreader_tf, tmp_path, dplus_q=False, d_qplus=False, dplus_qplus=False)
    flagfile = tmp_path / "row.cfg"
    comments = "# paper's ensemble: 3.0 / 4.0\n# My | row\n# paper: 1.0 / 2.0\n"
    flagfile.write_text(comments + format_flagfile(config))
    sweeping = ("reader_core.sweep", flagfile, "--reader=knreader_tf")
    assert r"| My \| row | 1.0 / 2.0 | not run |" in command(*sweeping, "--notrain")
    table = command(*sweeping, "--seeds=2")
    result = json.loads((tmp_path / "run-seed2/result.json").read_text())
    assert f"| {100 * result['dev_accuracy']:.2f} |  | 2 | {result['best_step']} / 12 |" in table
    (tmp_path / "run-seed2.log").unlink()
    assert command(*sweeping, "--seeds=2") == table
    assert not (tmp_path / "run-seed2.log").exists()

    own = command("reader_core.sweep", tmp_path / "run-seed2/flags.cfg", "--reader=knreader_tf")
    assert own.rpartition("/flags.cfg |  |")[2] == table.rpartition("2.0 |")[2]
    record = f"--record={tmp_path}/results.csv"
    for _ in range(2):
        command(*sweeping, "--seeds=2,9", "--notrain", record, "--table=mine")
    assert command("reader_core.sweep", record, "--table=mine") == table

    # A copy stands in for a second seed, so the ensemble must score as its members do.
    twin = shutil.copytree(tmp_path / "run-seed2", tmp_path / "run-seed3")
    with (twin / "flags.cfg").open("a") as flags:
        flags.write("--seed=3\n")
    both = (*sweeping, "--seeds=2,3", "--ensemble")
    row = "| ↳ ensemble of 2 | 3.0 / 4.0 |"
    assert f"{row} not run |" in command(*both, "--notrain")
    table = command(*both)
    assert f"{row} {100 * result['dev_accuracy']:.2f} |  | 2, 3 |" in table
    assert command(*both, "--notrain") == table


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_a_run_stored_in_format_1_still_answers(package):
    stored = ROOT / "tests/stored" / f"{package.__name__}_1"
    questions = list(package.read_questions(ROOT / "tests/stored/questions.jsonl"))
    expected = json_lines(stored.with_suffix(".jsonl").read_text())
    for prediction, line in zip(
        package.load(stored).predict(questions, True), expected, strict=True
    ):
        if prediction.error:  # Format 1's release gave a choice that it could not find 0.
            assert "is not in the passage" in prediction.error and 0 in line["probabilities"]
        else:
            assert prediction.probabilities == pytest.approx(line["probabilities"], abs=1e-5)


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_a_run_stored_in_format_1_still_resumes(package, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored", tmp_path / "stored"))
    config = package.read_config(f"{package.__name__}_1/flags.cfg")
    expected = json.loads(Path(config.run_dir, "result.json").read_text())
    # The command that began it left these to defaults, which have changed since.
    names = {"knowledge_source", "min_fact_weight", *package.READER.format_1_defaults}
    config = dataclasses.replace(config, **{name: getattr(package.Config, name) for name in names})
    assert package.train(config) == expected
    longer = dataclasses.replace(config, max_steps=expected["steps"] + 2)
    assert package.train(longer)["steps"] == longer.max_steps
    flags = Path(config.run_dir, "flags.cfg")
    flags.write_text(flags.read_text().replace("--hidden_dim", "# --hidden_dim"))
    with pytest.raises(UserError, match="has lost --hidden_dim"):
        package.load(config.run_dir)

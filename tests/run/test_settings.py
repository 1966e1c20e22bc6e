from pathlib import Path

import pytest

from builders.errors import InputError
from builders.quizzes import QuizSettings
from builders.roleplay import RoleplaySettings
from builders.run.cli import key_value
from tests.helpers import ROOT, cli


def test_flags_win_over_the_file_and_tables_merge():
    toml = '\ufeff[quizzes]\r\nseed = 3\r\nlimit = 9\r\nkeep-exercises = true\r\ngenerator = "vllm:big"\r\n'
    Path("builders.toml").write_text(toml + "[quizzes.engine]\na = 1\nb = 2\n[roleplay]\nseed = 4\n")
    settings = QuizSettings.resolve({"limit": "2", "engine": {"b": 3}})
    assert (settings.seed, settings.limit, settings.keep_exercises, settings.engine) == (3, 2, True, {"a": 1, "b": 3})
    assert QuizSettings.resolve({"preset": "local"}).generator.startswith("transformers:")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[quizzes]\nsede = 1", r"builders.toml, \[quizzes\].*sede"),
        ("[quizzes]\nlimit = 0", "builders.toml.*--limit"),
        ("[quiz]\nbudget = 1", r"has no \[quizzes\] table"),
        ("[quizzes]\nsampling.judge.temperature = '1'", "judge.temperature: '1' is not a number"),
        ("seed = 1", r"must stand under \[quizzes\]"),
        ("[quizzes\n", "builders.toml.*line 1"),
        ("[quizzes]\nsampling.jduge.temperature = 1", "no stage is called jduge"),
    ],
)
def test_bad_settings_are_named(toml, message):
    Path("builders.toml").write_text(toml)
    with pytest.raises(InputError, match=message):
        QuizSettings.resolve({})


@pytest.mark.parametrize(
    "settings", [{"generator": "gpt-4o"}, {"threshold": 2}, {"source": "missing.jsonl"}, {"formats": "tokenized"}]
)
def test_bad_flags_exit_with_status_2(chat_settings, settings):
    result = cli("roleplay", chat_settings | settings)
    assert result.returncode == 2 and "Traceback" not in result.stderr


def test_key_value_flags():
    assert key_value("judge.temperature=0.5") == {"judge": {"temperature": 0.5}}
    assert key_value("judge=2.5,10") == {"judge": [2.5, 10]}
    assert key_value("kv-cache-dtype=fp8") == {"kv_cache_dtype": "fp8"}


def test_the_rebuild_command_has_no_path_address_or_secret(tmp_path):
    given = {"source": tmp_path / "book.md", "judge": "openai:m@http://127.0.0.1:1/v1", "seed": 2, "out": tmp_path}
    command = QuizSettings.resolve(given | {"engine": {"hf_token": "secret", "dtype": "half"}}).command()
    assert command == "build-quizzes --seed 2 --engine dtype=half --source book.md --judge openai:m@URL"


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.name)
def test_the_example_files_are_valid(path):
    kind = QuizSettings if "[quizzes]" in path.read_text() else RoleplaySettings
    assert kind.resolve({"config": path}) != kind.resolve({})

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers import chats, cli, rows, write_lines
from tests.hub import READ_TOKEN, TOKEN, Repo, refusal
from tests.servers import error

LOAD = """
import datasets, json, sys
datasets.config.USE_PARQUET_EXPORT = False
found = {}
for tag in sys.argv[1:]:
    for config in datasets.get_dataset_config_names("me/out", revision=tag):
        for split, rows in datasets.load_dataset("me/out", config, revision=tag).items():
            found[f"{tag} {config} {split}"] = [len(rows), "source_line" in rows.column_names]
print(json.dumps(found))
"""


def loaded(*tags):
    env = os.environ | {"HF_HOME": str(Path("empty").resolve())}
    return json.loads(subprocess.check_output([sys.executable, "-c", LOAD, *tags], env=env))


def parquet(values):
    file = io.BytesIO()
    pq.write_table(pa.table({"a": values}), file)
    return file.getvalue()


def test_every_version_stays_loadable_from_an_empty_cache(hub, server, quiz_settings, tmp_path):
    settings = quiz_settings | {"push": True, "formats": ["verl", "sft"]}
    assert cli("quizzes", settings).returncode == 0
    repo, calls = hub.repos["me/out"], len(server.requests)
    assert repo.private and len(repo.commits) == 2 and repo.tags == {"v1.0.0": repo.head}
    assert not [name for name in repo.files if name.startswith((".", "textbook"))]
    assert not [
        data for data in repo.files.values() for it in ("127.0.0.1", str(tmp_path), TOKEN) if it.encode() in data
    ]

    assert "nothing is left to push" in cli("quizzes", settings).stderr
    assert (len(repo.commits), len(server.requests)) == (2, calls)

    # Reviewed quizzes have one more column, and a single concept leaves no validation split.
    Path("old.jsonl").write_text("".join(Path("out/verl/concept_quizzes.jsonl").read_text().splitlines(True)[:3]))
    assert cli("quizzes", settings | {"quizzes": "old.jsonl"}).returncode == 0
    assert list(repo.tags) == ["v1.0.0", "v2.0.0"] and len(repo.commits) == 3
    assert not [name for name in repo.files if "val" in name]
    assert b"source_line of default was added" in repo.files["README.md"]

    expected = {
        f"v1.0.0 {c} {s}": [n, False] for c in ("default", "sft", "verl") for s, n in (("train", 15), ("validation", 5))
    }
    assert loaded(*repo.tags) == expected | {
        f"v2.0.0 {config} train": [3, config == "default"] for config in ("default", "sft", "verl")
    }


def test_rows_are_a_minor_step_the_card_a_patch_and_additions_by_hand_stay(hub, push):
    push()
    repo = hub.repos["me/out"]
    card = repo.files["README.md"].replace(
        b"configs:\n", b"pretty_name: Ours\nconfigs:\n- config_name: mine\n  data_files: mine.parquet\n"
    )
    repo.commit({"mine.parquet": parquet([1]), "README.md": card + b"\n## Thanks\n\nTo the night shift.\n"})
    write_lines("chats.jsonl", chats(5))
    push()
    push(license="mit")
    assert list(repo.tags) == ["v1.0.0", "v1.1.0", "v1.1.1"] and "mine.parquet" in repo.files
    card = repo.files["README.md"].decode()
    assert [
        card.count(it) for it in ("pretty_name: Ours", "config_name: mine", "night shift", "license: mit", "## Credit")
    ] == [1] * 5
    assert sum(name.startswith("data/") for name in repo.files) == 1
    assert loaded("v1.1.1")["v1.1.1 mine train"] == [1, False]


@pytest.mark.parametrize(
    "fault", ["rate limit", "landed but 500", "tag 500", "commit in between", "commit before the tag"]
)
def test_a_fault_still_ends_in_one_commit_and_its_tag(hub, push, fault):
    repo = hub.repos["me/out"] = Repo()

    def someone_commits():
        repo.commit({"theirs.txt": b"hello"})

    def fails():
        return refusal(500, "Internal")

    when, action, effect = {
        "rate limit": (hub.before, "commit", lambda: refusal(429, "RateLimit", **{"Retry-After": "1"})),
        "landed but 500": (hub.after, "commit", fails),
        "tag 500": (hub.after, "tag", fails),
        "commit in between": (hub.before, "commit", someone_commits),
        "commit before the tag": (hub.after, "commit", lambda: someone_commits() or fails()),
    }[fault]
    when[action] = [effect]
    assert push().returncode == 0 and not when[action]
    first_with_rows = next(sha for sha, files in repo.commits.items() if "manifest.json" in files)
    assert repo.tags == {"v1.0.0": first_with_rows} and len(repo.commits) == 2 + ("theirs.txt" in repo.files)
    assert ("theirs.txt" in repo.files) == fault.startswith("commit")


def test_tries_are_bounded_and_the_same_command_adds_the_missing_tag(hub, push):
    hub.before["tag"] = [lambda: refusal(429, "RateLimit", **{"Retry-After": "0"})] * 50
    assert push().returncode == 1
    repo, hub.before = hub.repos["me/out"], {}
    ours = repo.head
    repo.commit({"theirs.txt": b"hello"})
    assert push().returncode == 0 and repo.tags == {"v1.0.0": ours} and len(repo.commits) == 3


def test_a_tag_is_never_moved(hub, push):
    push(tag="paper")
    tags = dict(hub.repos["me/out"].tags)
    result = push(tag="paper", limit=1)
    assert result.returncode == 2 and "never moved" in result.stderr and hub.repos["me/out"].tags == tags


@pytest.mark.parametrize(
    ("token", "settings", "message"),
    [
        ("", {}, "needs a Hub token"),
        ("hf_wrong", {}, "refused the token"),
        (READ_TOKEN, {}, "can only read"),
        (TOKEN, {"repo": "them/closed"}, "refused the token"),
        (TOKEN, {"repo": "me/open"}, "Add --public"),
        (TOKEN, {"public": True}, "needs --license"),
        (TOKEN, {"license": "CC BY 4.0"}, "Did you mean cc-by-4.0?"),
    ],
)
def test_access_is_checked_before_any_model_runs(hub, push, server, monkeypatch, token, settings, message):
    hub.repos |= {"me/open": Repo(private=False), "them/closed": Repo()}
    monkeypatch.setenv("HF_TOKEN", token)
    result = push(**settings)
    assert (result.returncode, server.requests) == (2, []) and message in result.stderr


def test_public_is_on_request_and_an_incomplete_build_is_never_pushed(hub, push, server):
    answer, server.answer = server.answer, lambda _: error(400, "No.")
    assert push().returncode == 1 and not hub.repos["me/out"].files
    server.answer = answer
    assert push(public=True, license="mit").returncode == 0 and not hub.repos["me/out"].private


def test_a_hub_source_with_config_split_and_revision_passes_on_its_warning(hub, chat_settings):
    card = "---\ntags: [not-for-all-audiences]\n"
    card += "configs:\n- config_name: tame\n  data_files:\n  - {split: dev, path: a.jsonl}\n---\n"
    source = hub.repos["them/chats"] = Repo()
    files = {
        "README.md": (card + "Content warning: storms at sea.\n").encode(),
        "a.jsonl": Path("chats.jsonl").read_bytes(),
    }
    source.tags["first"] = source.commit(files)
    source.commit({"a.jsonl": b"{}"})
    result = cli(
        "roleplay", chat_settings | {"source": "them/chats:tame:dev@first"}, env={"HF_HUB_DISABLE_TELEMETRY": "0"}
    )
    assert "kept 12" in result.stderr
    ours = Path("out/README.md").read_text()
    assert all(it in ours for it in ("- not-for-all-audiences", "storms at sea", "- them/chats", source.tags["first"]))
    assert not [agent for agent in hub.agents if "torch/" in agent and "datasets/" not in agent]  # telemetry
    assert cli("roleplay", chat_settings | {"source": "them/nothing"}).returncode == 2


def test_a_push_says_which_rows_change_in_the_terminal_the_commit_and_the_card(hub, push):
    push()
    turn = rows()[0]
    write_lines("chats.jsonl", chats(4, turns=3)[:3] + chats(6)[4:])
    Path("out/review.json").write_text(json.dumps({"keep": {turn["id"]: {"reasoning": "", "reply": "Mine."}}}))
    shutil.rmtree("out/.pushed")  # as if the last version came from another machine
    said = push().stderr
    repo = hub.repos["me/out"]
    for text in (said.partition("Pushed.")[0], repo.messages[repo.head], repo.files["README.md"].decode()):
        assert "Kept rows: 2 added, 3 removed, 1 changed." in text


def test_a_trial_run_replaces_a_release_only_under_a_tag(hub, push, server):
    assert push(limit=1).returncode == push(limit=2).returncode == push().returncode == 0
    repo = hub.repos["me/out"]
    head = repo.head
    server.requests.clear()
    result = push(limit=2, out="trial", repo="out")
    assert (result.returncode, server.requests, repo.head) == (2, [], head)
    assert "would replace the 12 rows" in result.stderr
    assert push(limit=2, tag="sample").returncode == 0
    assert push(limit=3).returncode == 2
    assert list(repo.tags) == ["v1.0.0", "v1.1.0", "v1.2.0", "sample"]


def test_a_private_history_becomes_public_only_when_asked_for(hub, push, server):
    repo = hub.repos["me/out"] = Repo()
    repo.commit({"old.txt": b"private"})
    repo.commit({"old.txt": None})
    result = push(public=True, license="mit")
    assert (result.returncode, server.requests, repo.private) == (2, [], True) and "--public-history" in result.stderr
    assert push(public=True, public_history=True, license="mit").returncode == 0 and not repo.private


def card_with(name, files):
    return f"---\nconfigs:\n- config_name: {name}\n  data_files: '{files}'\n---\n".encode()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README.md": card_with("mine", "a.jsonl"), "a.jsonl": b"{}"}, "would stop it loading"),
        ({"train.jsonl": b"{}"}, "is its default config now"),
        ({"README.md": card_with("default", "a.parquet"), "a.parquet": b""}, "config default that is not ours"),
        ({"README.md": card_with("mine", "**/*.parquet"), "a.parquet": b""}, "would take in data/default/"),
    ],
)
def test_a_push_that_would_break_their_config_is_refused(hub, push, files, message):
    repo = hub.repos["me/out"] = Repo()
    head = repo.commit(files)
    result = push()
    assert (result.returncode, repo.head) == (2, head) and message in result.stderr


def test_files_that_their_configs_name_stay(hub, push):
    push()
    repo = hub.repos["me/out"]
    (ours,) = [name for name in repo.files if name.startswith("data/")]
    theirs = "data/mine/train-00000-0123456789ab.parquet"
    configs = f"configs:\n- {{config_name: mine, data_files: {theirs}}}\n- {{config_name: old, data_files: {ours}}}\n"
    repo.commit(
        {theirs: parquet([1, 2]), "README.md": repo.files["README.md"].replace(b"configs:\n", configs.encode())}
    )
    write_lines("chats.jsonl", chats(2))
    assert f"{ours} stays" in push().stderr
    counts = {name: count for name, (count, _) in loaded("main").items()}
    assert counts == {"main default train": 2, "main mine train": 2, "main old train": 12}


def test_edits_to_the_local_card_are_pushed_or_refused(hub, push):
    push()
    repo = hub.repos["me/out"]
    card = Path("out/README.md")
    repo.commit({"README.md": repo.files["README.md"].replace(b"configs:\n", b"pretty_name: Theirs\nconfigs:\n")})
    card.write_text(card.read_text() + "\nThanks to the night shift.\n")
    assert push().returncode == 0 and list(repo.tags) == ["v1.0.0", "v1.0.1"]
    assert b"night shift" in repo.files["README.md"] and b"pretty_name: Theirs" in repo.files["README.md"]
    assert "nothing is left to push" in push().stderr

    head = repo.commit({"README.md": repo.files["README.md"].replace(b"night shift", b"day shift")})
    card.write_text(card.read_text().replace("night shift", "cleaners"))
    assert "edited both in out/README.md and on the Hub" in push().stderr and repo.head == head
    card.write_text(card.read_text() + "Thanks to the day shift.\n")
    assert push().returncode == 0 and b"cleaners" in repo.files["README.md"]

    card.write_text(card.read_text().replace("## Limits", "## Known limits"))
    result = push()
    assert result.returncode == 2 and "'generated' marks" in result.stderr and "Known limits" in card.read_text()

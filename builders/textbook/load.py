"""From whatever `--source` names to English passages, with a person's corrections applied."""

from collections import Counter
from dataclasses import asdict, dataclass, field

from builders.errors import InputError
from builders.run.records import Source
from builders.run.run import Run
from builders.templates import SAMPLES
from builders.text import say
from builders.textbook.account import Account, Omission, some
from builders.textbook.settings import TextbookSettings
from builders.textbook.types import EXERCISE, Passage


@dataclass
class Textbook:
    """What a recipe needs of the books that were read."""

    sources: list[Source] = field(default_factory=list)
    concepts: list[Passage] = field(default_factory=list)  # the first --limit that have no flag
    exercises: list[Passage] = field(default_factory=list)
    unread_concepts: int = 0  # expected on the pages that a dry run does not read


def read_textbook(run: Run, settings: TextbookSettings) -> Textbook:
    # The readers are slow to import, and `--help` needs none of them.
    from builders.textbook.sources import Sources
    from builders.textbook.store import Store
    from builders.textbook.translate import BEYOND_LIMIT, in_english

    named = settings.source or [str(SAMPLES / "textbook.md")]
    store = Store(run)
    sources = Sources(run, settings, named)
    library = sources.read()
    account = library.account
    account.notes = library.notes
    account.flagged = _flagged(store.as_corrected(library.passages))
    for line in account.lines():
        say(line)
    passages = library.passages
    if not any(passage.is_concept for passage in passages) and not sources.unread_concepts:
        raise InputError(f"{sources.name}: no concept was found in it.")
    if not sources.is_the_store:
        passages = store.as_first_stored(passages, library.bare_texts)
        passages = store.merge(in_english(run, passages, library.bare_texts))
    _report(run, account, [passage for passage in passages if passage.flag != BEYOND_LIMIT], store.notes)
    _say_counts(passages)
    concepts = [passage for passage in passages if passage.is_concept and not passage.flag]
    if not concepts and not sources.unread_concepts and not settings.until:
        raise InputError(f"{sources.name}: every concept is flagged or deleted. Correct them in {store.folder}.")
    exercises = [passage for passage in passages if passage.kind == EXERCISE]
    return Textbook(named, concepts[: settings.limit], exercises, sources.unread_concepts)


def _flagged(passages: list[Passage]) -> list[Omission]:
    return [Omission(passage.source, passage.flag) for passage in passages if passage.flag and passage.is_concept]


def _report(run: Run, account: Account, passages: list[Passage], notes: list[str]) -> None:
    """Bring the account up to date with translations and corrections. Only a count goes into the card."""
    said = set(account.flagged)
    account.flagged = _flagged(passages)
    account.notes += notes
    for note in notes:
        say(note)
    more = [f"{it.name} ({it.reason})" for it in account.flagged if it not in said]
    if more:
        say(f"Also set aside until corrected in textbook/: {some(more)}")
    if account.flagged:
        run.note(f"Flagged concepts, which get no questions: {len(account.flagged):,}.")
    run.local_facts["account"] = asdict(account)
    run.write_text(run.out / "textbook" / "account.txt", "\n".join(account.lines(in_full=True)) + "\n")


def _say_counts(passages: list[Passage]) -> None:
    counts = Counter("concept" if passage.is_concept else passage.kind for passage in passages)
    nouns = {kind: kind if counts[kind] == 1 else f"{kind}s" for kind in ("concept", "example", "exercise")}
    say("Read " + ", ".join(f"{counts[kind]:,} {noun}" for kind, noun in nouns.items()) + ".")

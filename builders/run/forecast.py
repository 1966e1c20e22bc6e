"""The requests that a dry run would go on to make, and the table that it prints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from builders.models.model import Model
from builders.models.pool import Pool
from builders.models.scope import NotInJournal
from builders.models.types import Reply
from builders.run.steps import Calls

HEADINGS = ["stage", "model", "in journal", "requests", "input tokens", "output tokens", "USD"]
WORST_OVER_LIKELY_PROMPT = 2  # as a budget counts English
MOST_ROUNDS = 100


@dataclass
class Expected:
    """Requests to one model."""

    requests: float = 0
    prompt_tokens: float = 0

    def usd(self, model: Model) -> float | None:
        """At the standard tier, unless it goes in batches. None if the price is unknown."""
        price = model.engines[0].price
        if not self.requests:
            return 0
        if not price:
            return None
        prompt_tokens = round(self.prompt_tokens / self.requests)
        return self.requests * price(Reply(prompt_tokens=prompt_tokens, completion_tokens=model.usual_tokens))


class Forecast:
    """Adds up the calls that steps say they would make."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.items = 0
        self.maps = 0
        self.expected: dict[tuple[int, str], Expected] = defaultdict(Expected)  # by map and stage

    def add(self, calls: Sequence[Calls], rows: float) -> None:
        for call in calls:
            expected = self.expected[self.maps, call.model.name]
            expected.requests += rows * call.count
            expected.prompt_tokens += rows * call.count * call.prompt_tokens

    def add_from(self, calls: Sequence[Calls], missing: NotInJournal) -> None:
        """Count one row's calls from the first that the journal lacks, whose prompt is known."""
        stages = [call.model.name for call in calls]
        if missing.stage in stages:
            first, *later = calls[stages.index(missing.stage) :]
        else:
            first = Calls(self.pool.models[missing.stage])
            later = []
        self.add([replace(first, prompt_tokens=missing.prompt_tokens), *later], rows=1)

    def of(self, model: Model) -> Expected:
        parts = [part for (_, stage), part in self.expected.items() if stage == model.name]
        return Expected(sum(part.requests for part in parts), sum(part.prompt_tokens for part in parts))

    @property
    def requests(self) -> float:
        return sum(part.requests for part in self.expected.values())

    def table(self) -> str:
        models = self.pool.in_order()
        rows = [HEADINGS, *map(self._row, models)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        costs = [self.of(model).usd(model) for model in models]
        cost = f"${sum(filter(None, costs)):.2f}"
        if None in costs:
            cost += " and the stages whose price is unknown (see --price)"
        lines.append(f"Still to pay: about {cost}. Redraws come on top.")
        if self.pool.settings.batch:
            lines.append(f"Batch rounds: about {self._batch_rounds()}, each of up to 24 hours. Redraws come on top.")
        return "\n".join(lines)

    def plans(self) -> list[str]:
        """How the models that have work left would be run."""
        engines = dict.fromkeys(model.engines[0] for model in self.pool.in_order() if self.of(model).requests)
        return [line for engine in engines for line in engine.backend.describe()]

    def _row(self, model: Model) -> list[str]:
        expected = self.of(model)
        requests = round(expected.requests)
        counts = (model.usage.requests, requests, round(expected.prompt_tokens), requests * model.usual_tokens)
        usd = expected.usd(model)
        return [model.name, model.spec.public, *(f"{n:,}" for n in counts), "unknown" if usd is None else f"{usd:.2f}"]

    def _batch_rounds(self) -> int:
        """A stage takes a round, or several where the budget cannot hold all its requests at their worst."""
        budget = self.pool.session.budget
        left = budget.cap - budget.spent - budget.held if budget else float("inf")
        rounds = 0
        for (_, stage), expected in self.expected.items():
            model = self.pool.models[stage]
            engine = model.engines[0]
            usd = expected.usd(model) or 0
            if not engine.is_batched or not expected.requests:
                left -= usd
                continue
            prompt_tokens = round(WORST_OVER_LIKELY_PROMPT * expected.prompt_tokens / expected.requests)
            worst = expected.requests * engine.worst_cost(prompt_tokens, model.token_limit(engine))
            undone = 1.0
            while undone > 0 and left > 0 and rounds < MOST_ROUNDS:
                share = min(undone, left / worst) if worst else undone
                undone -= share
                left -= share * usd
                rounds += 1
        return rounds

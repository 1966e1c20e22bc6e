"""The table that `--dry-run` prints."""

from builders.models.pool import Pool
from builders.models.types import Reply


def forecast_table(pool: Pool, items: int) -> str:
    rows = [["stage", "model", "in journal", "requests", "input tokens", "output tokens", "USD"]]
    total, unpriced = 0.0, False
    for name, stage in pool.stages.items():
        requests, price = round(stage.forecast_requests), stage.engines[0].price
        prompt = round(stage.forecast_prompt_tokens / max(stage.forecast_requests, 1e-9))
        # Replies already in the journal show how long this model's are.
        output = stage.usage.completion_tokens // stage.usage.requests if stage.usage.requests else stage.usual_tokens
        usual = Reply(prompt_tokens=prompt, completion_tokens=output)
        usd = requests * price(usual) if price else None if requests else 0
        total, unpriced = total + (usd or 0), unpriced or usd is None
        counts = (stage.usage.requests, requests, requests * prompt, requests * output)
        rows.append([name, stage.spec.public, *(f"{n:,}" for n in counts), "unknown" if usd is None else f"{usd:.2f}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    cost = f"${total:.2f}" + (" and the stages whose price is unknown (see --price)" if unpriced else "")
    return "\n".join([f"Dry run of {items:,} items.", *lines, f"Still to pay: about {cost}. Redraws come on top."])

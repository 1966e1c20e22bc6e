r"""The reward for verl: 1 if the last \boxed{} holds the key's letter and nothing else, otherwise 0.

It needs only the standard library. Give its path as `reward.custom_reward_function.path`.
"""

import re
from typing import Any

STYLE = re.compile(r"\\(?:text(?:bf|rm|it|sf)?|math(?:bf|rm|it|sf)|boldsymbol|mbox)\b|\\[ ,;!]|[{}$*]")


def last_boxed(text: str) -> str | None:
    """What the last box holds, without styling. None if there is no box or it is never closed."""
    _, box, rest = text.rpartition("\\boxed")
    if not (box and rest.lstrip().startswith("{")):
        return None
    depth = 0
    for end, character in enumerate(rest):
        depth += (character == "{") - (character == "}")
        if character == "}" and depth == 0:
            return re.sub(r"^\((\w+)\)$", r"\1", STYLE.sub("", rest[:end]).strip().removesuffix("."))
    return None


def compute_score(data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **_: Any) -> float:
    keys = [ground_truth] if isinstance(ground_truth, str) else ground_truth
    return float(last_boxed(solution_str) in [str(key).strip() for key in keys])

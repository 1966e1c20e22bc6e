"""The ways to run a model. Each is imported only when it is used, since it brings libraries of its own."""

from collections.abc import Callable

from builders.models.session import Session
from builders.models.settings import Spec
from builders.models.types import Backend, Reply


def make_backend(
    spec: Spec, session: Session, key_env: str | None, record: Callable[[str, Reply], None], *, is_replaceable: bool
) -> Backend:
    """`record` journals a reply that no request is waiting for. A model that `is_replaceable` has a successor."""
    if spec.backend == "vllm":
        from builders.models.backends.vllm import Vllm

        return Vllm(spec, session.settings, session.sharing_gpus_with(spec))
    if spec.backend == "transformers":
        from builders.models.backends.transformers import Generator

        return Generator(spec, session.settings)
    if spec.backend == "classifier":
        from builders.models.backends.classifier import Classifier

        return Classifier(spec, session.settings)
    if spec.urls:
        from builders.models.backends.openai import Compatible

        return Compatible(spec, key_env)
    from builders.models.backends.batch import Batches, refuse_open_batches
    from builders.models.backends.sdk import OpenAI

    if session.settings.batch:
        return Batches(spec, session, record, is_replaceable=is_replaceable)
    refuse_open_batches(spec, session.journal)
    return OpenAI(spec, is_replaceable=is_replaceable)

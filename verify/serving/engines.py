"""Which of the confirmed settings each engine can serve from a folder, and by what command."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, PreTrainedConfig

from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.results import Result
from ropeproof.verify.serving import llama_cpp, vllm
from ropeproof.verify.showing.text import Lines, Verbatim


@dataclass(frozen=True)
class Engine:
    name: str
    objection: Callable[[PreTrainedConfig, int], str | None]
    """Why it cannot turn as a configuration says, up to a length, or is not known to. Or None."""
    command: Callable[[Path, int, PreTrainedConfig, PreTrainedConfig, str], str]
    """From a folder, the length, the configuration to serve, the folder's own, and the dtype."""


@dataclass(frozen=True)
class Serving(Result):
    """How one engine serves a folder."""

    engine: str
    rope: str | None
    """The setting that `command` serves, or None if there is no command for any of them."""
    objection: str | None
    """Why that is not the recommended one."""
    command: str | None


def _loading_code(
    folder: Path, length: int, config: PreTrainedConfig, held: PreTrainedConfig, dtype: str
) -> str:
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
    kind = "AutoModelForCausalLM" if is_causal else "AutoModelForMultimodalLM"
    return (
        f"from transformers import {kind}  # version 5: version 4 ignores rope_parameters\n"
        f"model = {kind}.from_pretrained({str(folder)!r}, dtype={dtype!r})"
    )


ENGINES = (
    Engine("transformers", lambda config, length: None, _loading_code),
    Engine("vLLM", vllm.objection, vllm.command),
    Engine("llama.cpp", llama_cpp.objection, llama_cpp.command),
)


def servings(
    folder: Path, length: int, ranked: Mapping[str, PreTrainedConfig], dtype: str
) -> tuple[Serving, ...]:
    """Each engine gets the first of `ranked` that it can express. The folder holds the first."""
    folder, held = expanded(folder).resolve(), next(iter(ranked.values()))

    def serving(engine: Engine) -> Serving:
        objection = engine.objection(held, length)
        for rope, config in ranked.items():
            if engine.objection(config, length) is None:
                command = engine.command(folder, length, config, held, dtype)
                return Serving(engine.name, rope, objection, command)
        return Serving(engine.name, None, objection, None)

    return tuple(map(serving, ENGINES))


def serving_lines(servings: Iterable[Serving]) -> Lines:
    for each in servings:
        if each.command is None:
            yield f"There is no command for {each.engine}: {each.objection}."
            continue
        if each.objection:
            yield (
                f"{each.engine} cannot serve the recommended setting: {each.objection}. "
                f"The best confirmed one that it can serve is {each.rope}:"
            )
        else:
            yield f"To serve it with {each.engine}:"
        yield Verbatim(each.command)

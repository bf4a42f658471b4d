"""The commands for your own trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ropeproof.theory import InputError, task_named
from ropeproof.theory.support.ranges import (
    MAX_LENGTH,
    MAX_SEED,
    Lengths,
    listed_lengths,
    parse_whole,
)
from ropeproof.theory.tasks.base import PAD, Placement
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.commands.arguments import (
    FOR_LANGUAGE,
    FOR_TASKS,
    command,
    json_object,
    numbers,
    passages,
    refuse,
)
from ropeproof.verify.support.places import check_name, with_revision
from ropeproof.verify.support.progress import Progress, silent

if TYPE_CHECKING:
    from ropeproof.verify.context.filler import Passages
    from ropeproof.verify.context.results import ContextStudy
    from ropeproof.verify.dynamics.series import Series
    from ropeproof.verify.heads.export import Exported
    from ropeproof.verify.inputs.tokens import Inputs
    from ropeproof.verify.lengths.study import LengthStudy
    from ropeproof.verify.matching.studies import Study
    from ropeproof.verify.models.opened import Model, Tokenizer
    from ropeproof.verify.probe.experiment import ProbeResult
    from ropeproof.verify.report.own.findings import ModelReport

PROBE_SEEDS = 5
LONGEST_WAIT = 3600


@command
def report(
    model: "Model",
    *,
    out: str | Path,
    task: TaskLike | None = None,
    inputs: "Path | Inputs | None" = None,
    column: str | None = None,
    full: bool = False,
    seed: int = 0,
    revision: str | None = None,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
    progress: Progress = silent,
) -> "ModelReport":
    """Write one page on a model's heads, and where it breaks.

    The page says which heads are positional or symbolic, and which construction each matches. It
    shows each notable head's attention, geometry and gap. All of it is sampled.

    Args:
      full: Add what is slow: more heads, samples and lengths.

    Examples:
      ropeproof report EleutherAI/pythia-70m --out pythia
      ropeproof report reference --task letter --out letter
    """
    from ropeproof.verify.report.own.examining import report_model

    return report_model(
        model,
        task,
        inputs,
        out=out,
        tokenizer=tokenizer,
        column=column,
        full=full,
        seed=seed,
        device=device,
        progress=progress,
    )


@command
def heads(
    model: "Model",
    *,
    task: TaskLike | None = None,
    inputs: "Path | Inputs | None" = None,
    column: str | None = None,
    positions: str | Sequence[int] | None = None,
    ablate: bool = False,
    lengths: Lengths | None = None,
    view: Literal["map", "scores", "planes", "head", "geometry", "attention", "flow"] | None = None,
    layer: int | None = None,
    head: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    revision: str | None = None,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
    progress: Progress = silent,
) -> "Study":
    """Score every head of a model, and match it to the constructions.

    The inputs are a task's instances, those of a file, or else built-in probes.
    With `lengths=`, the matched heads' gaps are measured too.

    Args:
      positions: Score at these positions, or at 'all' [the last].
      ablate: Silence the matched heads, beside random ones.
      view: What the plot shows [map].
      layer: Draw one head of this layer.
      head: That head [0].
      samples: Instances [256] or probes [32]; and a gap's [32].

    Examples:
      ropeproof heads EleutherAI/pythia-70m --plot heads.png
      ropeproof heads reference --task number --layer 1 --plot head.png
    """
    scored: Any = positions
    if isinstance(positions, str) and positions != "all":
        scored = numbers(positions, "Positions", MAX_LENGTH)
    chosen = listed_lengths(() if lengths is None else lengths)

    from ropeproof.verify.matching.checkpoints import study_checkpoint
    from ropeproof.verify.matching.views import checked_view

    task = getattr(model, "task", None) if task is None else task
    if checked_view(view, layer, head, task is not None and inputs is None) == "flow":
        multi_hop(task_named(task or ""), "The flow view")
    study = study_checkpoint(
        model,
        task,
        inputs,
        tokenizer=tokenizer,
        column=column,
        samples=samples,
        positions=scored,
        lengths=chosen,
        ablation=ablate,
        needed_head=None if layer is None else (layer, head or 0),
        seed=seed,
        device=device,
        progress=progress,
    )
    used = {"positions": scored, "lengths": chosen, "samples": len(study.inputs)}
    return replace(study, settings=used)


@command
def lengths(
    model: "Model",
    *,
    task: TaskLike | None = None,
    test: str | Path | Sequence[str | Path] = (),
    chat: bool = False,
    lengths: Lengths | None = None,
    forecast_only: bool = False,
    answer: Placement = "near",
    hops: int | None = None,
    rope: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] = (),
    target_length: int | None = None,
    out: str | Path | None = None,
    replies: str | Path | None = None,
    inputs: "Passages | None" = None,
    column: str | None = None,
    break_share: float = 0.5,
    samples: int = 512,
    prefixes: int = 8,
    seed: int = 0,
    dtype: Literal["float32", "bfloat16", "float16"] = "float32",
    revision: str | None = None,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
    progress: Progress = silent,
) -> "LengthStudy | ContextStudy":
    """Measure accuracy against length, and forecast where it falls.

    A language model gets an effective length on each test. Real runs go to twice its stated
    context, or 8,192 tokens at most, and the forecast to 131,072. There is a text (a prefix) for
    every 32 samples. A stopped run resumes.

    A model of a task is measured on that task, up to 3,000 tokens, or 512 for a task of your own.

    Args:
      test: copy, near, lookup, latest, chain, or a file of records with evidence, prompt and
        answer. May be repeated [all five].
      forecast_only: Make no long run.
      rope: Also try base=60000, linear=2, dynamic=2, yarn=2, llama3=8, or rope_parameters as
        JSON. May be repeated.
      target_length: Search for the best RoPE setting at N tokens.
      out: Write the model with that setting here, ready to be served.
      replies: Write each prompt and reply here, as JSON Lines.
      inputs: Your own filler: plain text, CSV or JSON [Python's help pages].
      break_share: The needles break below this share of their short accuracy.

    Examples:
      ropeproof lengths EleutherAI/pythia-70m --rope yarn=2 --plot context.png
      ropeproof lengths HuggingFaceTB/SmolLM2-135M-Instruct --test lookup --chat
      ropeproof lengths reference --task number --lengths 17..1000
    """
    chosen = listed_lengths(() if lengths is None else lengths)
    shared: dict[str, Any] = {"samples": samples, "prefixes": prefixes, "seed": seed}
    shared |= {"forecast_only": forecast_only, "progress": progress}

    import torch

    from ropeproof.verify.context.study import study_context
    from ropeproof.verify.lengths.study import study_lengths
    from ropeproof.verify.models.opened import OpenModel
    from ropeproof.verify.models.task_model import TaskModel

    if task is not None or isinstance(model, TaskModel) or OpenModel.of(model).recorded_task():
        unused: dict[str, object] = {"rope": rope or None, "target_length": target_length}
        unused |= {"inputs": inputs, "column": column, "break_share": break_share != 0.5 or None}
        unused |= {"test": test or None, "chat": chat or None, "out": out, "replies": replies}
        unused["dtype"] = dtype != "float32" or None
        refuse(unused, FOR_LANGUAGE)
        solver = TaskModel.of(model, task, tokenizer, device, hops)
        found = study_lengths(solver, chosen, answer=answer, **shared)
        named = task if isinstance(task, str) else solver.task.name
        used = {"task": named, "lengths": found.lengths, "hops": solver.task.hops}
        return replace(found, settings=used)

    unused = {"answer": answer != "near" or None, "hops": hops}
    refuse(unused, FOR_TASKS)
    study = study_context(
        model,
        chosen or None,
        tests=test,
        chat=chat,
        rope=rope,
        text=passages(inputs, column),
        tokenizer=tokenizer,
        target_length=target_length,
        out=out,
        replies=replies,
        break_share=break_share,
        dtype=getattr(torch, dtype),
        device=device,
        **shared,
    )
    own = study.curves[0]
    return replace(study, settings={"lengths": [row.n for row in own.rows or own.forecast]})


@command
def dynamics(
    models: str | Path | Sequence[str | Path],
    *,
    revision: str | Sequence[str] = (),
    steps: str | Sequence[int] | None = None,
    task: TaskLike | None = None,
    inputs: "Path | Inputs | None" = None,
    column: str | None = None,
    samples: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
    progress: Progress = silent,
) -> "Series":
    """Follow a model's heads through its training.

    Every checkpoint's heads get their positional and symbolic scores on the same inputs, and are
    matched to the constructions. The plot shows the scores against the step.

    Args:
      models: Checkpoints, a folder of them, or a hub name.
      revision: A hub model's checkpoints: step0,step512.
      steps: Each one's step, as in 0,500,1e3 [from its name].
      samples: Instances [256] or probes [32].

    Examples:
      ropeproof dynamics my-run/checkpoint-* --plot dynamics.png
      ropeproof dynamics EleutherAI/pythia-14m --revision step512,step1000
    """
    several = models if isinstance(models, list | tuple) else [models]
    for each in several:
        check_name(each)
    names = [*map(str, several)]
    if revision:
        if len(names) > 1:
            raise InputError(
                "`revision=` picks checkpoints of one hub model. Name just that model."
            )
        listed = revision if isinstance(revision, str) else ",".join(map(str, revision))
        names = [with_revision(names[0], name) for name in listed.split(",")]
    if isinstance(steps, str):
        steps = [parse_whole(step, "`steps=`", 0, MAX_LENGTH) for step in steps.split(",")]
    steps = None if steps is None else numbers(steps, "`steps=`", MAX_LENGTH)

    from ropeproof.verify.dynamics.series import study_series

    series = study_series(
        names,
        task,
        inputs,
        steps=steps,
        tokenizer=tokenizer,
        column=column,
        samples=samples,
        seed=seed,
        device=device,
        progress=progress,
    )
    return replace(series, settings={"models": names, "steps": steps})


@command
def export(
    model: "Model",
    *,
    out: str | Path,
    head: int = 0,
    task: TaskLike | None = None,
    tokens: str | None = None,
    target: str | Mapping[str, Any] | None = None,
    revision: str | None = None,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
) -> "Exported":
    """Write a first-layer head as a file for `discrepancy own`.

    The first layer sees only tokens, so its head is a table with exact gaps.

    Args:
      out: The file to write.
      head: The head, within layer 0.
      tokens: Without `task=`: a text, whose tokens are the vocabulary.
      target: Where it should attend: '{"offset": 1}' [one hop of the task].

    Examples:
      ropeproof export reference --task number --out head.json
    """
    if (task is None) == (tokens is None) or (task, target) == (None, None):
        raise InputError("Give `task=`, or else both `tokens=` and `target=`.")
    wanted = {} if target is None else json_object(target, "target", '{"offset": 1}')

    from ropeproof.verify.heads.export import export_head, task_target
    from ropeproof.verify.inputs.tokens import encode_bare
    from ropeproof.verify.models.opened import OpenModel
    from ropeproof.verify.models.task_model import TaskModel

    if tokens is not None:
        model = OpenModel.of(model, tokenizer, device)
        own = encode_bare(tokens, tokenizer := model.needed_tokenizer())
        ids = dict(zip(tokenizer.convert_ids_to_tokens(own), own, strict=True))
    else:
        model = TaskModel.of(model, task, tokenizer, device)
        named = zip(model.task.vocabulary, model.token_ids.tolist(), strict=True)
        ids = {name: own for name, own in named if name != PAD}
        wanted = task_target(model.task) if target is None else wanted
    (exported := export_head(model, ids, wanted, head)).save(out)
    return exported


@command
def probe(
    model: str,
    *,
    lengths: Lengths = "16,32,100,300",
    endpoint: str | None = None,
    seed: int = 0,
    seeds: str | Sequence[int] | None = None,
    samples: int = 20,
    number_template: str | Path | None = None,
    letter_template: str | Path | None = None,
    answers: str | Path = "ropeproof-answers.sqlite",
    dry_run: bool = False,
    concurrency: int = 4,
    timeout: int = 60,
    retries: int = 2,
    request_options: str | Mapping[str, Any] = "{}",
    revision: str | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> "ProbeResult":
    """Run the paper's one-hop test on a language model.

    The model is prompted with two tasks. In number, `k d s m e 2` asks for the letter 2 back, m.
    In letter, `k3 m6 e2 bm` asks for the pair that starts with m, m6. The paper counts a model
    only if it passes the screen: 85% on the letter task with 16 pairs.

    Args:
      model: A folder, a hub name, or the endpoint's name for it.
      lengths: How many letters or pairs a question lists.
      endpoint: An OpenAI-compatible base URL.
      seeds: Seeds, in place of five from `seed=`.
      samples: Questions a task, length and seed.
      number_template: A prompt file that contains {sequence}.
      letter_template: The same for the letter task.
      answers: Where replies are saved.
      dry_run: Count requests; send none.
      concurrency: Requests in flight.
      timeout: Seconds a request may take.
      retries: Retries of a request.
      request_options: More request fields, as JSON.

    Examples:
      ropeproof probe HuggingFaceTB/SmolLM2-135M-Instruct --lengths 16,32
    """
    from ropeproof.verify.probe import experiment
    from ropeproof.verify.probe.questions import read_template
    from ropeproof.verify.probe.respondents import Endpoint, LocalModel

    check_name(model)
    if endpoint and revision:
        raise InputError("A server chooses its own revision. Leave out `revision=`.")
    if timeout > LONGEST_WAIT:
        raise InputError(f"`timeout=` is {LONGEST_WAIT:,} seconds at most.")
    points = listed_lengths(lengths, experiment.POINTS_A_RANGE)
    drawn = numbers(range(seed, seed + PROBE_SEEDS) if seeds is None else seeds, "Seeds", MAX_SEED)
    files = {"number": number_template, "letter": letter_template}
    fields = json_object(request_options, "request_options", '{"top_p": 1}')
    result = experiment.probe(
        LocalModel(str(model), device)
        if endpoint is None
        else Endpoint(model, endpoint, concurrency, timeout, retries, fields),
        points,
        answers,
        seeds=drawn,
        samples=samples,
        templates={task: read_template(Path(path)) for task, path in files.items() if path},
        dry_run=dry_run,
        progress=progress,
    )
    used = {"lengths": points, "seeds": drawn, "templates": files}
    return replace(result, settings=used | {"request_options": [*fields]})  # a value may be secret

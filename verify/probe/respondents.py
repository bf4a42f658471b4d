"""Who answers the prompts: a local Hugging Face model, or an OpenAI-compatible endpoint."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlsplit

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.errors import require
from ropeproof.verify.probe.questions import THINKING
from ropeproof.verify.support.places import check_name

REPLY_TOKENS = 8  # room for a label and quotes around a one-token answer
KEY_VARIABLE = "OPENAI_API_KEY"

Ask = Callable[[str], str]


class NoReplyError(Exception):
    """One request failed. That says nothing about the model's accuracy."""


@dataclass(frozen=True)
class LocalModel:
    """Greedy decoding, through the tokenizer's chat template if it has one."""

    name: str
    device: str = "cpu"
    concurrency: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_name(self.name)  # saved answers are found by it

    @property
    def identity(self) -> object:
        """A folder is known by its files, so that new weights are asked afresh."""
        folder = expanded(self.name)
        if not folder.is_dir():
            return self.name
        suffixes = {".safetensors", ".bin", ".json", ".jinja"}
        files = {path.name: path.stat() for path in folder.iterdir() if path.suffix in suffixes}
        return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in files.items()}

    @property
    def commit(self) -> str | None:
        """A hub model's, so that new weights under the same name are asked afresh too."""
        from ropeproof.verify.models.loading import hub_commit

        return None if expanded(self.name).is_dir() else hub_commit(self.name)

    def connect(self) -> Ask:
        from ropeproof.verify.models.loading import load_model, load_tokenizer

        model, tokenizer = load_model(self.name, self.device), load_tokenizer(self.name)
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None)

        def ask(prompt: str) -> str:
            chat = bool(tokenizer.chat_template)
            if chat:
                prompt = tokenizer.apply_chat_template(
                    [{"role": "user", "content": prompt}],
                    tokenize=False,
                    add_generation_prompt=True,
                    enable_thinking=False,
                )
            try:
                inputs = tokenizer(prompt, add_special_tokens=not chat, return_tensors="pt")
            except Exception as error:  # tokenizers raises nothing more specific
                raise InputError(
                    f"{self.name} cannot read the prompts. Give a language model."
                ) from error
            ids = inputs["input_ids"].to(model.device)
            if context and ids.shape[1] + REPLY_TOKENS > context:
                raise NoReplyError(f"the prompt is longer than the context of {context} tokens")
            output = model.generate(
                ids,
                attention_mask=ids.new_ones(ids.shape),
                max_new_tokens=REPLY_TOKENS,
                do_sample=False,
                repetition_penalty=1.0,
            )
            as_is = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
            reply = str(tokenizer.decode(output[0, ids.shape[1] :], **as_is))
            opened = chat and prompt.rstrip().endswith(THINKING)  # some templates force reasoning
            return THINKING + reply if opened else reply

        return ask


@dataclass(frozen=True)
class Endpoint:
    """Chat completions through the `openai` client. The key comes from `OPENAI_API_KEY`."""

    name: str
    url: str
    concurrency: int = 4
    timeout: float = 60
    retries: int = 2
    options: Mapping[str, Any] = field(default_factory=dict)
    """More fields for each request. None removes a default one."""
    commit: ClassVar[None] = None
    """A server does not say which weights it holds."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError("The endpoint must be a URL such as http://localhost:8000/v1.")
        if parts.username or parts.password or parts.query:
            raise InputError(f"Leave credentials and queries out of the URL. Set {KEY_VARIABLE}.")
        if self.options.keys() & {"model", "messages", "stream"}:
            raise InputError("Request options cannot set model, messages or stream.")

    @property
    def _fields(self) -> dict[str, Any]:
        fields = {"max_tokens": REPLY_TOKENS, "temperature": 0, **self.options}
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def identity(self) -> object:
        return [self.name, self.url.rstrip("/"), self._fields]

    def connect(self) -> Ask:
        openai = require("openai", "endpoints")
        key = os.environ.get(KEY_VARIABLE, "").strip() or "no-key"  # local servers want none
        client = openai.OpenAI(
            base_url=self.url, api_key=key, timeout=self.timeout, max_retries=self.retries
        )

        def reason(error: Exception) -> str:
            return " ".join(str(error).replace(key, "…").split())[:200]

        def ask(prompt: str) -> str:
            messages = [{"role": "user", "content": prompt}]
            try:
                response = client.chat.completions.create(
                    model=self.name, messages=messages, extra_body=self._fields
                )
                choice = response.choices[0]
                reply = choice.message.content
                # Every word is a token at least. A server that does not count reports none, or 0.
                shortened = (
                    0 < (getattr(response.usage, "prompt_tokens", 0) or 0) < len(prompt.split())
                )
            except openai.AuthenticationError as error:
                raise RunError(f"{self.url} refused the key. Check {KEY_VARIABLE}.") from error
            except openai.PermissionDeniedError as error:
                raise RunError(
                    f"{self.url} denies access to {self.name}: {reason(error)}\n"
                    "Check the model's name, and that your account may use it."
                ) from error
            except openai.OpenAIError as error:
                raise NoReplyError(reason(error)) from error
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise NoReplyError("the response is not a chat completion") from error
            if shortened:
                raise NoReplyError("the server shortened the prompt; raise its context length")
            if not isinstance(reply, str) or (not reply and choice.finish_reason != "stop"):
                raise NoReplyError("the response holds no text; switch reasoning off")
            return reply

        return ask

"""Inputs that are conversations, in the model's own chat template."""

from typing import Any

from ropeproof.theory import InputError
from ropeproof.theory.support.errors import first_line
from ropeproof.verify.inputs.tokens import encode_bare
from ropeproof.verify.models.opened import Tokenizer

MESSAGE = "<the message>"


def is_conversation(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def encode_chat(messages: Any, tokenizer: Tokenizer, tools: Any = None) -> list[int]:
    """The ids that the chat template gives, up to the next reply unless they end on one."""
    if not (isinstance(messages, list) and messages):
        raise InputError("The messages must be a list of one or more.")
    turns = [*map(chat_turn, messages)]
    if not tokenizer.chat_template:
        raise InputError("The model has no chat template for messages. Give text instead.")
    return encode_bare(_rendered(turns, tokenizer, tools=tools), tokenizer)


def around_a_message(tokenizer: Tokenizer) -> tuple[str, str]:
    """What the template writes before a user's only message, and from there to the reply."""
    if not tokenizer.chat_template:
        raise InputError("The model has no chat template. Leave out `chat=`.")
    whole = _rendered([{"role": "user", "content": MESSAGE}], tokenizer, enable_thinking=False)
    if whole.count(MESSAGE) != 1:
        raise InputError("The chat template does not write a message once. Leave out `chat=`.")
    before, _, after = whole.partition(MESSAGE)
    return before, after


def _rendered(turns: list[dict[str, Any]], tokenizer: Tokenizer, **options: Any) -> str:
    options["add_generation_prompt"] = turns[-1]["role"] != "assistant"
    try:
        return str(tokenizer.apply_chat_template(turns, tokenize=False, **options))
    except Exception as error:  # a template may raise anything
        raise InputError(
            f"The chat template refuses these messages: {first_line(error)}"
        ) from error


def chat_turn(message: Any) -> dict[str, Any]:
    """Content in parts is joined, since many templates would print the list itself."""
    if not (isinstance(message, dict) and isinstance(message.get("role"), str)):
        raise InputError('Write each message as {"role": "user", "content": "…"}.')
    content = message.get("content")
    texts: list[Any] = [content]
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else part for part in content]
    elif content is None and "tool_calls" in message:
        texts = []
    if not all(isinstance(text, str) for text in texts):
        raise InputError("A message's content must be text. Images and sound are not read.")
    return message | {"role": message["role"].strip().lower(), "content": "".join(texts)}

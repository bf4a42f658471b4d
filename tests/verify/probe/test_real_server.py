import importlib.util
import socket
import subprocess
import sys
import time
from string import printable

import pytest
import torch
from tokenizers import Tokenizer, decoders, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from ropeproof.verify.probe import Endpoint, LocalModel
from ropeproof.verify.probe.store import ReplyStore

SMALL = ("--lengths", 16, "--seeds", 0, "--samples", 2, "--json")


@pytest.fixture
def chat_model(tmp_path, monkeypatch):
    """A random Llama that reads and writes single characters."""
    monkeypatch.chdir(tmp_path)
    characters = Tokenizer(models.BPE({c: i for i, c in enumerate(printable[:97])}, []))
    characters.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=characters, eos_token="~")
    tokenizer.chat_template = "{{ messages[0]['content'] }} "
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=97, num_attention_heads=2, initializer_range=1.0, **sizes)
    LlamaForCausalLM(config).save_pretrained("chat")
    tokenizer.save_pretrained("chat")
    return str(tmp_path / "chat")


@pytest.fixture
def served(chat_model):
    if not all(map(importlib.util.find_spec, ["fastapi", "uvicorn", "accelerate"])):
        pytest.skip("needs `transformers serve`: pip install 'transformers[serving]'")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", chat_model]
    server = subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}", "--device=cpu"])
    try:
        for _ in range(1800):
            assert server.poll() is None, "the server stopped"
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.mark.processes
def test_a_served_model_replies_as_it_does_locally(cli, chat_model, served, tmp_path):
    remote = cli("probe", chat_model, "--endpoint", served, "--concurrency", 2, *SMALL)
    local = cli("probe", chat_model, *SMALL)
    assert remote.json["rows"] == local.json["rows"]
    assert [row["answered"] for row in remote.json["rows"]] == [2, 2]
    served_replies, local_replies = (
        ReplyStore(tmp_path / "ropeproof-answers.sqlite", respondent.identity).replies()
        for respondent in (Endpoint(chat_model, served), LocalModel(chat_model))
    )
    assert served_replies == local_replies and len(set(local_replies.values())) > 1


@pytest.mark.processes
def test_a_prompt_past_the_context_is_a_failure_not_a_wrong_answer(cli, chat_model):
    outcome = cli("probe", chat_model, "--lengths", 2000, *SMALL[2:])
    assert [(row["accuracy"], row["failed"]) for row in outcome.json["rows"]] == [(None, 2)] * 2
    assert outcome.json["screen"]["passed"] is False


@pytest.mark.processes
def test_a_multimodal_model_has_the_context_of_its_text(cli, chat_model, tiny_llava):
    tiny_llava(97).save_pretrained(chat_model)
    outcome = cli("probe", chat_model, *SMALL)
    assert [(row["accuracy"], row["failed"]) for row in outcome.json["rows"]] == [(None, 2)] * 2

"""Files of inputs as people's own tools save them, through the command line."""

import json

import pytest
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from ropeproof.verify.heads import read_inputs, survey
from ropeproof.verify.matching import study_inputs
from ropeproof.verify.models import load_model

WORDS = ["<user>", "<assistant>", "red", "fox", "blue", "café", ",", ";", '"']
TEXTS = ["red fox blue red", 'café, "blue"; red fox']
IDS = [[2, 3, 4, 2], [5, 6, 8, 4, 8, 7, 2, 3]]
QUOTED = '"café, ""blue""; red fox"'
CHAT = (
    "{% for m in messages %}<{{ m.role }}> {{ m.content }} {% endfor %}"
    "{{ '<assistant>' if add_generation_prompt }}"
)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(separator, header="prompt,answer,label"):
    rows = [header.split(","), [TEXTS[0], "fox", "7"], [QUOTED, "red", "1"]]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_model):
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}))
    punctuation = pre_tokenizers.Split(Regex('[,;"]'), "isolated")
    words.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), punctuation])
    path = tmp_path_factory.mktemp("model")
    PreTrainedTokenizerFast(tokenizer_object=words, chat_template=CHAT).save_pretrained(path)
    tiny_model(num_hidden_layers=1).save_pretrained(path)
    return path


@pytest.fixture
def heads(cli, folder, tmp_path):
    def run(name, content, *options):
        (tmp_path / name).write_bytes(content.encode())
        return cli("heads", folder, "--inputs", tmp_path / name, "--json", *options)

    return run


@pytest.fixture(scope="module")
def scores_of(folder):
    model = load_model(folder)
    return lambda inputs: [head.positional for head in survey(model, inputs)]


def scores(outcome):
    return [head["positional"] for head in outcome.json["heads"]]


SAVED = {
    "plain.txt": "\n".join(TEXTS),
    "comma.csv": table(","),
    "excel.CSV": "\ufeff" + table(",", "Prompt,Answer,Label").replace("\n", ",,\r\n") + ",,,,\r\n",
    "german.csv": "sep=;\n" + table(";", " TEXT ,Antwort,Wert"),
    "pipes.csv": table("|"),
    "titled.csv": "Run 7, second try\n\n" + table(","),
    "grouped.csv": "Items,Notes,,\n" + table(",").replace("\n", ",x\n"),
    "joined.csv": table(",").replace(QUOTED, f"prompt,answer,label\n{QUOTED}"),
    "typed.csv": f"id, prompt\n1, {TEXTS[0]} \n2, {QUOTED}",
    "wrapped.csv": table(",").replace("; red", ";\nred"),
    "one column.csv": f"text\n{TEXTS[0]}\n{QUOTED}\n",
    "pandas.csv": f',input_ids,query\n0,"{IDS[0]}",3.0\n1,"{IDS[1]}",\n',
    "tabs.tsv": table("\t"),
    "unquoted.tsv": f"prompt\tlabel\n{TEXTS[0]}\t1\n{TEXTS[1]}\t0\n",
    "prompts.jsonl": lines(*({"Prompt": text, "label": 1} for text in TEXTS)),
    "lines.json": lines(*({"text": text} for text in TEXTS)),
    "records.json": json.dumps([{"prompt": text} for text in TEXTS], indent=2),
    "strings.json": json.dumps(TEXTS),
    "ids.json": json.dumps(IDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_gives_the_result_of_its_ids(name, heads, scores_of):
    outcome = heads(name, SAVED[name])
    assert scores(outcome) == scores_of(IDS)
    assert "Read 2 inputs, 12 tokens" in outcome.err and outcome.json["settings"]["samples"] == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table(",", "Query,text,prompt")),
        ("a.jsonl", lines(*({"query": text, "text": "fox"} for text in TEXTS))),
    ],
)
def test_column_names_the_field(name, content, heads, scores_of):
    assert scores(heads(name, content, "--column", "query")) == scores_of(IDS)


ASKED = [{"role": "user", "content": TEXTS[0]}]
IN_PARTS = [{"role": "User ", "content": [{"type": "text", "text": TEXTS[0]}]}]


@pytest.mark.parametrize(
    ("name", "content", "ending"),
    [
        ("a.jsonl", lines({"messages": ASKED}), []),
        ("a.jsonl", lines({"messages": IN_PARTS}), []),
        ("a.jsonl", lines({"messages": [*ASKED, {"role": "assistant", "content": "fox"}]}), [3]),
        ("a.jsonl", lines({"prompt": ASKED}), []),
        ("a.json", json.dumps(ASKED), []),
        ("a.json", json.dumps({"model": "m", "messages": ASKED}, indent=1), []),
        ("a.csv", f'messages\n"{ASKED}"\n', []),
        ("a.csv", f'prompt\n"{ASKED}"\n', []),
    ],
)
def test_a_conversation_goes_through_the_chat_template(name, content, ending, heads, scores_of):
    assert scores(heads(name, content)) == scores_of([[0, *IDS[0], 1, *ending]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", table(",", "question,answer,label"), "--column"),
        ("a.csv", "\n".join(TEXTS), "put a header"),
        ("a.csv", table(",", "prompt,text,label"), "Choose one with --column"),
        ("a.csv", table(",", "prompt,Prompt,label"), "comes twice"),
        ("a.csv", table(",", "prompt,target,label"), "line 2: The target must be a token position"),
        ("a.csv", "prompt,label\nred, fox blue red,1\n", "line 2: This row has 3 cells"),
        ("a.csv", "prompt,label\nred fox blue\nred fox red,1\n", "line 2: This row has 1 cells"),
        ("a.csv", 'prompt,label\n"red fox blue,1\nred fox red,1\n', "line 2: This row cannot"),
        ("a.csv", "prompt,label\n,1\n", "line 2: This input is empty"),
        ("a.csv", "prompt,label\n", "no inputs"),
        ("a.txt", table("\t"), "table's header"),
        ("a.json", '[{"text": "red fox red"},\n?]', "line 2: This is not valid JSON"),
        ("a.json", json.dumps({"prompt": {"0": TEXTS[0]}}), "a record of its own"),
        ("a.json", json.dumps({"data": [{"text": TEXTS[0]}]}), "among data"),
        ("a.json", "[]", "no inputs"),
        ("a.jsonl", lines({"messages": [{"from": "human", "value": "red"}]}), '"role"'),
        ("a.jsonl", lines({"messages": [{"role": "user", "content": [{"image": 1}]}]}), "Images"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(name, content, cause, heads):
    assert heads(name, content).refused(cause)


def test_every_command_takes_the_column(cli, folder, tmp_path):
    (path := tmp_path / "a.csv").write_text(table(",", "question,answer,label"), encoding="utf-8")
    chosen = ("--inputs", path, "--column", "question", "--layer", 0, "--head", 0, "--json")
    gap = cli("discrepancy", "head", folder, *chosen, "--pattern", "previous-token").json
    assert [row["n"] for row in gap["rows"]] == [4, 8]
    assert cli("discrepancy", "index", "--config", folder, "--lengths", 9, *chosen).status == 0
    assert cli("heads", folder, "--column", "question").refused("--inputs")


def test_python_takes_strings_and_a_name_with_a_tilde(folder, scores_of, tmp_path, monkeypatch):
    assert scores_of(TEXTS) == scores_of(IDS)
    assert [list(item.ids) for item in study_inputs(load_model(folder), TEXTS).inputs] == IDS
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.txt").write_text(TEXTS[0])
    assert list(read_inputs("~draft.txt", folder)[0].ids) == IDS[0]

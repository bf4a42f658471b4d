import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from ropeproof.theory import InputError
from ropeproof.verify.heads import Input, read_inputs
from ropeproof.verify.inputs import files as input_files
from ropeproof.verify.inputs.files import read_passages

WORDS = ["<s>", "</s>", "a", "b", "café", "{x}"]
RECORDS = '{"text": "a b café", "query": 3, "target": 1}\n{"input_ids": [4, 3, 2, 2]}\n'
EXPECTED = [Input((0, 2, 3, 4), 3, 1), Input((4, 3, 2, 2))]


def make_tokenizer(template="<s> $A"):
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


@pytest.fixture
def read(tmp_path, tiny_config):
    def run(content, name="inputs.jsonl", template="<s> $A", column=None):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_inputs(path, tiny_config("gptj"), make_tokenizer(template), column=column)

    return run


@pytest.mark.parametrize("name", ["inputs.jsonl", "inputs.txt"])
@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        RECORDS.strip(),
        "\ufeff" + RECORDS,
        RECORDS.replace("\n", "\r\n"),
        RECORDS.replace("\n", "\r"),
        "\n \n" + RECORDS.replace("\n", "\n\t\n"),
        RECORDS.replace("query", "Query").replace("text", "TEXT"),
        RECORDS.replace("é", "\\u00e9"),
        RECORDS.replace("}", ', "note": {"by": "Zoë\u2028"}}'),
        RECORDS.replace("2]}", '2], "text": null, "query": null}').replace(": 3,", ": 3.0,"),
        RECORDS.replace('3, "target": 1', '-1, "target": -3'),
    ],
)
def test_json_lines_as_people_save_them(content, name, read):
    assert read(content, name) == EXPECTED


def test_plain_text_has_one_input_a_line(read):
    assert read("\ufeff{x} a b \r\n\r\ncafé a\r\n", "inputs.txt") == [
        Input((0, 5, 2, 3)),
        Input((0, 4, 2)),
    ]


@pytest.mark.parametrize(
    ("template", "text", "ids"),
    [
        ("<s> $A", "<s> a b", (0, 2, 3)),
        ("$A", "<s> a b", (0, 2, 3)),
        ("$A", "a a b", (2, 2, 3)),
        ("<s> $A </s>", "a b", (0, 2, 3)),
        ("<s> $A </s>", "a b </s>", (0, 2, 3, 1)),
    ],
)
def test_bos_never_comes_twice_and_no_end_is_added(template, text, ids, read):
    assert read(text, "inputs.txt", template) == [Input(ids)]


def test_padding_is_left_out_and_positions_keep_their_tokens(read):
    line = '{"input_ids": [1, 1, 2, 3, 4], "attention_mask": [0, 0, 1, 1, 1], "target": 3}'
    assert read(line) == [Input((2, 3, 4), None, 1)]


def test_text_may_stand_beside_its_own_ids(read):
    assert read('{"text": "a b a", "input_ids": [2, 3, 2]}') == [Input((2, 3, 2))]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a b', "not one JSON object"),
        ("a b a", "not one JSON object"),
        ("[1, 2, 3]", "not one JSON object"),
        ("[" * 100_000, "not one JSON object"),
        ("a " * 600_000, "Split it"),
        ('{"question": "a b a"}', "among question. Name the field with `column="),
        ('{"text": "a b a", "Text": "b a b"}', "'text' comes twice"),
        ('{"text": "a b a", "prompt": "b a b"}', "different inputs. Choose one with `column="),
        ('{"prompt": "a b a", "input_ids": [2, 2, 2]}', "different inputs"),
        ('{"input_ids": [1, 2, 3], "attention_mask": "110"}', "must be a list"),
        ('{"input_ids": [1, 2, 3], "attention_mask": 1}', "must be a list"),
        ('{"text": "a b", "text": "b a"}', "comes twice"),
        ('{"text": "a b a", "input_ids": [2, 2, 2]}', "different inputs"),
        ('{"text": 5}', "must be a string"),
        ('{"text": "a \\ud800"}', "whole characters"),
        ('{"text": "a zebra"}', "cannot spell"),
        ('{"text": "a"}', "no two earlier"),
        ('{"input_ids": [], "query": 2}', "is empty"),
        ('{"input_ids": "1 2 3"}', "list of integers"),
        ('{"input_ids": [1, true, 2.5]}', "list of integers"),
        ('{"input_ids": [1, 2, 50]}', "id 50 is out of range"),
        ('{"input_ids": [1, 2, -100]}', "id -100 is out of range"),
        (f'{{"input_ids": {[1] * 65}}}', "Shorten it to 64"),
        ('{"input_ids": [1, 2, 3], "query": 3}', "from 0 to 2"),
        ('{"input_ids": [1, 2, 3], "target": "b"}', "token position"),
        ('{"input_ids": [1, 2, 3], "query": 1}', "no two earlier"),
        ('{"input_ids": [1, 2, 3, 4], "query": 2, "target": 3}', "the query's position"),
        ('{"input_ids": [1, 2, 3], "attention_mask": [1, 1]}', "for each token"),
        ('{"input_ids": [1, 2, 3, 4], "attention_mask": [1, 1, 1, 0], "query": 3}', "padding"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_refused_by_its_number(line, cause, read):
    with pytest.raises(InputError, match=f"line 4: .*{cause}"):
        read(f"{RECORDS}\n{line}\n")


@pytest.mark.parametrize(
    "mask", ["[1 1 1 0 0]", "[1. 1. 1. 0. 0.]", "[ True  True\n True 0 False]"]
)
def test_arrays_as_numpy_prints_them(mask, read):
    table = f'input_ids,attention_mask\n[ 2 13  4  1  1],"{mask}"\n'
    assert read(table, "a.csv") == [Input((2, 13, 4))]


@pytest.mark.parametrize(
    "header", ["id,sentence,modality", ",sentence,modality", "sentence,modality"]
)
def test_a_row_is_never_taken_for_the_header(header, read):
    with pytest.raises(InputError, match=r"has no column text.*`column="):
        read(f"{header}\n1,a b a,text\n2,b a b,a a a\n", "a.csv")


@pytest.mark.parametrize("ids", ["[2 3 2]", '"[2, 3, 2]"'])
def test_a_list_in_a_column_of_another_name_could_be_text(ids, read):
    with pytest.raises(InputError, match="line 2: The tokens could be ids or text"):
        read(f"tokens\n{ids}\n", "a.csv", column="tokens")


@pytest.mark.parametrize("targets", [[1, 1], [0, 1, 0]])
def test_targets_are_positions_whatever_they_count(targets, read):
    content = "".join(f'{{"text": "a b a b", "target": {target}}}\n' for target in targets)
    assert [item.target for item in read(content)] == targets


@pytest.fixture
def filler(tmp_path):
    def run(content, name, column=None):
        (tmp_path / name).write_text(content)
        return read_passages(tmp_path / name, column)

    return run


@pytest.mark.parametrize(
    ("name", "content", "passage"),
    [
        *(("a.txt", text, text) for text in ('{"a": 1} is', '{"text": "A"}\nB', '{"level": 3}')),
        ("a.csv", 'text\n"[{""role"": 1}]"', '[{"role": 1}]'),
        ("a.json", '[{"role": "nurse", "content": "B", "text": "A"}]', "A"),
        ("a.tsv", 'id\ttext\n1\t"A\n\tB\nC"\n', "A\n\tB\nC"),
        ("a.csv", ",id,prompt\n0,7,A\n", "A"),
    ],
)
def test_text_stays_text(name, content, passage, filler):
    assert filler(content, name) == [passage]


@pytest.mark.parametrize(
    "content",
    ['id\ttext\n1\t"A\n2\tB\n\n3\tC"\n', 'text\n"A\nB\nC"', 'text\tid\n"A\t1\nB\t2\nC"\t3'],
)
def test_quotation_marks_never_join_the_rows_of_a_tsv(content, filler):
    with pytest.raises(InputError, match="line 2: Quotation marks join 3 lines"):
        filler(content, "a.tsv")


@pytest.mark.parametrize(
    ("column", "other", "cause"),
    [
        ("prompt", "answer", "answers are not scored"),
        ("prompt", "completion", "answers are not scored"),
        ("text", "answer", "answers are not scored"),
        ("text", "input_ids", "Choose one"),
    ],
)
def test_filler_is_not_picked_from_a_record_unasked(column, other, cause, filler):
    content = f'{{"{column}": "A", "{other}": [1]}}'
    with pytest.raises(InputError, match=f"(?s)line 1: .*{cause}.*`column="):
        filler(content, "a.jsonl")
    assert filler(content, "a.jsonl", column) == ["A"]


def test_json_among_plain_text_is_ambiguous(read):
    with pytest.raises(InputError, match="line 2: This looks like JSON"):
        read("a b a\n" + RECORDS, "inputs.txt")
    with pytest.raises(InputError, match="line 1: This looks like JSON"):
        read(RECORDS[:-5], "inputs.txt")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\ufeff\r\n \n", "is empty"),
        (RECORDS.encode("latin-1"), "not UTF-8"),
        (RECORDS.encode("utf-16"), "not UTF-8"),
        ("a b a".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_missing_or_huge_file_is_refused(read, tmp_path, tiny_config, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_inputs(tmp_path / "absent", tiny_config("llama"))
    monkeypatch.setattr(input_files, "MAX_CHARACTERS", 20)
    with pytest.raises(InputError, match="over 20 characters"):
        read(RECORDS)


def test_the_models_own_tokenizer_is_needed_for_text_alone(tmp_path, tiny_config):
    folder, path = tmp_path / "model", tmp_path / "inputs.jsonl"
    tiny_config("gptj").save_pretrained(folder)
    path.write_text('{"input_ids": [1, 2, 3]}')
    assert read_inputs(path, folder) == [Input((1, 2, 3))]
    path.write_text(RECORDS, encoding="utf-8")
    with pytest.raises(InputError, match="no tokenizer"):
        read_inputs(path, folder)
    make_tokenizer().save_pretrained(folder)
    assert read_inputs(path, folder) == EXPECTED

from itertools import pairwise

import numpy as np
import pytest
import torch

from ropeproof.theory import LetterTask
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.certificate_checker.first_layer import prove_first_layer
from ropeproof.verify.certificate_checker.logits import FirstLayerLogits
from ropeproof.verify.certificate_checker.weights import read_weights

TASKS = [
    NumberTask(letters=2, integers=5, targets=2, pointers=2, hops=3),
    NumberTask(letters=2, integers=4, targets=2, pointers=1, hops=1),
    LetterTask(letters=3, integers=1, targets=2, pointers=1, hops=2),
]


def attention_of(model, ids):
    model.set_attn_implementation("eager")
    with torch.no_grad():
        return model(torch.tensor(ids), output_attentions=True).attentions[0].double().numpy()


def test_the_table_holds_the_stock_logits_at_any_position(tiny_gptj):
    task = TASKS[0]
    model = tiny_gptj(task, n_embd=18, n_head=2, rotary_dim=6, n_positions=300)
    ids = np.random.default_rng(0).integers(1, len(task.vocabulary), 300)
    table = FirstLayerLogits.of(read_weights(model), np.arange(len(task.vocabulary)), 300)
    attention = attention_of(model, ids[None])[0]
    for position in (1, 40, 299):
        logits = table.logits(ids[position], 300)[:, ids[position::-1], np.arange(position + 1)]
        seen = np.log(attention[:, position, position::-1])
        leads = (logits - logits[:, :1]).widened(1e-6)  # the softmax's own rounding
        assert leads.contains(seen - seen[:, :1]).all()
        assert logits.radius.max() < 1e-3


@pytest.mark.parametrize("task", TASKS)
def test_every_statement_holds_on_every_path(tiny_gptj, every_instance, task):
    model, longest = tiny_gptj(task, n_head=2, rotary_dim=4, initializer_range=0.3), task.length + 1
    rows = prove_first_layer(read_weights(model), task, np.arange(len(task.vocabulary)), longest)
    by_query = {(row.head, query): row for row in rows for query in row.queries}
    for length in (task.length, longest):
        ids = every_instance(task, length)[0]
        for tokens, heads in zip(ids.tolist(), attention_of(model, ids), strict=True):
            path, names = task.path(tokens), task.decode(tokens)
            for head, (stop, match) in [(h, hop) for h in (0, 1) for hop in pairwise(path)]:
                row, weights = by_query[head, names[stop]], heads[head, stop]
                top = weights.argmax()
                assert top == match or length > (row.match_leads_to or 0)
                if length == row.length:
                    assert row.least <= weights[match] <= row.most
                    assert stop - top in row.top_distances and names[top] in row.top_tokens
    assert any(row.most < 0.9 for row in rows)


def test_the_lead_ends_exactly_where_another_token_first_wins(tiny_solver, every_instance):
    ended = set()
    for noise in (0, 0.1, 0.2):
        model = tiny_solver("number", 3, noise)
        task, longest = model.task, model.model.config.n_positions
        beaten = {}
        for length in range(longest, task.length - 1, -1):
            ids = every_instance(task, length)[0]
            distances = length - 1 - attention_of(model.model, ids)[:, :, -1].argmax(-1)
            for row, head in zip(*np.nonzero(distances != ids[:, -1:]), strict=True):
                beaten[head, str(ids[row, -1])] = length
        for row in prove_first_layer(read_weights(model.model), task, model.token_ids, longest):
            last = beaten.get((row.head, *row.queries), longest + 1) - 1
            assert (row.match_leads_to or 0) <= last
            ended.add(row.match_leads_to == last)
    assert True in ended

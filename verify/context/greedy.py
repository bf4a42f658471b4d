"""Greedy decoding in few passes.

An ending holds a draft of the reply, which is at first the wanted answer. Up to the first token at
which the model departs from the draft, one pass gives what greedy decoding would. That is nearly
always enough to tell right from wrong. If not, the model's own tokens are the next draft.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.sheets import Answers, Ending

Read = Callable[[Sequence[Ending]], list[Answers]]
"""Gives the prediction after each scored token, with the ending's own tokens before it."""


def decoded(read: Read, endings: Sequence[Ending]) -> list[Answers]:
    """An ending that wants a reply gets one answer, with the wanted tokens' log-probability."""
    found = read(endings)
    drafts = {i: ending for i, ending in enumerate(endings) if ending.wanted}
    latest, sure = [found[i] for i in drafts], dict.fromkeys(drafts, 0)
    while drafts:
        for (i, draft), answers in zip([*drafts.items()], latest, strict=True):
            assert draft.wanted
            ids = _redrafted(draft, answers.written, sure[i])
            departures = np.flatnonzero(ids != draft.ids) - draft.scored[0]
            sure[i] = min(departures, default=len(draft.scored))
            reply = ids[draft.scored[: sure[i]] + 1]
            right = draft.wanted.verdict(reply, has_room=sure[i] < len(draft.scored))
            drafts[i] = replace(draft, ids=ids, sources=ids[:0], followed=())
            if right is not None:
                chance = found[i].log_probability[: len(draft.wanted.ids)].sum(keepdims=True)
                found[i] = Answers(np.array([right]), chance, reply, found[i].heads)
                del drafts[i]
        latest = read([*drafts.values()]) if drafts else []
    return found


def _redrafted(draft: Ending, written: Ids, sure: int) -> Ids:
    ids = draft.ids.copy()
    ids[draft.scored[sure:] + 1] = written[sure:]
    return ids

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

AHEAD = 3
"""The tokens of a later draft, past those that are sure."""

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
            drafted, room = draft.ids[draft.scored + 1], len(endings[i].scored)
            top = np.append(drafted[: sure[i]], answers.written[sure[i] :])
            sure[i] = int(min(np.flatnonzero(top != drafted) + 1, default=len(top)))
            right = draft.wanted.verdict(top[: sure[i]], has_room=sure[i] < room)
            if right is None:
                drafts[i] = _with_draft(draft, np.resize(top, min(sure[i] + AHEAD, room)))
            else:
                chance = found[i].log_probability[: len(draft.wanted.ids)].sum(keepdims=True)
                found[i] = Answers(np.array([right]), chance, top[: sure[i]], found[i].heads)
                del drafts[i]
        latest = read([*drafts.values()]) if drafts else []
    return found


def _with_draft(ending: Ending, draft: Ids) -> Ending:
    last = ending.scored[0]
    ids, scored = np.append(ending.ids[: last + 1], draft), last + np.arange(len(draft))
    return replace(ending, ids=ids, scored=scored, sources=draft[:0], followed=())

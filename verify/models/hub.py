"""Whether the hub answers. If it does not, its client waits and retries for minutes a file."""

import time

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from ropeproof.verify.support.places import hub_address

PATIENCE, RESPITE = 5, 60
"""In seconds: how long an answer may take, and how long a silent hub is then left alone."""

_silent_until: dict[str, float] = {}


def hub_answers(name: str, revision: str | None) -> bool:
    """A refusal is an answer too. A server's error is none."""
    url = hf_hub_url(name, constants.CONFIG_NAME, revision=revision)
    if constants.HF_HUB_OFFLINE or _is_silent():
        return False
    try:
        get_hf_file_metadata(url, timeout=PATIENCE)
    except Exception as error:  # the client's HTTP library differs from version to version
        if not (isinstance(error, HfHubHTTPError) and error.response.is_client_error):
            _silent_until[constants.ENDPOINT] = time.monotonic() + RESPITE
            return False
    return True


def may_be_missed(model: str, file: str) -> bool:
    """Whether the hub went silent, and the cache does not know if MODEL has this file."""
    name, revision = hub_address(model)
    return _is_silent() and try_to_load_from_cache(name, file, revision=revision) is None


def _is_silent() -> bool:
    return time.monotonic() < _silent_until.get(constants.ENDPOINT, 0)

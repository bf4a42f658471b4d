import pytest

ORIGINAL = "original_max_position_embeddings"
FACTORS = [1.0, 1.7, 3.1, 4.5]
SETTINGS = {
    "unchanged": {},
    "base": {"rope_theta": 3000.0},
    "linear": {"rope_type": "linear", "factor": 4},
    "yarn": {"rope_type": "yarn", "factor": 5.0, ORIGINAL: 64},
    "llama3": {"rope_type": "llama3", "factor": 4.0, ORIGINAL: 64}
    | {"low_freq_factor": 1.0, "high_freq_factor": 4.0},
    "per-plane": {"rope_type": "longrope", "factor": 4.0, "attention_factor": 1.3, ORIGINAL: 64}
    | {"short_factor": FACTORS, "long_factor": FACTORS},
}


@pytest.fixture(scope="session")
def under():
    """A copy of a configuration with four planes and 64 positions, under a setting by its name."""

    def make(config, name, **changes):
        text = (copy := type(config).from_dict(config.to_dict())).get_text_config()
        text.rope_parameters.get("full_attention", text.rope_parameters).update(
            SETTINGS[name] | changes
        )
        return copy

    return make

"""What differs between Gymnasium 0.29 and 1.x."""

from typing import Any

import gymnasium as gym

NEXT_STEP, SAME_STEP = "NextStep", "SameStep"

# Version 0.29's make_vec drops a native vector env's kwargs, so only 1.x gets one.
# Version 0.29 has no __version__ yet when it runs our registration hook.
HAS_NATIVE_VECTOR = not getattr(gym, "__version__", "0.").startswith("0.")
FINAL_OBSERVATION = "final_obs" if HAS_NATIVE_VECTOR else "final_observation"


def autoreset_mode(envs: Any) -> str:
    if not HAS_NATIVE_VECTOR:
        return SAME_STEP
    # Sync and Async envs share their metadata dict with the env class, so the attribute is the safer source.
    mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode", NEXT_STEP)
    return str(getattr(mode, "value", mode))


def vector_layers(envs: Any) -> list[Any]:
    """The wrappers from the outside in, then the env itself. Version 0.29's do not unwrap reliably."""
    return [envs, *vector_layers(envs.env)] if isinstance(envs, (vector_wrapper_class(), gym.Wrapper)) else [envs]


def is_vector(env: Any) -> bool:
    """On version 0.29, some wrappers of single envs also go around vector envs."""
    return isinstance(vector_layers(env)[-1], gym.vector.VectorEnv)


def vector_wrapper_class() -> Any:
    return getattr(gym.vector, "VectorWrapper" if HAS_NATIVE_VECTOR else "VectorEnvWrapper")

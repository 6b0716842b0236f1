"""The env ids. Kept light, because Gymnasium 0.29 runs this in the middle of its own import."""

ENVS = {
    "DemoGrid-v0": "worlds.grid:DemoGridEnv",
    "DemoGrid-DeepSea-v0": "worlds.deep_sea:DeepSeaEnv",
    "DemoGrid-KeyDoor-v0": "worlds.key_door:KeyDoorEnv",
    "DemoGrid-Baseball-v0": "tasks.baseball:Baseball",
    "DemoGrid-Drawbridge-v0": "tasks.drawbridge:Drawbridge",
    "DemoGrid-NavigateCubes-v0": "tasks.navigate_cubes:NavigateCubes",
    "DemoGrid-PushBlocks-v0": "tasks.push_blocks:PushBlocks",
    "DemoGrid-RememberSensor-v0": "tasks.remember_sensor:RememberSensor",
    "DemoGrid-ThrowAcross-v0": "tasks.throw_across:ThrowAcross",
    "DemoGrid-WallSensor-v0": "tasks.wall_sensor:WallSensor",
    "DemoGrid-WallSensorStack-v0": "tasks.wall_sensor_stack:WallSensorStack",
    "DemoGrid-Gauntlet-v0": "tasks.gauntlet:Gauntlet",
}
TASK_IDS = tuple(env_id for env_id, entry in ENVS.items() if entry.startswith("tasks."))
HARD_EIGHT = TASK_IDS[:8]  # A new task goes at the end, and does not change what "hard-eight" means.
BANDIT_ID = "DemoGrid-TransformBandit-v0"  # It has no grid to walk, so it is not on the engine.


def register_env(env_id: str, entry_point: str, *, native_vector: bool = True) -> None:
    """Register a `GridEnv` subclass, given as "module:Class", with its native vector env."""
    from gymnasium.envs.registration import register, registry

    from gym_demogrid.compat import HAS_NATIVE_VECTOR

    if env_id in registry and registry[env_id].entry_point == entry_point:
        return
    register(
        env_id,
        entry_point,
        vector_entry_point=f"gym_demogrid.vector:{env_id}" if HAS_NATIVE_VECTOR and native_vector else None,
        # The engine enforces call order and the time limit itself, far faster than wrappers would.
        order_enforce=False,
        disable_env_checker=True,
    )


def register_envs() -> None:
    for env_id, entry in ENVS.items():
        register_env(env_id, f"gym_demogrid.{entry}")
    register_env(BANDIT_ID, "gym_demogrid.worlds.transform_bandit:TransformBanditEnv", native_vector=False)

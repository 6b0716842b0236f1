"""An ordinary SB3 script. The three marked lines mix a local Minari dataset into its replay.

python minari_to_sb3.py DATASET_ID
"""

import sys

from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy

from gym_demogrid.wrappers.sb3 import DemoReplayBuffer  # 1

model = DQN(
    "MlpPolicy",
    "CartPole-v1",
    learning_rate=1e-3,
    learning_starts=500,
    target_update_interval=250,
    seed=0,
    replay_buffer_class=DemoReplayBuffer,  # 2
    replay_buffer_kwargs={"demos": f"minari:{sys.argv[1]}"},  # 3
)
model.learn(5000)
model.save("dqn")
print("Mean return:", evaluate_policy(DQN.load("dqn"), model.get_env())[0])

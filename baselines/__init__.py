"""Learners behind one small interface. Only those that need torch import it."""

from gym_demogrid.baselines.agent import Agent, Setup, TrainingEnv
from gym_demogrid.baselines.cloning import clone
from gym_demogrid.baselines.export import export_policy
from gym_demogrid.baselines.registry import AGENTS, find_agent
from gym_demogrid.baselines.saving import load_policy, policy_env, save_policy

__all__ = [
    "AGENTS",
    "Agent",
    "Setup",
    "TrainingEnv",
    "clone",
    "export_policy",
    "find_agent",
    "load_policy",
    "policy_env",
    "save_policy",
]

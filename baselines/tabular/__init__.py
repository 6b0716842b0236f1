"""Agents that keep a table. They need no torch."""

from gym_demogrid.baselines.tabular.agents import Frozen, QDemoInit, QGuided, QLearning

__all__ = ["Frozen", "QDemoInit", "QGuided", "QLearning"]

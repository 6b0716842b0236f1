"""A policy as an ONNX model."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gym_demogrid.baselines.agent import Agent
from gym_demogrid.baselines.export.graphs import Graph, NetworkGraph, Sb3Graph, TD3Graph
from gym_demogrid.baselines.export.scaling import Scaling
from gym_demogrid.baselines.nets.recurrent import RecurrentAgent
from gym_demogrid.baselines.off_the_shelf.forms import Sb3Policy
from gym_demogrid.baselines.td3.agent import DemoTD3
from gym_demogrid.errors import DemoGridError, require


def _graph_of(agent: Agent, scaling: Scaling) -> Graph:
    if isinstance(agent, Sb3Policy):
        return Sb3Graph(agent, scaling.included)
    if isinstance(agent, DemoTD3):
        return TD3Graph(agent, scaling.included)
    if not isinstance(agent, RecurrentAgent):
        raise DemoGridError("only the built-in networks and SB3's can be exported, and this policy is neither")
    return NetworkGraph(agent, scaling.included)


@contextmanager
def _for_tracing() -> Iterator[None]:
    """The exporter talks of its own workings, and cannot follow a distribution's checks of its values."""
    checked = torch.distributions.Distribution._validate_args
    torch.distributions.Distribution.set_default_validate_args(False)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(logging.NOTSET)
        torch.distributions.Distribution.set_default_validate_args(checked)


def exported(agent: Agent, scaling: Scaling) -> tuple[bytes, list[str]]:
    require("onnxscript", "onnx")
    graph = _graph_of(agent, scaling).eval()
    examples = tuple(graph.examples.values())
    with _for_tracing():
        outputs = graph(*examples)
        program = torch.onnx.export(
            graph,
            examples,
            input_names=list(graph.examples),
            output_names=list(outputs),
            dynamic_shapes=(tuple({0: "batch"} for _ in examples),),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["demogrid"] = scaling.description()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold paths on this disk.

    def listed(tensors: dict[str, torch.Tensor]) -> str:
        shapes = {name: ", ".join(["batch", *map(str, each.shape[1:])]) for name, each in tensors.items()}
        return "; ".join(f"{name} {str(each.dtype)[6:]}[{shapes[name]}]" for name, each in tensors.items())

    lines = [f"Inputs: {listed(graph.examples)}", f"Outputs: {listed(outputs)}"]
    if "next_state" in outputs:
        lines.append("Give zeros as the state at an episode's start, and then the last next_state.")
    if any(name.startswith("sampled_action") for name in outputs):
        lines.append("It was evaluated on sampled_action. action is the likeliest one.")
    if any(part.is_text for part in graph.inputs.parts.values()):
        lines.append("Give text as a bag of words, by the rule in docs/policies.md.")
    return program.model_proto.SerializeToString(), lines

"""Learns a task from a review's decisions, chooses what to ask next, and measures the task."""

from auricle_workbench.learn.estimate import Estimate
from auricle_workbench.learn.learner import Learner

__all__ = ["Estimate", "Learner"]

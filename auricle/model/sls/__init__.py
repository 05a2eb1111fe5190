"""The SLS network and its attention. Importing this registers the network with timm."""

from auricle.model.sls.network import SlsNet

__all__ = ["SlsNet"]

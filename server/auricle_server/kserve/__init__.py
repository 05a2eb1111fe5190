"""KServe V2, the Open Inference Protocol, with Triton's binary tensors."""

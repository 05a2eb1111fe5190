"""A task as one ONNX model, from samples to a label.

Serving cuts windows, makes spectrograms and scores in numpy, which cannot be exported. So those
steps are stated again here in tensor operations, and tests hold the two to the same scores.
"""

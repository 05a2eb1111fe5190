"""Training a network by gradients. Only this part of the trainer loads torch."""

"""`tracekit demo`: a support agent, its traffic, and the night that its model was swapped."""

"""What the model is shown: the prompt, the tool list, the compacted history, and warnings about loops."""

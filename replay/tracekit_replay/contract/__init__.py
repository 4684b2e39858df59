"""Contract mode: the model's turns are played back from the golden too."""

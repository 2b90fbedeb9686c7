"""Find a rule's numbers from the training rows: hold-outs, threshold searches and estimates."""

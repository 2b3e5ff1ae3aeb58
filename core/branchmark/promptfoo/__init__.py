"""Converting a promptfoo config into a file of tests and an `eval.yaml`."""

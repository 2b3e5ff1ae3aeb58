"""The experiment tree, its canvas and its panel."""

"""Why a score is what it is: the charts, slices and rows of predictions, for a run and for Compare."""

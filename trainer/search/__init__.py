"""The two searches for hyperparameters: for accuracy, and for accuracy within a number of LUTs."""

"""One module per system. Its `train(task, temp_directory)` returns a function that forecasts."""

"""One function per use case: train, forecast, backtest, compare and update."""

"""Keras's GRU and LSTM, and the fast recurrence that runs their weights on a CPU."""

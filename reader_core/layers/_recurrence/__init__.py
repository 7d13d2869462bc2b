"""The fast CPU recurrence, which only `BiRNN` uses."""

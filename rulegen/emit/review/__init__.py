"""The parts that the outputs for people are made from."""

"""Turns a Sherpa session into a problem. The only part that knows its state and its expression trees."""

"""Exports, and the clients of exports."""

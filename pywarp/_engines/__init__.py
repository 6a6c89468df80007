"""Run a spec on arrays: choose the back end, and deliver the result."""

"""Side-by-side checks and timings. They are run by hand, never by the tests."""

"""Items as everything after `prepare` receives them, whatever files they came from."""

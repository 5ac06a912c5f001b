"""From a user's table or frame to a result for each row."""

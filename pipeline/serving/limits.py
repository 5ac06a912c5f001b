"""What the service refuses. docs/serving.md lists them."""

# Of one request.
BODY_BYTES = 16 * 2**20
BODY_SECONDS = 30
JSON_MARKS = 200_000  # strings, commas and brackets: a parsed value takes fifty times the memory of its text
ITEMS = 1000
IMAGES = 100
# An explanation scores an item again some tens of times.
EXPLAINED_ITEMS = 32
EXPLAINED_CHARACTERS = 100_000

# Of all requests together. Past these the service is overloaded.
CONNECTIONS = 1000
HELD_BYTES = 8 * BODY_BYTES
WAITING_ITEMS = 4 * ITEMS
WAITING_SECONDS = 10

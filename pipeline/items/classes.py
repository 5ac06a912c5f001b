"""The two classes that Veriview knows the meaning of."""

FAKE, REAL = "fake", "real"

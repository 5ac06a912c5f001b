"""Seven multi-view autoencoders on shared layers, fusion rules and one trainer."""

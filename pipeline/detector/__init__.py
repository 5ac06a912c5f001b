"""The model that users ship: choosing, calibrating, saving, predicting, explaining."""

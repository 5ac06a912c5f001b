"""One thin module for each stage of dvc.yaml."""

from pipeline.startup import start_and_stop_quickly

start_and_stop_quickly()

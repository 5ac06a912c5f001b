"""One thin module for each stage of dvc.yaml.

A stage that may have nothing to do imports the library only once it has, since importing is most of a short stage.
"""

from pipeline.startup import start_and_stop_quickly

start_and_stop_quickly()

import sys

sys.path.insert(0, "run")
import train

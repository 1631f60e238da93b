import textwrap
from pathlib import Path

HEADER = f"""\
import sys
import numpy as np
import torch
from torch import nn
sys.path.append({str(Path(__file__).parent / "library")!r})
import outside

"""


def program(body):
    return HEADER + textwrap.dedent(body).lstrip("\n")

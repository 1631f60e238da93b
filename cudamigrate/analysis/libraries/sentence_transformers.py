"""A sentence transformer places itself, and takes text."""

from __future__ import annotations

from cudamigrate.analysis.libraries.torch.frameworks import with_switch
from cudamigrate.analysis.python.behaviour import Behaviour
from cudamigrate.analysis.python.model import UNKNOWN, Call, Kind
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.handlers import gives
from cudamigrate.analysis.tensors.library import Functions, Library, names
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import ARRAY, TENSOR, may_be_tensor

ENCODER = Kind("sentence transformer")
_ENCODES = names("encode encode_query encode_document predict")
_OTHER_RESULTS = names("convert_to_tensor convert_to_numpy output_value")
_SCORES = "cos_sim pytorch_cos_sim dot_score euclidean_sim manhattan_sim pairwise_*"


class EncoderBehaviour(Behaviour[Engine, Kind]):
    def call_method(self, value: Kind, name: str, call: Call) -> None:
        if name in ("similarity", "similarity_pairwise"):
            _score(self.py, call, name)
        elif name in _ENCODES and call.literal(-1, "convert_to_tensor") is True:
            call.result.add(TENSOR)
            call.result.marks |= Mark.ON_DEVICE
        else:
            is_plain = name in _ENCODES and _OTHER_RESULTS.isdisjoint(call.keywords) and not call.double_stars
            call.result.add(ARRAY if is_plain else UNKNOWN)


def _score(engine: Engine, call: Call, name: str) -> None:
    """It gives a tensor beside its operands, or on the host if they are arrays."""
    operands = engine.arguments(call)
    call.result.add(TENSOR)

    def place() -> None:
        if any(map(may_be_tensor, operands)):
            call.result.marks |= Mark.DERIVED
            engine.meet(call.node, call.frame, operands, Bond.STRICT, call.result)
        else:
            call.result.marks |= Mark.BORN

    engine.when_settled(place)


_MODEL = with_switch(gives(ENCODER), "device", "cpu", opened="")

LIBRARY = Library(
    functions=[
        Functions("sentence_transformers*", "SentenceTransformer CrossEncoder", _MODEL),
        Functions("sentence_transformers.util*", _SCORES, _score),
    ],
    behaviours={ENCODER: EncoderBehaviour},
)

"""The modules of `torch.nn`, and what else builds or wraps one. A layer in no table has weights."""

from cudamigrate.analysis.api.tensors import names

CONTAINERS = names("Sequential ModuleList ModuleDict ParameterList ParameterDict Module")
RECURRENT = names("LSTM GRU RNN")
CELLS = names("LSTMCell GRUCell RNNCell")
ATTENTION = ("MultiheadAttention", "Transformer")
WITHOUT_WEIGHTS = names("""ReLU ReLU6 LeakyReLU RReLU ELU SELU CELU GELU SiLU Mish GLU Sigmoid LogSigmoid Tanh Softplus
    Softsign Softmax Softmin Softmax2d LogSoftmax Hardtanh Hardswish Hardsigmoid Hardshrink Softshrink Tanhshrink
    Threshold Identity Flatten Unflatten Fold Unfold PixelShuffle PixelUnshuffle ChannelShuffle CosineSimilarity
    PairwiseDistance LocalResponseNorm""")
WITHOUT_WEIGHTS_PARTS = ("Pool", "Unpool", "Dropout", "Pad", "Upsampl", "Loss")
HAS_WEIGHT = names("Linear Bilinear Embedding Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d")
"""They always have a `weight`, so that it can name their device."""
MODE_DEPENDENT_PARTS = ("Dropout", "BatchNorm", "InstanceNorm", "RReLU", "?", *ATTENTION)

UNKNOWN_LAYER = "?"
"""The kind of a module from another library, of which only this is known: it has weights."""
MODEL_MAKERS = (
    "torchvision.models.",
    "timm.create_model",
    "torch.hub.load",
    "torch_geometric.nn.",
    "segmentation_models_pytorch.",
    "torchcrf.",
    "gpytorch.kernels.",
    "gpytorch.likelihoods.",
    "gpytorch.means.",
    "gpytorch.mlls.",
    "snntorch.Leaky",
    "snntorch.Synaptic",
)
MODULE_BASES = ("torch.nn.", "torch.jit.ScriptModule", "torchvision.models.", "torch_geometric.nn.")
NO_MODULE_BASES = ("builtins.", "abc.", "typing.", "collections.", "enum.", "torch.autograd", "?")
"""A class with a `forward` and a base from any other library is taken for a module."""
MANAGED_BASES = ("pytorch_lightning.", "lightning.")
MANAGERS = names("pytorch_lightning lightning accelerate skorch ignite fastai deepspeed catalyst torch.distributed")
"""Libraries that place models and batches themselves."""
WRAPPERS = names("""torch.compile torch.jit.script torch.jit.trace torch.nn.utils.spectral_norm
    torch.nn.utils.weight_norm torch.nn.utils.parametrizations.spectral_norm
    torch.nn.utils.parametrizations.weight_norm""")
PARALLEL = names("DataParallel DistributedDataParallel")

RETURNS_SELF = names("to cuda cpu eval train float double half bfloat16 type apply requires_grad_ share_memory")
CASTS = names("float double half bfloat16 type")
WEIGHT_ITERATORS = names("parameters buffers named_parameters named_buffers")
CHILD_ITERATORS = names("children modules named_children named_modules")
ADOPTS = names("add_module register_module append extend insert update")
HOOKS = names("register_forward_hook register_forward_pre_hook register_backward_hook register_full_backward_hook")
METHODS = (
    RETURNS_SELF
    | HOOKS
    | WEIGHT_ITERATORS
    | CHILD_ITERATORS
    | names("""add_module register_module register_buffer register_parameter state_dict load_state_dict zero_grad
    save flatten_parameters""")
)
ONLY_ON_MODULES = METHODS - RETURNS_SELF - {"save"} | names("eval train forward")
NEEDED_FOR_A_MOVE = names("cuda cpu to children _apply")
"""An attribute of one of these names hides a method that moving the module calls."""
STATE_AT_CONSTRUCTION = names("Adagrad")
"""Optimizers that allocate their state when they are built."""


def has_weights(kind: str) -> bool:
    return not (kind in CONTAINERS or kind in WITHOUT_WEIGHTS or any(part in kind for part in WITHOUT_WEIGHTS_PARTS))

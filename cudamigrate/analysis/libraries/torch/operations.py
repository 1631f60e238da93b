"""PyTorch's tensor functions and methods. A name that is in no table computes a tensor from its tensor arguments."""

from collections.abc import Callable

from cudamigrate.analysis.tensors.library import names
from cudamigrate.probe import random_functions

FACTORIES = names("""zeros ones empty full eye arange range linspace logspace tensor as_tensor asarray scalar_tensor
    tril_indices triu_indices hann_window hamming_window bartlett_window blackman_window kaiser_window empty_strided
    empty_permuted sparse_coo_tensor sparse_csr_tensor sparse_csc_tensor sparse_bsr_tensor sparse_bsc_tensor
    sparse_compressed_tensor fftfreq rfftfreq generate_square_subsequent_mask""")
RANDOM_FACTORIES = random_functions.FACTORIES
IMAGE_FACTORIES = names("to_tensor pil_to_tensor read_image decode_image")
HOST_FACTORIES = IMAGE_FACTORIES | names("from_numpy from_dlpack frombuffer from_file get_rng_state")
"""These take no `device=`."""
CONVERTERS = names("tensor as_tensor asarray from_dlpack")
"""Given a tensor, these leave it where it is."""
INTEGER_FACTORIES = names("randint randperm tril_indices triu_indices LongTensor IntTensor ShortTensor ByteTensor")

LEGACY_TYPES = {
    "Tensor": "float",
    "FloatTensor": "float",
    "DoubleTensor": "double",
    "HalfTensor": "half",
    "BFloat16Tensor": "bfloat16",
    "LongTensor": "long",
    "IntTensor": "int",
    "ShortTensor": "short",
    "CharTensor": "char",
    "ByteTensor": "byte",
    "BoolTensor": "bool",
}
"""Each host tensor type, and the method that casts to its dtype."""
INTEGER_DTYPES = names("long int short int64 int32 int16 int8 uint8")
ELEMENTWISE = names("""add sub subtract mul multiply div divide true_divide floor_divide pow remainder fmod eq ne lt le
    gt ge maximum minimum max min atan2 xlogy isclose where lerp masked_fill bitwise_and bitwise_or bitwise_xor""")
"""One of their operands may be a host tensor without dimensions."""
SAME_SHAPE = ELEMENTWISE | names("""abs neg exp log log1p log2 log10 sqrt rsqrt square sin cos tan tanh sigmoid relu
    softplus reciprocal clamp clip clone detach float double half long int bool round floor ceil sign lgamma erf""")
REDUCTIONS = names("sum mean std var norm max min prod median argmax argmin all any trace")
"""Without further arguments they give a tensor without dimensions."""
PRODUCTS = names("mm matmul bmm mv dot einsum addmm addmv baddbmm tensordot inner linear")
TENSORS_ONLY = names("mm matmul bmm mv dot maximum minimum")
"""Their first two operands can only be tensors."""
FIRST_ONLY = names("""view view_as expand expand_as reshape reshape_as repeat tile resize resize_as narrow split chunk
    copy fill zero roll unsqueeze squeeze permute transpose flatten topk ctc_loss one_hot pad interpolate
    zeros_like ones_like empty_like full_like rand_like randn_like randint_like pack_padded_sequence tensor_split
    new new_zeros new_ones new_empty new_full new_tensor pad_packed_sequence unpad_sequence""")
"""The result lives with the first operand; the others may be anywhere."""
JOINS = names("cat concat concatenate stack hstack vstack dstack column_stack pad_sequence pack_sequence")
"""Their first argument is a list of tensors."""
PACKS = names("pack_padded_sequence pack_sequence PackedSequence")
FRESH = names("""zeros_like ones_like empty_like full_like rand_like randn_like randint_like new new_zeros new_ones
    new_empty new_full new_tensor detach argmax argmin argsort multinomial bernoulli one_hot nonzero""")
"""No gradient passes through them."""
VIEWS = names("view view_as reshape detach squeeze unsqueeze flatten t transpose permute narrow expand requires_grad")
STRIDED = names("t transpose permute expand expand_as narrow movedim swapaxes")
SEVERAL = names("""sort topk kthvalue mode chunk split tensor_split unbind meshgrid broadcast_tensors svd qr eig eigh
    slogdet lstsq lu lu_unpack lu_factor std_mean var_mean aminmax cummax cummin histogram histogramdd geqrf hsplit
    vsplit triangular_solve symeig cholesky_ex inv_ex gradient frexp unpack_dual unpad_sequence unpack_sequence
    solve_ex lu_factor_ex ldl_factor svd_lowrank pca_lowrank lobpcg unravel_index dsplit
    multi_head_attention_forward split_with_sizes unsafe_chunk unsafe_split unsafe_split_with_sizes split_copy
    split_with_sizes_copy unbind_copy unique_dim lstm gru lstm_cell rnn_tanh rnn_relu ldl_factor_ex native_batch_norm
    native_dropout native_group_norm native_layer_norm max_pool1d_with_indices max_pool2d_with_indices
    max_pool3d_with_indices""")
"""They return a tuple of tensors."""
SEVERAL_WITH_DIM = names("max min median nanmedian")
SEVERAL_WITH_FLAG = names("return_counts return_inverse return_indices as_tuple")
INTEGER_RESULTS = names("long int short byte char argmax argmin argsort one_hot nonzero multinomial bincount bucketize")
KEEPS_DTYPE = VIEWS | names("""add sub mul pow neg abs clone contiguous cat stack repeat flip roll triu tril sum cumsum
    clamp mm matmul gather index_select""")

DRAWS = random_functions.FOLLOWERS | random_functions.DROPOUTS
"""They draw wherever their tensor lives."""
FILLS = random_functions.FILLS
INITIALISERS = names("""normal uniform trunc_normal xavier_normal xavier_uniform kaiming_normal kaiming_uniform
    orthogonal sparse""")
CPU_ONLY = names("histogram histogramdd apply_ map_ map2_ to_mkldnn spdiags")
CPU_ONLY_OPTIONS: dict[str, tuple[int, str, Callable[[object], bool]]] = {
    "lstsq": (-1, "driver", lambda driver: driver != "gels"),
    "mm": (2, "reduce", lambda reduction: True),
    "interpolate": (3, "mode", lambda mode: mode == "lanczos"),
}
"""The position and name of an option, and which of its literals CUDA lacks. Anything but a literal counts as None."""
HOST_ARGUMENTS = {
    "pack_padded_sequence": (1, "lengths"),
    "tensor_split": (1, "tensor_indices_or_sections"),
    "set_rng_state": (0, "new_state"),
}
"""The position and name of the argument that must be on the host."""

NUMBER_RESULTS = names("""item dim ndimension numel nelement element_size stride data_ptr get_device is_contiguous
    is_floating_point is_complex is_tensor is_nonzero equal allclose assert_close initial_seed seed can_cast q_scale
    q_zero_point q_per_channel_axis dense_dim sparse_dim storage_offset cudnn_is_acceptable sym_float sym_int sym_max
    sym_min sym_not sym_sqrt sym_sum""")
COMPARES = names("equal allclose assert_close")
"""They give no tensor, but their operands must share a device."""
NO_RESULT = names("""register_hook retain_grad storage untyped_storage manual_seed save no_grad enable_grad
    inference_mode autocast finfo iinfo result_type promote_types dtype compile typename broadcast_shapes dim_order
    record_stream qscheme storage_type to_dlpack init_num_threads clear_autocast_cache assert_allclose dual_level
    enter_dual_level exit_dual_level register_post_accumulate_grad_hook sym_constrain_range
    sym_constrain_range_for_size""")
TENSOR_ATTRIBUTES = names("data grad T mT H mH real imag")
NUMBER_ATTRIBUTES = names("ndim requires_grad is_cuda is_leaf is_sparse")
ATTRIBUTES = TENSOR_ATTRIBUTES | NUMBER_ATTRIBUTES | names("device dtype shape")
ONLY_ON_TENSORS = names("""unsqueeze unsqueeze_ permute detach contiguous float long double half dim numel view_as
    expand_as masked_fill masked_fill_ requires_grad_ type_as new_zeros new_ones softmax log_softmax sigmoid clamp
    cuda cpu scatter_ zero_ fill_ mul_ add_ div_ sub_ clamp_ topk unbind index_select to_dense bmm mm matmul""")
"""Methods that arrays, lists and strings lack, so that whatever has one is taken for a tensor."""
NOT_COMPUTING = ("set_", "get_", "is_", "use_", "are_", "_", "save_")

PLAIN_DISTRIBUTIONS = names("Normal Laplace Exponential")
"""Made of plain numbers, they still take values from any device."""

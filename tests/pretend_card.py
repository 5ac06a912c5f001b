"""GPUs for a machine that has none.

The numbers are computed on the CPU, but each storage is marked with where it would be, and whatever CUDA refuses for
that reason is refused here, forward and backward. Speed, rounding and kernels that CUDA lacks are not imitated.
"""

import weakref
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

HOST = torch.device("cpu")
# The place of a tensor that torch makes for itself inside an operation: on CUDA it would be beside the others.
ANYWHERE = None
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_", "_unsafe_index", "_unsafe_index_put"}
RealGenerator = torch.Generator


@dataclass
class Cards:
    count: int = 1
    memory: int = 16 * 10**9
    bfloat16: bool = False
    has_kernels: bool = True
    current: int = 0
    used: int = 0
    operations: int = 0  # how many ran on a card

    def named(self, device):
        device = torch.device(device)
        if device.type != "cuda":
            return device
        index = self.current if device.index is None else device.index
        if index >= self.count:
            raise RuntimeError("CUDA error: invalid device ordinal")
        return torch.device("cuda", index)

    def put(self, tensor, place):
        storage = tensor.untyped_storage()
        if is_card(place) and not is_card(getattr(storage, "place", HOST)):
            if self.used + storage.nbytes() > self.memory:
                raise torch.OutOfMemoryError("CUDA out of memory. The pretend card is full.")
            self.used += storage.nbytes()
            weakref.finalize(storage, self.free, storage.nbytes())
        storage.place = place
        return tensor

    def free(self, size):
        self.used -= size


def is_card(place):
    return place is not ANYWHERE and place.type == "cuda"


def place_of(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "place", HOST)


def tensors_in(*values):
    with torch._C.DisableTorchFunction():
        found = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
        return [tensor for tensor in found if tensor.layout == torch.strided and not tensor.is_meta]


class Operations(TorchDispatchMode):
    """Sees every kernel, those of the backward pass too. Its inputs must be in one place, and so is its output."""

    def __init__(self, cards):
        super().__init__()
        self.cards = cards

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        with torch._C.DisableTorchFunction():
            name, inputs = operation.overloadpacket.__name__, tensors_in(arguments, options)
            if name == "set_":  # the storage that it takes already has a place
                return operation(*arguments, **options or {})
            before = {id(tensor.untyped_storage()) for tensor in inputs}
            if name == "copy_":
                inputs = inputs[:1]
            elif name in INDEXING and is_card(place_of(arguments[0])):
                inputs = tensors_in(arguments[0], arguments[2:])
            place = self.common_place(name, inputs)
            if is_card(place):
                self.cards.operations += 1
                if not self.cards.has_kernels:
                    raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
            result = operation(*arguments, **options or {})
            for tensor in tensors_in(result):
                if id(tensor.untyped_storage()) not in before or place_of(tensor) is ANYWHERE:
                    self.cards.put(tensor, place)
            return result

    @staticmethod
    def common_place(name, inputs):
        # A single number on the host goes along with a kernel, unless it is what the kernel writes to.
        written = inputs[0] if inputs and name.endswith("_") else None
        binding = [tensor for tensor in inputs if tensor.ndim or tensor is written or place_of(tensor) != HOST]
        places = {place_of(tensor) for tensor in binding} - {ANYWHERE}
        if len(places) > 1:
            found = " and ".join(sorted(map(str, places)))
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} found {found}")
        return places.pop() if places else HOST if inputs and not binding else ANYWHERE


class Transfer(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, cards, place):
        context.back = cards, place_of(tensor)
        with torch._C.DisableTorchFunction(), torch.utils._python_dispatch._disable_current_modes():
            return cards.put(tensor.clone(), place)

    @staticmethod
    def backward(context, gradient):
        return Transfer.apply(gradient, *context.back), None, None


class Calls(TorchFunctionMode):
    """Sees what Python asks for: where a tensor is, where to make one, and where to move it."""

    def __init__(self, cards):
        super().__init__()
        self.cards = cards

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        if isinstance(function, torch._ops.OpOverload):  # a kernel that another mode passes on, such as a counter
            return function(*arguments, **options)
        first = arguments[0] if arguments and tensors_in(arguments[:1]) else None
        here = place_of(first) if isinstance(first, torch.Tensor) else HOST
        if name == "__get__":
            answers = {"device": here, "is_cuda": True, "is_cpu": False} if is_card(here) else {}
            attribute = getattr(function.__self__, "__name__", "")
            return answers[attribute] if attribute in answers else function(*arguments)
        if name in ("numpy", "__array__") and is_card(here):
            raise TypeError(f"can't convert {here} device type tensor to numpy. Use Tensor.cpu() first.")
        if name == "pin_memory":
            return first
        if name in ("to", "cpu", "cuda") and isinstance(first, torch.Tensor):
            return self.moved(first, name, arguments[1:], options)
        asked = self.cards.named(options["device"]) if options.get("device") is not None else None
        if is_card(asked) and name != "_parse_to":
            options["device"] = HOST
        options.pop("pin_memory", None)
        inputs = tensors_in(arguments, options)
        place = asked or next((place for place in map(place_of, inputs) if is_card(place)), HOST)
        if (generator := options.get("generator")) and generator.device.type != place.type:
            raise RuntimeError(f"Expected a '{place.type}' device type for generator but found '{generator.device}'")
        result = function(*arguments, **options)
        if name == "__deepcopy__" and first is not None:
            return self.cards.put(result, here)
        if asked and tensors_in(result) and place_of(result) not in (ANYWHERE, asked):
            return Transfer.apply(result, self.cards, asked)
        for tensor in tensors_in(result):
            if place_of(tensor) is ANYWHERE:
                self.cards.put(tensor, place)
        return result

    def moved(self, tensor, name, arguments, options):
        copy = options.pop("copy", False)
        if name != "to":
            device, dtype, layout = (arguments or [name])[0], None, None
        elif arguments and isinstance(arguments[0], torch.Tensor):
            device, dtype, layout = place_of(arguments[0]), arguments[0].dtype, None
        else:
            device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **options)
        place = self.cards.named(device) if device is not None else place_of(tensor)
        tensor = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout or torch.preserve_format)
        if place is not ANYWHERE and place.type == "meta":
            return tensor.to("meta")
        return tensor if place == place_of(tensor) else Transfer.apply(tensor, self.cards, place)


class CardGenerator(RealGenerator):
    device = torch.device("cuda")


class AnyGenerator(type):
    def __call__(cls, device="cpu"):
        return CardGenerator() if torch.device(device).type == "cuda" else RealGenerator()

    def __instancecheck__(cls, value):
        return isinstance(value, RealGenerator)


@contextmanager
def pretend_card(**facts):
    """Inside it, torch finds the cards that `facts` describe. See `Cards`."""
    cards = Cards(**facts)
    calls, start_autocast, run_backward = Calls(cards), torch.autocast.__init__, torch.autograd._engine_run_backward

    def autocast(self, device_type, *arguments, **options):
        start_autocast(self, "cpu", *arguments, **options)

    def backward(*arguments, **options):
        with calls:  # or hooks and hand-written gradients would go unseen
            return run_backward(*arguments, **options)

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: cards.count,
        "current_device": lambda: cards.current,
        "set_device": lambda card: setattr(
            cards, "current", card if isinstance(card, int) else cards.named(card).index
        ),
        "get_device_name": lambda card=None: "Pretend Card",
        "get_device_properties": lambda card: SimpleNamespace(uuid=f"pretend-{card}", total_memory=cards.memory),
        "is_bf16_supported": lambda including_emulation=True: cards.bfloat16,
        "mem_get_info": lambda card=None: (cards.memory - cards.used, cards.memory),
        "max_memory_allocated": lambda card=None: cards.used,
        "is_current_stream_capturing": lambda: False,
        "get_rng_state": lambda card=None: torch.get_rng_state(),
        "set_rng_state": lambda state, card=None: None,
        **dict.fromkeys(["empty_cache", "synchronize", "reset_peak_memory_stats"], lambda card=None: None),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **answers))
        stream = SimpleNamespace(is_capturing=lambda: False)
        stack.enter_context(mock.patch.object(torch.accelerator, "current_stream", lambda card=None: stream))
        stack.enter_context(mock.patch.object(torch, "Generator", AnyGenerator("Generator", (), {})))
        stack.enter_context(mock.patch.object(torch.autocast, "__init__", autocast))
        stack.enter_context(mock.patch.object(torch.autograd, "_engine_run_backward", backward))
        stack.enter_context(Operations(cards))
        stack.enter_context(calls)
        yield cards

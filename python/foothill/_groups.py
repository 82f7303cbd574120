"""Communicators, and the strings that stand for them in the operators' schemas."""

from __future__ import annotations

import time
import weakref
from typing import Any

from foothill import _native

_PREFIX = "foothill_"  # of the library's names
_INVITATION_ROOM = 256  # bytes; those after the invitation are ignored
_joined: weakref.WeakKeyDictionary[Any, dict[int | None, Group]] = weakref.WeakKeyDictionary()


class Group:
    """This process's place among the ranks of an expert operator, for programs that do not use torch.distributed."""

    @staticmethod
    def invite() -> bytes:
        """Opens a meeting point for one group, in this process. The bytes hold its secret; send them to every rank."""
        return _native.invite()

    def __init__(self, invitation: bytes, rank: int, size: int, *, gpu: int | None = None) -> None:
        """Waits for all `size` ranks, each in its own process. For CUDA tensors, `gpu` is their device's index."""
        self.rank, self.size = rank, size
        self._name = _native.join(invitation, rank, size, gpu)
        self._leave = weakref.finalize(self, _native.leave, self._name)

    def close(self) -> None:
        """Peers that wait for this rank then fail. It happens anyway when the group is collected."""
        self._leave()


def name_and_size(group: Any) -> tuple[str, int]:
    if isinstance(group, Group):
        return group._name, group.size
    if not hasattr(group, "group_name"):
        raise TypeError(f"a group is a {type(group).__name__}, expected a foothill.Group or a torch ProcessGroup")
    return group.group_name, group.size()


def _invitation_of_first_rank(group: Any) -> bytes:
    import torch
    import torch.distributed as dist

    padded = (Group.invite() if group.rank() == 0 else b"").ljust(_INVITATION_ROOM, b"\0")
    message = torch.tensor(list(padded), dtype=torch.uint8, device=dist.distributed_c10d._get_object_coll_device(group))
    work: Any = dist.broadcast(message, group=group, group_src=0, async_op=True)
    while not work.is_completed():  # PyTorch's own wait is deaf to Ctrl-C
        time.sleep(0.005)
    work.wait()
    return bytes(message.tolist())


def communicator(name: str, gpu: int | None) -> str:
    """The library's name for a group. The ranks of a PyTorch group join at its first use on a device."""
    if name.startswith(_PREFIX):
        return name
    import torch.distributed as dist

    group = dist.distributed_c10d._resolve_process_group(name)  # type: ignore[arg-type, attr-defined]
    by_device = _joined.setdefault(group, {})
    if gpu not in by_device:
        by_device[gpu] = Group(_invitation_of_first_rank(group), group.rank(), group.size(), gpu=gpu)
    return by_device[gpu]._name

from torch import Tensor


class Ordering:
    """A batch's objects in steps, such that each one's parent is in the step before.

    Packed order is the first step's objects, then the second's, and so on.

    Args:
        order: (n,) the object at each place of the packed order.
        steps: How many objects each step has.
    """

    def __init__(self, order: Tensor, steps: list[int]) -> None:
        self.steps, self._order, self._inverse = steps, order, order.argsort()

    def pack(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self._order)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self._inverse)

    def from_parents(self, step: int, values: Tensor) -> Tensor:
        """Given a row for each object of the step before, return its parent's for each of this."""
        raise NotImplementedError

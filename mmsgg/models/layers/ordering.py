from torch import Tensor


class Ordering:
    """An order in which a recurrent network visits a batch's objects, parents before children.

    Each object's parent is in the step before its own. Packed order is the first step's objects,
    then the second's, and so on.

    Args:
        order: (n,) the object at each place of the packed order.
        steps: How many objects each step has.
    """

    def __init__(self, order: Tensor, steps: list[int]) -> None:
        self.steps, self._order, self._inverse = steps, order, order.argsort()

    def pack(self, flat: Tensor) -> Tensor:
        """Reorder (n, ...) rows from batch order to packed order."""
        return flat.index_select(0, self._order)

    def unpack(self, packed: Tensor) -> Tensor:
        """Reorder (n, ...) rows from packed order back to batch order."""
        return packed.index_select(0, self._inverse)

    def from_parents(self, step: int, values: Tensor) -> Tensor:
        """Return the parent's row for each object of ``step``, from the previous step's rows."""
        raise NotImplementedError

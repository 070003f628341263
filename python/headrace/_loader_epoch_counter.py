"""Where a loader is, and where its next loop starts."""

from ._loader_order import Position, SampleOrder, to_count


class EpochCounter:
    """`position` is what a state saves: it advances during a loop, and stays put if that loop is
    left early. `next_start` is where the next loop will start.
    """

    def __init__(self, order: SampleOrder) -> None:
        self._order = order
        self.position = self.next_start = Position(0)
        self._loaded: Position | None = None
        # The epoch after a loaded one that was finished.
        self._after_loaded: Position | None = None

    def begin_loop(self) -> Position:
        self.position, self.next_start = self.next_start, Position(self.next_start.epoch + 1)
        return self.position

    def end_loop(self, position: Position) -> None:
        if self.position is position:
            self.position = self.next_start

    def choose(self, epoch: int) -> None:
        if to_count(epoch, "epoch") != self.next_start.epoch:
            self.next_start = Position(int(epoch))
        self.position = self.next_start

    def load(self, position: Position) -> None:
        self.position = self.next_start = self._loaded = position

    def set_epoch(self, epoch: int) -> None:
        """What Lightning calls on a loader's `sampler` before each of its epochs.

        From most checkpoints at an epoch's end, Lightning loads no state, so this number is all
        that there is. Once it has loaded one, its numbers and its count of batches may be off, and
        the loader goes by its own.
        """
        position = self.position
        if self._loaded is None:
            self.choose(epoch)
        elif self.next_start is position:
            if epoch > position.epoch and self._order.is_finished(position):
                self.position = self.next_start = self._after_loaded = Position(position.epoch + 1)
        # With max_steps, Lightning takes one more batch for an epoch that had ended. On another
        # world size, it may end the epoch before its samples do.
        elif (position is self._after_loaded and position.batch == 1) or position.earlier:
            if not self._order.is_finished(position):
                self.next_start = position
            self._after_loaded = None

import numpy as np

import tenon

world = tenon.world()
total = world.allreduce(np.full(1000, world.rank + 1.0))
assert (total == world.size * (world.size + 1) / 2).all()

names = world.gather_object(f"rank {world.rank}")
counter = world.allocate(1, np.int64)
counter.add(0, 0, 1)
world.barrier()

if world.rank == 0:
    assert names == [f"rank {rank}" for rank in range(world.size)]
    assert counter.local[0] == world.size
    print(world.size, "ranks have the right arrays")

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from facetsum.modeling.threads import BatchPool


@pytest.fixture
def create_pool():
    original_thread_count = torch.get_num_threads()

    def create(thread_count, device="cpu"):
        torch.set_num_threads(thread_count)
        return BatchPool(torch.device(device))

    yield create
    torch.set_num_threads(original_thread_count)


@pytest.mark.parametrize(("thread_count", "worker_count"), [(2, 2), (3, 3), (16, 8)])
def test_workers_divide_the_threads_and_other_threads_keep_them_all(create_pool, thread_count, worker_count):
    pool, barrier = create_pool(thread_count), threading.Barrier(worker_count, timeout=60)

    def count_threads(batch):
        barrier.wait()
        return batch, torch.get_num_threads()

    batches = range(2 * worker_count)
    assert pool.map(count_threads, batches) == [(batch, thread_count // worker_count) for batch in batches]
    with ThreadPoolExecutor(1) as executor:
        assert torch.get_num_threads() == executor.submit(torch.get_num_threads).result() == thread_count


@pytest.mark.parametrize(("thread_count", "device", "batch_count"), [(1, "cpu", 3), (2, "cuda", 3), (2, "cpu", 1)])
def test_batches_that_cannot_overlap_run_in_the_calling_thread(create_pool, thread_count, device, batch_count):
    thread_ids = create_pool(thread_count, device).map(lambda _: threading.get_ident(), range(batch_count))
    assert thread_ids == [threading.get_ident()] * batch_count

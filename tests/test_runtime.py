from threadpoolctl import threadpool_info, threadpool_limits

from reader_core.runtime import start_tensorflow


def numpy_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_only_a_given_number_of_threads_limits_numpy():
    with threadpool_limits(2, user_api="blas"):
        start_tensorflow()
        assert numpy_threads() == {2}
        start_tensorflow(threads=1)
        assert numpy_threads() == {1}

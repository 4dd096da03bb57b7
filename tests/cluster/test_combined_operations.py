"""A short round of fuzz/operations.py."""

from fuzz import operations


def test_tables_agree_with_their_model_and_leave_nothing():
    operations.run(seed=1, rounds=1, steps=50, calm_seconds=0.6)

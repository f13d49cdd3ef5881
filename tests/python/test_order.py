"""Passes, ranks, selections and resuming."""

import itertools
import json

import numpy as np
import pytest

import dlpk

AUGMENT = "random_resized_crop(8) | hflip"


def ranks(pack, world_size, batch_size, **options):
    return [
        dlpk.Loader(pack, batch_size, rank=rank, world_size=world_size, threads=1, **options)
        for rank in range(world_size)
    ]


def global_order(loaders, steps=None, start=0):
    """Deals the ranks' samples back into the one sequence that they were dealt from."""
    first = start % len(loaders)
    loaders, sequence = loaders[first:] + loaders[:first], []
    for batches in itertools.islice(zip(*loaders, strict=True), steps):
        rows = [batch["index"][batch["valid"]].tolist() for batch in batches]
        sequence += [i for row in itertools.zip_longest(*rows) for i in row if i is not None]
    return sequence


def epoch_of(pack, order, epoch, **options):
    loader = dlpk.Loader(pack, 10, shuffle=True, **options)
    loader.sampler.set_epoch(epoch)
    return order(loader)


@pytest.mark.parametrize("tail", [{}, {"drop_last": True}, {"pad_last": True}])
@pytest.mark.parametrize(("world_size", "batch_size"), [(2, 51), (3, 17), (8, 4), (17, 1)])
def test_every_rank_gets_the_same_number_of_batches(pack, world_size, batch_size, tail):
    loaders = ranks(pack, world_size, batch_size, **tail)
    assert {len(list(loader)) for loader in loaders} == {len(loader) for loader in loaders}
    assert len({len(loader) for loader in loaders}) == 1


@pytest.mark.parametrize("pad_last", [False, True])
@pytest.mark.parametrize("world_size", [1, 2, 6, 17])
def test_padding_is_marked_so_each_sample_counts_once(pack, order, world_size, pad_last):
    loaders = ranks(pack, world_size, 3, pad_last=pad_last)
    assert sorted(order(itertools.chain(*loaders))) == list(range(103))


def test_resume_is_exact_with_a_filter(pack):
    options = {"filter": 'label != "dog"', "shuffle": True, "pipeline": AUGMENT}
    loader, resumed = dlpk.Loader(pack, 8, **options), dlpk.Loader(pack, 8, **options)
    list(loader)
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict(), sort_keys=True)))
    resumed.set_epoch(1)
    rest = list(resumed)
    assert len(rest) == 9
    np.testing.assert_equal(rest, list(batches))


@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 7), (3, 5), (5, 64)])
def test_resume_at_any_world_size_loses_and_repeats_nothing(pack, order, world_size, batch_size):
    before = ranks(pack, 2, 8, shuffle=True)
    seen = global_order(before, steps=3)
    assert before[0].state_dict() == before[1].state_dict()
    after = ranks(pack, world_size, batch_size, shuffle=True)
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    assert seen + global_order(after, start=len(seen)) == epoch_of(pack, order, 0)


def test_a_seed_fixes_the_batches_at_any_thread_count(pack):
    def batches(**options):
        return list(dlpk.Loader(pack, 16, shuffle=True, pipeline=AUGMENT, **options))

    np.testing.assert_equal(batches(seed=7, threads=1), batches(seed=7, threads=5))
    assert not np.array_equal(batches(seed=7)[0]["image"], batches(seed=8)[0]["image"])


def test_every_batch_of_a_sorted_source_mixes_the_classes(pack):
    loader = dlpk.Loader(pack, 32, shuffle=True, drop_last=True)
    assert all(len(set(batch["label"])) > 1 for _ in range(5) for batch in loader)


@pytest.mark.parametrize(
    ("weights", "shares"),
    [
        ("balanced", [1, 1, 1]),
        ({"cat": 0, 2: 3.0}, [0, 30, 39]),
        (np.repeat([1, 4, 0], [60, 30, 13]), [60, 120, 0]),
    ],
)
def test_weights_hold_across_ranks_and_resumes(pack, labels, order, weights, shares):
    options = {"weights": weights, "epoch_size": 6000, "fields": ["index", "valid"]}
    before, after = ranks(pack, 2, 100, **options), ranks(pack, 3, 64, **options)
    drawn = global_order(before, steps=11)
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    drawn += global_order(after, start=len(drawn))
    assert drawn == order(dlpk.Loader(pack, 500, **options))
    # Four standard deviations of a share among 6,000 draws.
    counts = np.bincount(labels[drawn], minlength=3)
    np.testing.assert_allclose(counts / 6000, np.divide(shares, sum(shares)), atol=0.026)


def test_an_epoch_without_batches_fails_with_the_reason(pack):
    with pytest.raises(dlpk.Error, match="drop_last"):
        dlpk.Loader(pack, 8, indices=[1, 2], drop_last=True)
    loader = dlpk.Loader(pack, 8, drop_last=True)
    with pytest.raises(dlpk.Error, match="drop_last"):
        loader.set_indices([1, 2])
    assert len(list(loader)) == 12


def test_each_pass_is_the_next_epoch_even_after_a_break(pack, order):
    loader = dlpk.Loader(pack, 10, shuffle=True)
    assert order(loader) == epoch_of(pack, order, 0)
    next(iter(loader))
    assert order(itertools.islice(loader, len(loader))) == epoch_of(pack, order, 2)
    assert order(loader) == epoch_of(pack, order, 3)
    assert loader.epoch == 4


def test_a_pass_starts_at_its_first_next(pack, order):
    loader = dlpk.Loader(pack, 10, shuffle=True)
    iter(loader)
    batches = iter(loader)
    loader.set_epoch(5)
    assert order(batches) == epoch_of(pack, order, 5)
    assert list(batches) == []


@pytest.mark.parametrize(
    "overtake", [lambda loader: next(iter(loader)), lambda loader: loader.set_epoch(3)]
)
def test_a_stale_iterator_fails_instead_of_stealing_batches(pack, overtake):
    loader = dlpk.Loader(pack, 10)
    stale = iter(loader)
    next(stale)
    overtake(loader)
    state = loader.state_dict()
    with pytest.raises(dlpk.StateError, match="stale"):
        next(stale)
    assert loader.state_dict() == state


def test_setters_apply_from_the_next_pass(pack, order):
    loader = dlpk.Loader(pack, 50, pipeline="resize((4, 4))")
    batches = iter(loader)
    next(batches)
    loader.set_indices(np.array([9, 3, 3]))
    loader.set_pipeline(["resize((6, 6))", "resize((2, 2))"])
    assert len(loader) == 1
    assert [batch["image"].shape for batch in batches] == [(50, 3, 4, 4), (3, 3, 4, 4)]
    (batch,) = loader
    assert batch["index"].tolist() == [9, 3, 3]
    assert [view.shape[3] for view in batch["image"]] == [6, 2]
    loader.set_indices(None)
    loader.set_weights({"cat": 0, "dog": 0})
    assert min(order(loader)) >= 90
    loader.set_weights(None)
    assert order(loader) == list(range(103))


def test_repeats_come_in_a_row(pack, order):
    assert order(dlpk.Loader(pack, 4, indices=range(3), repeats=2)) == [0, 0, 1, 1, 2, 2]


def test_a_state_of_other_data_or_no_state_at_all_is_refused(pack, slow_pack, order):
    loader = dlpk.Loader(pack, 10)
    other = dlpk.Loader(slow_pack).state_dict()
    for state in [
        other,
        {},
        None,
        "epoch=1",
        {"epoch": 1},
        loader.state_dict() | {"epoch": [1, 2]},
    ]:
        with pytest.raises(dlpk.Error):
            loader.load_state_dict(state)
    assert order(loader) == list(range(103))


@pytest.mark.filterwarnings("error")
def test_leaving_a_resumed_epoch_early_is_not_silent(tmp_path):
    with dlpk.Writer(tmp_path / "a.dlpk", fields={"number": "int"}) as writer:
        for number in range(4):
            writer.add(number=number)
    loader = dlpk.Loader(tmp_path / "a.dlpk")
    next(iter(loader))
    state = loader.state_dict()

    loader.load_state_dict(state)
    next(iter(loader))
    with pytest.warns(RuntimeWarning, match="left before its end"):
        loader.set_epoch(1)
    next(iter(loader))
    loader.set_epoch(2)

    loader.load_state_dict(state)
    loader.set_epoch(0)
    batches = iter(loader)
    assert [next(batches)["number"][0] for _ in range(3)] == [1, 2, 3]
    loader.set_epoch(1)

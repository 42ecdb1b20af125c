from monkey import Monkey


def test_random_use_raises_nothing_and_leaves_nothing_stale(window, threaded, tmp_path):
    (tmp_path / "files").mkdir()
    monkey = Monkey(window, 0, tmp_path / "files")
    assert len(list(monkey.play(400))) == 400
    monkey.check_nothing_is_stale()
    assert len({entry[0] for entry in monkey.log}) >= 3

from types import SimpleNamespace

from parfocal_gateway.drivers import motion


def test_a_reading_that_has_only_just_reached_the_target_is_not_yet_rest(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(motion, "time", clock)
    now = 0
    watch = motion.PositionWatch("stage", lambda: (30, 50), tolerance=1, patience_s=1)
    watch.expect((30, 50))
    assert watch.is_moving() and watch.is_moving()
    now = 0.01
    assert not watch.is_moving()

import gc

import pytest


@pytest.fixture
def private_folders(tmp_path, monkeypatch):
    """Keep a test away from the user's settings, recent files and recovered work."""
    from PySide6.QtCore import QSettings

    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    # Qt reads the variable only once.
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "config"))


@pytest.fixture
def window(qtbot, private_folders, monkeypatch):
    """The main window, with jobs run at once. pytest-qt fails the test on any exception in a slot or a paint."""
    from PySide6.QtCore import QEvent

    from convscope.app.application import application
    from convscope.app.main_window import MainWindow
    from convscope.state.jobs import Worker, all_jobs_end

    monkeypatch.setattr(Worker, "synchronous", True)
    # As in the app: the cycle collector would run on any thread, and a QObject must not die on another.
    gc.disable()
    app = application()
    app.clipboard().clear()
    made = MainWindow()
    made.resize(1280, 720)
    with qtbot.waitActive(made):
        made.show()
        made.activateWindow()
    yield made
    # Through the event loop, so that a fault in painting is recorded and the window is still taken down.
    made.update()
    app.processEvents()
    # Closing could stop to ask about unsaved work.
    made.pages.shut_down()
    for worker in made.findChildren(Worker):
        worker.close()
    app.clipboard().clear()
    made.hide()
    made.deleteLater()
    app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    all_jobs_end(60)
    gc.enable()


@pytest.fixture
def threaded(window, monkeypatch):
    """A lecturer at a window whose jobs run on real threads."""
    from convscope.state.jobs import Worker
    from lecturer import PatientLecturer

    monkeypatch.setattr(Worker, "synchronous", False)
    return PatientLecturer(window)


@pytest.fixture
def user(window):
    from driver import User

    return User(window)

"""Pages are imported when they are first wanted."""

import subprocess
import sys


def test_the_registry_imports_no_page_until_it_is_wanted():
    script = "import sys, convscope.app.main_window; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    tabs = tuple(f"convscope.pages.{tab}" for tab in ("backprop", "network", "signals", "sharing"))
    assert "convscope.pages.registry" in loaded
    assert [name for name in loaded if name.startswith(("pyqtgraph", *tabs))] == []
